#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

ONNX_OPERATOR_KERNEL_EX(Own, kOnnxDomain, 1, kEp, "own")

static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Own)>,
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");

/// Documents the function.
template <typename T = int>
[[maybe_unused]] static void Register(T = {}) {
  for (auto& entry : register_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
