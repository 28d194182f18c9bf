#include "kernel.h"

namespace onnxruntime {

namespace contrib {
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);
void Register();
}  // namespace contrib

void contrib::Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<void>,
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
  };
  for (auto& entry : function_table) Add(entry());
}

void Run() { contrib::Register(); }

}  // namespace onnxruntime
