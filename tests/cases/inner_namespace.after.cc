#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

namespace inner {

int before = 0;

#ifndef FEATURE
}  // namespace inner

static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");

namespace inner {

void Register() {
  for (auto& entry : register_table) Add(entry());
}
#else
void Register() {}
#endif

}  // namespace inner

void Run() { inner::Register(); }

}  // namespace onnxruntime
