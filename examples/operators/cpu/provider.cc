// The CPU is up to date with Pad, so a node that CUDA lacks can fall back to it. It has no Size.

#include "core/framework/op_kernel.h"

namespace onnxruntime {

ONNX_OPERATOR_VERSIONED_KERNEL_EX(
    Pad, kOnnxDomain, 18, 18, kCpuExecutionProvider,
    KernelDefBuilder().TypeConstraint("T", BuildKernelDefConstraints<float, double>()), Pad)
ONNX_OPERATOR_VERSIONED_KERNEL_EX(
    Pad, kOnnxDomain, 19, 20, kCpuExecutionProvider,
    KernelDefBuilder().TypeConstraint("T", BuildKernelDefConstraints<float, double>()), Pad)
ONNX_OPERATOR_KERNEL_EX(
    Pad, kOnnxDomain, 21, kCpuExecutionProvider,
    KernelDefBuilder().TypeConstraint("T", BuildKernelDefConstraints<float, double>()), Pad)

static constexpr BuildKernelCreateInfoFn cpu_kernels_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(
        kCpuExecutionProvider, kOnnxDomain, 18, 18, Pad)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(
        kCpuExecutionProvider, kOnnxDomain, 19, 20, Pad)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 21, Pad)>,
};

void RegisterCpuKernels(void (*add)(const char*)) {
  for (auto& entry : cpu_kernels_table) add(entry());
}

}  // namespace onnxruntime
