#include "kernel.h"

namespace onnxruntime {

class /* tag */ ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain,  // the default domain
                                                1, Abs);
#ifdef FEATURE
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Relu);
// Ends the feature's kernels.
#else
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Sqrt);
#endif
// Waiting for a fix.
// class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg);
void Register() {
  // clang-format off
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
#ifdef FEATURE
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Relu)>,
#else
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Sqrt)>,
#endif
      // BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>,
  };
  // clang-format on
  for (auto& entry : function_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
