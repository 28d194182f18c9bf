// A documentation script reads this file, so declarations behind a wrapper macro stay.

#include "core/framework/kernel_registry.h"

namespace onnxruntime {
namespace js {

#define KERNEL_CREATE_INFO(Since, Op) \
  BuildKernelCreateInfo<              \
      ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, Since, Op)>

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, 13, Neg);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, 13, Sqrt);

Status RegisterKernels(KernelRegistry& registry) {
  static const BuildKernelCreateInfoFn function_table[] = {
      KERNEL_CREATE_INFO(13, Neg),
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, 13, Sqrt)>,
  };

  for (auto& entry : function_table) {
    ORT_RETURN_IF_ERROR(registry.Register(entry()));
  }
  return Status::OK();
}

}  // namespace js
}  // namespace onnxruntime
