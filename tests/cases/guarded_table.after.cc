#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

#if defined(FEATURE)
static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>,
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");
#else
static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");
#endif
#ifndef FEATURE
#else
static constexpr BuildKernelCreateInfoFn register_table_2[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
};
static_assert(IsKernelRegistrationTableValid(register_table_2),
              "No entry may be null.");
#endif

void Register() {
  for (auto& entry : register_table) Add(entry());
#ifndef FEATURE
#else
  Add(register_table_2[0]());
#endif
}

void Run() { Register(); }

}  // namespace onnxruntime
