// The kernels. An entry that names a class in the wrong namespace does not link against these.

#include "core/framework/op_kernel.h"
#include "core/providers/webgpu/webgpu_kernels.h"

namespace onnxruntime {

DEFINE_KERNEL(ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 6, 12, Abs))
DEFINE_KERNEL(ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, Abs))
DEFINE_KERNEL(ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 14, float, Add))
DEFINE_KERNEL(ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 14, double, Add))
DEFINE_KERNEL(ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 14, half, Add))
DEFINE_KERNEL(ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, Floor))
DEFINE_KERNEL(ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, double, IsNaN))
DEFINE_KERNEL(ONNX_OPERATOR_KERNEL_CLASS_NAME(kPluginExecutionProvider, kOnnxDomain, 14, Mul))
DEFINE_KERNEL(ONNX_OPERATOR_KERNEL_CLASS_NAME(kDmlExecutionProvider, kOnnxDomain, 11, SequenceAt))

namespace contrib {
DEFINE_KERNEL(ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCudaExecutionProvider, kMSDomain, 1, float, Gelu))
DEFINE_KERNEL(ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCudaExecutionProvider, kMSDomain, 1, double, Gelu))
DEFINE_KERNEL(ONNX_OPERATOR_KERNEL_CLASS_NAME(kCudaExecutionProvider, kMSDomain, 1, Attention))
}  // namespace contrib

namespace js {
DEFINE_KERNEL(ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, 13, Neg))
DEFINE_KERNEL(ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, 13, Sqrt))
}  // namespace js

namespace webgpu {
DEFINE_KERNEL(ONNX_OPERATOR_KERNEL_CLASS_NAME(kWebGpuExecutionProvider, kOnnxDomain, 13, Neg))
DEFINE_KERNEL(ONNX_OPERATOR_KERNEL_CLASS_NAME(kWebGpuExecutionProvider, kOnnxDomain, 13, Sqrt))
}  // namespace webgpu

}  // namespace onnxruntime
