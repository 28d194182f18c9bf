// The plain shape, with guards, wrapped lines and comments.

#include "core/providers/cpu/cpu_execution_provider.h"
#include "core/framework/kernel_registration_validation.h"

namespace onnxruntime {

// Forward declarations of op kernels

class ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, double, IsNaN);

template <>
KernelCreateInfo BuildKernelCreateInfo<void>() {
  return {};
}

static constexpr BuildKernelCreateInfoFn onnx_operator_kernels_table[] = {
    BuildKernelCreateInfo<void>,  // keeps a reduced table from being empty
    BuildKernelCreateInfo<class ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(
        kCpuExecutionProvider, kOnnxDomain, 6, 12, Abs)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, Abs)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 14,
                                                                      float, Add)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(
        kCpuExecutionProvider, kOnnxDomain, 14, double, Add)>,
    // Exact only for inputs below 2^24.
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, Floor)>,
    // BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, Ceil)>,
};
static_assert(IsKernelRegistrationTableValid(onnx_operator_kernels_table, BuildKernelCreateInfo<void>),
              "The disabled entry must come first, and no entry may be null.");

Status RegisterOnnxOperatorKernels(KernelRegistry& registry) {
  for (auto& entry : onnx_operator_kernels_table) {
    ORT_RETURN_IF_ERROR(registry.Register(entry()));
  }
  return Status::OK();
}

#ifdef WITH_HALF
static constexpr BuildKernelCreateInfoFn half_kernels_table[] = {
    BuildKernelCreateInfo<void>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(
        kCpuExecutionProvider, kOnnxDomain, 14, half, Add)>};
static_assert(IsKernelRegistrationTableValid(half_kernels_table, BuildKernelCreateInfo<void>),
              "The disabled entry must come first, and no entry may be null.");

Status RegisterHalfKernels(KernelRegistry& registry) {
  for (auto& entry : half_kernels_table) {
    ORT_RETURN_IF_ERROR(registry.Register(entry()));
  }
  return Status::OK();
}
#endif

Status RegisterCPUKernels(KernelRegistry& registry) {
#ifdef WITH_HALF
  ORT_RETURN_IF_ERROR(RegisterHalfKernels(registry));
#endif
  return RegisterOnnxOperatorKernels(registry);
}

}  // namespace onnxruntime
