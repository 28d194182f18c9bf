// Reports: declaration-needed

#include "kernel.h"

namespace onnxruntime {

#define ENTRY(op) BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, op)>

struct ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg);

void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
      ENTRY(Abs),
      ENTRY(Neg),
  };
  for (auto& entry : function_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
