// The function is in another namespace than its declarations, and has a layout of its own.

#include "core/framework/kernel_registry.h"
#include "core/framework/kernel_registration_validation.h"

namespace onnxruntime
{
}

namespace Dml
{

constexpr bool kEnabled = true;

}  // namespace Dml

namespace onnxruntime {
static constexpr BuildKernelCreateInfoFn cpu_operators_as_dml_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kDmlExecutionProvider, kOnnxDomain, 11, SequenceAt)>,
};
static_assert(IsKernelRegistrationTableValid(cpu_operators_as_dml_table),
              "No entry may be null.");
}  // namespace onnxruntime

namespace Dml
{

onnxruntime::Status RegisterCpuOperatorsAsDml(onnxruntime::KernelRegistry& registry)
{
    using namespace onnxruntime;

    for (auto& entry : ::onnxruntime::cpu_operators_as_dml_table)
    {
        ORT_RETURN_IF_ERROR(registry.Register(entry()));
    }
    return {kEnabled};
}

} // namespace Dml
