#include "core/framework/op_kernel.h"

namespace onnxruntime {

static constexpr BuildKernelCreateInfoFn cuda_kernels_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCudaExecutionProvider, kOnnxDomain, 18, Pad)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCudaExecutionProvider, kOnnxDomain, 13, Size)>,
};

void RegisterCudaKernels(void (*add)(const char*)) {
  for (auto& entry : cuda_kernels_table) add(entry());
}

}  // namespace onnxruntime
