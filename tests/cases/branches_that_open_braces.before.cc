#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

void Other(int value) {
#ifdef FEATURE
  if (value > 1) {
#else
  if (value > 0) {
#endif
    std::puts("}");
  }
#if 0
  not even balanced {
#endif
}

void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
  };
  for (auto& entry : function_table) Add(entry());
}

void Run() { Other(1); Register(); }

}  // namespace onnxruntime
