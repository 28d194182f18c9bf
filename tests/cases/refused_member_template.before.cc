// Reports: local-name

#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

struct Provider {
  template <typename T>
  static KernelCreateInfo BuildKernelCreateInfo() { return {"member"}; }
  static void Register();
};

void Provider::Register() {
  static const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
  for (auto& entry : function_table) Add(entry());
}

void Run() { Provider::Register(); }

}  // namespace onnxruntime
