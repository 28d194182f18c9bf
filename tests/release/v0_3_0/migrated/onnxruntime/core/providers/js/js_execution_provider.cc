// A documentation script reads this file, so declarations behind a wrapper macro stay.

#include "core/framework/kernel_registry.h"
#include "core/framework/kernel_registration_validation.h"

namespace onnxruntime {
namespace js {

#define KERNEL_CREATE_INFO(Since, Op) \
  BuildKernelCreateInfo<              \
      class ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, Since, Op)>

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, 13, Neg);

static constexpr BuildKernelCreateInfoFn js_kernels_table[] = {
    KERNEL_CREATE_INFO(13, Neg),
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, 13, Sqrt)>,
};
static_assert(IsKernelRegistrationTableValid(js_kernels_table),
              "No entry may be null.");

Status RegisterKernels(KernelRegistry& registry) {
  for (auto& entry : js_kernels_table) {
    ORT_RETURN_IF_ERROR(registry.Register(entry()));
  }
  return Status::OK();
}

}  // namespace js
}  // namespace onnxruntime
