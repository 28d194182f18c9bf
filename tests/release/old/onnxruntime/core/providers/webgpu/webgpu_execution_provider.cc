// A wrapper macro stands for whole entries. There is no sentinel.

#include "core/providers/webgpu/webgpu_kernels.h"

namespace onnxruntime {
namespace webgpu {

#define KERNEL_CREATE_INFO(Since, Op) \
  BuildKernelCreateInfo<              \
      ONNX_OPERATOR_KERNEL_CLASS_NAME(kWebGpuExecutionProvider, kOnnxDomain, Since, Op)>

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kWebGpuExecutionProvider, kOnnxDomain, 13, Neg);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kWebGpuExecutionProvider, kOnnxDomain, 13, Sqrt);

Status RegisterKernels(KernelRegistry& registry) {
  static const BuildKernelCreateInfoFn function_table[] = {
      KERNEL_CREATE_INFO(13, Neg),
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kWebGpuExecutionProvider, kOnnxDomain, 13, Sqrt)>,
  };

  for (auto& entry : function_table) {
    ORT_RETURN_IF_ERROR(registry.Register(entry()));
  }
  return Status::OK();
}

}  // namespace webgpu
}  // namespace onnxruntime
