// Reports: declaration-needed

#include "kernel.h"

namespace onnxruntime {

#define ENTRY(op) BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, op)>

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Relu);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Sqrt);

void Early() {
  Add(BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>());
  Add(ENTRY(Neg)());
  Add(BuildKernelCreateInfo<kEp_Sqrt_kOnnxDomain_ver1>());
}

void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
      ENTRY(Neg),
      ENTRY(Relu),
      ENTRY(Sqrt),
  };
  for (auto& entry : function_table) Add(entry());
}

void Run() { Early(); Register(); }

}  // namespace onnxruntime
