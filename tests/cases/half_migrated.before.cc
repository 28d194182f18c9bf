#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg);

static const BuildKernelCreateInfoFn by_hand[] = {
    BuildKernelCreateInfo<void>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
    BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>,
};

void Register() {
  for (auto& entry : by_hand) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
