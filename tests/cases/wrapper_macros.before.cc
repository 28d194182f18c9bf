#include "kernel.h"

namespace onnxruntime {

#define ENTRY(op)        \
  BuildKernelCreateInfo< \
      ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, op)>
#define TYPED(type, op) BuildKernelCreateInfo<ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, type, op)>
#define BOTH_TYPES(op) TYPED(float, op), TYPED(int, op)

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);
class ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, float, Add);
class ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, int, Add);

void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
      ENTRY(Abs),
      BOTH_TYPES(Add),
  };
  for (auto& entry : function_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
