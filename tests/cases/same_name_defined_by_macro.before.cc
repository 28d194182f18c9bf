// Reports: declaration-needed

#include "kernel.h"

namespace onnxruntime {

ONNX_OPERATOR_KERNEL_EX(Own, kOnnxDomain, 1, kEp, "outer")

namespace contrib {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Own);
ONNX_OPERATOR_KERNEL_EX(Own, kOnnxDomain, 1, kEp, "contrib")
void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Own)>,
  };
  for (auto& entry : function_table) Add(entry());
}

}  // namespace contrib

void Run() { contrib::Register(); }

}  // namespace onnxruntime
