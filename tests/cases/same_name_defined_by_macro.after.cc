// Reports: declaration-needed

#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

ONNX_OPERATOR_KERNEL_EX(Own, kOnnxDomain, 1, kEp, "outer")

namespace contrib {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Own);
ONNX_OPERATOR_KERNEL_EX(Own, kOnnxDomain, 1, kEp, "contrib")
static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Own)>,
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");

void Register() {
  for (auto& entry : register_table) Add(entry());
}

}  // namespace contrib

void Run() { contrib::Register(); }

}  // namespace onnxruntime
