// Reports: not-checkable

#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
      nullptr,
  };
  for (auto* entry = function_table; *entry; ++entry) Add((*entry)());
}

void Run() { Register(); }

}  // namespace onnxruntime
