#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

// clang-format off
static constexpr BuildKernelCreateInfoFn register_table[] = {
    /* tag */
    // the default domain
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
#ifdef FEATURE
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Relu)>,
    // Ends the feature's kernels.
#else
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Sqrt)>,
#endif
    // Waiting for a fix.
    // BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>,
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");
// clang-format on

void Register() {
  for (auto& entry : register_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
