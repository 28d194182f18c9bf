#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

namespace inner {

int before = 0;

#ifndef FEATURE
void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
  };
  for (auto& entry : function_table) Add(entry());
}
#else
void Register() {}
#endif

}  // namespace inner

void Run() { inner::Register(); }

}  // namespace onnxruntime
