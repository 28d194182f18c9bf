// A wrapper macro stands for whole entries. There is no sentinel.

#include "core/providers/webgpu/webgpu_kernels.h"
#include "core/framework/kernel_registration_validation.h"

namespace onnxruntime {
namespace webgpu {

#define KERNEL_CREATE_INFO(Since, Op) \
  BuildKernelCreateInfo<              \
      class ONNX_OPERATOR_KERNEL_CLASS_NAME(kWebGpuExecutionProvider, kOnnxDomain, Since, Op)>

static constexpr BuildKernelCreateInfoFn webgpu_kernels_table[] = {
    KERNEL_CREATE_INFO(13, Neg),
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kWebGpuExecutionProvider, kOnnxDomain, 13, Sqrt)>,
};
static_assert(IsKernelRegistrationTableValid(webgpu_kernels_table),
              "No entry may be null.");

Status RegisterKernels(KernelRegistry& registry) {
  for (auto& entry : webgpu_kernels_table) {
    ORT_RETURN_IF_ERROR(registry.Register(entry()));
  }
  return Status::OK();
}

}  // namespace webgpu
}  // namespace onnxruntime
