#include "kernel.h"
namespace onnxruntime {
const BuildKernelCreateInfoFn first[] = {
    BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
};
void Run() {
  using namespace onnxruntime;
  static const BuildKernelCreateInfoFn second[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
  };
  for (auto& entry : second) Add(entry());
}
}
