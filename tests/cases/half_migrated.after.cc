#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

static constexpr BuildKernelCreateInfoFn by_hand[] = {
    BuildKernelCreateInfo<void>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>,
};
static_assert(IsKernelRegistrationTableValid(by_hand, BuildKernelCreateInfo<void>),
              "The disabled entry must come first, and no entry may be null.");

void Register() {
  for (auto& entry : by_hand) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
