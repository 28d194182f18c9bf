#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Own);

ONNX_OPERATOR_KERNEL_EX(Own, kOnnxDomain, 1, kEp, "own")

/// Documents the function.
template <typename T = int>
[[maybe_unused]] static void Register(T = {}) {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Own)>,
  };
  for (auto& entry : function_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
