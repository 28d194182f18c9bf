#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

// About this part of the file.

static constexpr BuildKernelCreateInfoFn register_table[] = {
    // opset 1.
    // exact
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
    // Slow on ARM;
    // see the profile.
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>,  // for old models
    // Waiting for a fix.
    // BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain,
    //                                                       1, Sqrt)>,
#ifdef FEATURE
    // Only with the feature.
    /* Rarely used. */
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Relu)>,
#endif
    BuildKernelCreateInfo<class ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, float, Add)>,
    // End of the arithmetic.
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");

void Register() {
  for (auto& entry : register_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
