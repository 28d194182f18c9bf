#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

void Other(int value) {
#ifdef FEATURE
  if (value > 1) {
#else
  if (value > 0) {
#endif
    std::puts("}");
  }
#if 0
  not even balanced {
#endif
}

static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");

void Register() {
  for (auto& entry : register_table) Add(entry());
}

void Run() { Other(1); Register(); }

}  // namespace onnxruntime
