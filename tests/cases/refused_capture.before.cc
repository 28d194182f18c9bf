// Reports: unclear-use

#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

void Register() {
  const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
  [&function_table] { Add(function_table[0]()); }();
}

void Run() { Register(); }

}  // namespace onnxruntime
