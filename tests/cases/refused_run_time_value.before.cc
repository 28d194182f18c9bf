// Reports: unknown-entry

#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

BuildKernelCreateInfoFn chosen = nullptr;

void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {chosen};
  for (auto& entry : function_table) Add(entry());
}

void Run() { chosen = BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>; Register(); }

}  // namespace onnxruntime
