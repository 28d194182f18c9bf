// Alias macros stand for the class-name macros.

#include "core/framework/kernel_registry.h"
#include "core/framework/kernel_registration_validation.h"

#define CUDA_MS_CLASS_NAME(since, type, op) \
  ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCudaExecutionProvider, kMSDomain, since, type, op)

namespace onnxruntime::contrib {

template <>
KernelCreateInfo BuildKernelCreateInfo<void>() {
  return {};
}

static constexpr BuildKernelCreateInfoFn cuda_contrib_kernels_table[] = {
    BuildKernelCreateInfo<void>,
    // kept for old models
    BuildKernelCreateInfo<class CUDA_MS_CLASS_NAME(1, float, Gelu)>,
    // kept for old models
    BuildKernelCreateInfo<class CUDA_MS_CLASS_NAME(1, double, Gelu)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCudaExecutionProvider, kMSDomain, 1, Attention)>,
};
static_assert(IsKernelRegistrationTableValid(cuda_contrib_kernels_table, BuildKernelCreateInfo<void>),
              "The disabled entry must come first, and no entry may be null.");

Status RegisterCudaContribKernels(KernelRegistry& registry) {
  for (auto& entry : cuda_contrib_kernels_table) {
    ORT_RETURN_IF_ERROR(registry.Register(entry()));
  }
  return Status::OK();
}

}  // namespace onnxruntime::contrib
