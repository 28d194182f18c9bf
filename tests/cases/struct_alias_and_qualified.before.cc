// Reports: declaration-needed

#include "kernel.h"

namespace onnxruntime {

struct ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);
namespace inner {
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg);
}
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Sqrt);
using ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Relu) = ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Sqrt);

void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
      BuildKernelCreateInfo<inner::ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>,
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Relu)>,
  };
  for (auto& entry : function_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
