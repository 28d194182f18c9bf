// Reports: declaration-needed

#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

#define ENTRY(op) BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, op)>

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Sqrt);

void Early() {
  Add(BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>());
  Add(ENTRY(Neg)());
  Add(BuildKernelCreateInfo<kEp_Sqrt_kOnnxDomain_ver1>());
}

static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
    ENTRY(Neg),
    ENTRY(Relu),
    ENTRY(Sqrt),
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");

void Register() {
  for (auto& entry : register_table) Add(entry());
}

void Run() { Early(); Register(); }

}  // namespace onnxruntime
