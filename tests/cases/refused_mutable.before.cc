// Reports: not-constant, unsupported-table

#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg);

void Register(bool swap) {
  BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
  if (swap) function_table[0] = BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>;
  for (auto& entry : function_table) Add(entry());
}

void Run() { Register(true); Register(false); }

}  // namespace onnxruntime
