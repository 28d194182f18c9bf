// Reports: local-name

#include "kernel.h"

namespace onnxruntime {

#define USE_INNER using namespace inner

namespace inner {
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);
}

void Register() {
  USE_INNER;
  static const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
  for (auto& entry : function_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
