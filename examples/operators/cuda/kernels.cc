#include "core/framework/op_kernel.h"

namespace onnxruntime {

#define FLOAT_KERNEL(op, since)                                           \
  ONNX_OPERATOR_KERNEL_EX(op, kOnnxDomain, since, kCudaExecutionProvider, \
                          KernelDefBuilder().TypeConstraint("T", BuildKernelDefConstraints<float>()), op)

FLOAT_KERNEL(Pad, 18)
FLOAT_KERNEL(Size, 13)

}  // namespace onnxruntime
