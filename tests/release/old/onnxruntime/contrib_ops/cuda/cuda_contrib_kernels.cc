// Alias macros stand for the class-name macros.

#include "core/framework/kernel_registry.h"

#define CUDA_MS_CLASS_NAME(since, type, op) \
  ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCudaExecutionProvider, kMSDomain, since, type, op)

namespace onnxruntime::contrib {

class CUDA_MS_CLASS_NAME(1, float, Gelu);   // kept for old models
class CUDA_MS_CLASS_NAME(1, double, Gelu);  // kept for old models
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCudaExecutionProvider, kMSDomain, 1, Attention);

template <>
KernelCreateInfo BuildKernelCreateInfo<void>() {
  return {};
}

Status RegisterCudaContribKernels(KernelRegistry& registry) {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<void>,
      BuildKernelCreateInfo<CUDA_MS_CLASS_NAME(1, float, Gelu)>,
      BuildKernelCreateInfo<CUDA_MS_CLASS_NAME(1, double, Gelu)>,
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kCudaExecutionProvider, kMSDomain, 1, Attention)>,
  };

  for (auto& entry : function_table) {
    ORT_RETURN_IF_ERROR(registry.Register(entry()));
  }
  return Status::OK();
}

}  // namespace onnxruntime::contrib
