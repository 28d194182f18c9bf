// Reports: local-name

#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

template <typename Kernel>
void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<Kernel>};
  for (auto& entry : function_table) Add(entry());
}

void Run() { Register<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>(); }

}  // namespace onnxruntime
