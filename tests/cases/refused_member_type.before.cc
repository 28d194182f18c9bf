// Reports: local-name

#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

struct Provider {
  using Kernel = ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);
  static void Register();
};

void Provider::Register() {
  static const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<Kernel>};
  for (auto& entry : function_table) Add(entry());
}

void Run() { Provider::Register(); }

}  // namespace onnxruntime
