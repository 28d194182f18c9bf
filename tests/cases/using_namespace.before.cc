#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

}  // namespace onnxruntime

namespace Dml {

int before = 0;

void Register() {
  using namespace onnxruntime;

  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
  };

  for (auto& entry : function_table) Add(entry());
}

}  // namespace Dml

namespace onnxruntime {

void Run() { Dml::Register(); }

}  // namespace onnxruntime
