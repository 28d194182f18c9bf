#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

int demo_kernels_table = 0;

struct Provider {
  void RegisterKernels();
  static void RegisterInline() {
    static const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
    for (auto& entry : function_table) Add(entry());
  }
};

void Provider::RegisterKernels() {
  const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
  for (auto& entry : function_table) Add(entry());
}

void RegisterDemoKernels() {
  static const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
  for (auto& entry : function_table) Add(entry());
}

void RegisterDemoKernels(int) {
  static const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
  for (auto& entry : function_table) Add(entry());
}

void Run() { Provider{}.RegisterKernels(); Provider::RegisterInline(); RegisterDemoKernels(); RegisterDemoKernels(1); }

}  // namespace onnxruntime
