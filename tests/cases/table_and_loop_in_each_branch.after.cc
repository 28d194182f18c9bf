#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

#ifdef FEATURE
static constexpr BuildKernelCreateInfoFn register_table[] = {BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");
#else
static constexpr BuildKernelCreateInfoFn register_table[] = {BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");
#endif

void Register() {
#ifdef FEATURE
  for (auto& entry : register_table) Add(entry());
#else
  Add(register_table[0]());
#endif
}

void Run() { Register(); }

}  // namespace onnxruntime
