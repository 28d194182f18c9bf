// Hoisted and inlined by hand already.

#include "core/framework/kernel_registry.h"
#include "core/framework/kernel_registration_validation.h"

namespace onnxruntime {

static constexpr BuildKernelCreateInfoFn function_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kPluginExecutionProvider, kOnnxDomain, 14, Mul)>,
};
static_assert(IsKernelRegistrationTableValid(function_table),
              "No entry may be null.");

Status RegisterPluginKernels(KernelRegistry& registry) {
  for (auto& entry : function_table) {
    ORT_RETURN_IF_ERROR(registry.Register(entry()));
  }
  return Status::OK();
}

}  // namespace onnxruntime
