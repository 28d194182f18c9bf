#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

// The kernels, in order.
static constexpr BuildKernelCreateInfoFn demo_kernels_table[] = {
    BuildKernelCreateInfo<void>,  // the sentinel
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Neg)>};  // keep it short
static_assert(IsKernelRegistrationTableValid(demo_kernels_table, BuildKernelCreateInfo<void>),
              "The disabled entry must come first, and no entry may be null.");

// Registers them all.
void RegisterDemoKernels() {
  for (auto& entry : demo_kernels_table) Add(entry());
}

void Run() { RegisterDemoKernels(); }

}  // namespace onnxruntime
