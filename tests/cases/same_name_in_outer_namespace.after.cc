// Reports: declaration-needed

#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");

void Register() {
  for (auto& entry : register_table) Add(entry());
}

namespace inner {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

static constexpr BuildKernelCreateInfoFn register_table_2[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>,
};
static_assert(IsKernelRegistrationTableValid(register_table_2),
              "No entry may be null.");

void Register() {
  for (auto& entry : register_table_2) Add(entry());
}

}  // namespace inner

void Run() { Register(); inner::Register(); }

}  // namespace onnxruntime
