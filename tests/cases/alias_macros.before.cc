#include "kernel.h"

namespace onnxruntime {

#define KERNEL(op) ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, op)
#define NEG KERNEL(Neg)

class KERNEL(Abs);
class NEG;
class ONNX_OPERATOR_TWO_TYPED_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, float, int, Add);

void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
      BuildKernelCreateInfo<NEG>,
      BuildKernelCreateInfo<ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, float_int, Add)>,
  };
  for (auto& entry : function_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
