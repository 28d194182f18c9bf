// The JS page is made from the file at this path.

#include "core/framework/op_kernel.h"

namespace onnxruntime {

ONNX_OPERATOR_KERNEL_EX(Size, kOnnxDomain, 13, kJsExecutionProvider,
                        KernelDefBuilder().TypeConstraint("T", BuildKernelDefConstraints<float>()), Size)

static constexpr BuildKernelCreateInfoFn js_kernels_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, 13, Size)>,
};

void RegisterJsKernels(void (*add)(const char*)) {
  for (auto& entry : js_kernels_table) add(entry());
}

}  // namespace onnxruntime
