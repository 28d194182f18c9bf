#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

void RegisterOld() {
  // kregmod: skip
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
  };
  for (auto& entry : function_table) Add(entry());
}

static constexpr BuildKernelCreateInfoFn new_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>,
};
static_assert(IsKernelRegistrationTableValid(new_table),
              "No entry may be null.");

void RegisterNew() {
  for (auto& entry : new_table) Add(entry());
}

void Run() { RegisterOld(); RegisterNew(); }

}  // namespace onnxruntime
