#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

namespace contrib {
void Register();
}  // namespace contrib

namespace contrib {
static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<void>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
};
static_assert(IsKernelRegistrationTableValid(register_table, BuildKernelCreateInfo<void>),
              "The disabled entry must come first, and no entry may be null.");
}  // namespace contrib

void contrib::Register() {
  for (auto& entry : register_table) Add(entry());
}

void Run() { contrib::Register(); }

}  // namespace onnxruntime
