// Reports: unclear-use

#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, NotBuilt);

inline void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, NotBuilt)>};
  for (auto& entry : function_table) Add(entry());
}

void Run() { Add({"nothing"}); }

}  // namespace onnxruntime
