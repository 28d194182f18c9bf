#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<void>,                                                      // sentinel
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,  // first
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain,
                                                                1, Neg)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(
        kEp, kOnnxDomain, 1, float, Add)>,
    &BuildKernelCreateInfo<class ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, int, Add)>,
};
static_assert(IsKernelRegistrationTableValid(register_table, BuildKernelCreateInfo<void>),
              "The disabled entry must come first, and no entry may be null.");

void Register() {
  for (auto& entry : register_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
