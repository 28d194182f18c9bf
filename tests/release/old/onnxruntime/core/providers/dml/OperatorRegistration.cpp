// The function is in another namespace than its declarations, and has a layout of its own.

#include "core/framework/kernel_registry.h"

namespace onnxruntime
{
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kDmlExecutionProvider, kOnnxDomain, 11, SequenceAt);
}

namespace Dml
{

constexpr bool kEnabled = true;

onnxruntime::Status RegisterCpuOperatorsAsDml(onnxruntime::KernelRegistry& registry)
{
    using namespace onnxruntime;

    static const BuildKernelCreateInfoFn function_table[] = {
        BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kDmlExecutionProvider, kOnnxDomain, 11, SequenceAt)>,
    };

    for (auto& entry : function_table)
    {
        ORT_RETURN_IF_ERROR(registry.Register(entry()));
    }
    return {kEnabled};
}

} // namespace Dml
