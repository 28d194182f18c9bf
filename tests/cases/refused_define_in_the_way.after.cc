// Reports: directive-in-the-way

#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg);

void Register() {
#define WITH_NEG
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
#ifdef WITH_NEG
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>,
#endif
  };
  for (auto& entry : function_table) Add(entry());
}

static constexpr BuildKernelCreateInfoFn others_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Relu)>,
};
static_assert(IsKernelRegistrationTableValid(others_table),
              "No entry may be null.");

void RegisterOthers() {
  for (auto& entry : others_table) Add(entry());
}

void Run() { Register(); RegisterOthers(); }

}  // namespace onnxruntime
