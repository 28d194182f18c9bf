#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

int demo_kernels_table = 0;

static constexpr BuildKernelCreateInfoFn provider_inline_table[] = {BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
static_assert(IsKernelRegistrationTableValid(provider_inline_table),
              "No entry may be null.");

struct Provider {
  void RegisterKernels();
  static void RegisterInline() {
    for (auto& entry : provider_inline_table) Add(entry());
  }
};

static constexpr BuildKernelCreateInfoFn provider_kernels_table[] = {BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
static_assert(IsKernelRegistrationTableValid(provider_kernels_table),
              "No entry may be null.");

void Provider::RegisterKernels() {
  for (auto& entry : provider_kernels_table) Add(entry());
}

static constexpr BuildKernelCreateInfoFn demo_kernels_table_2[] = {BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
static_assert(IsKernelRegistrationTableValid(demo_kernels_table_2),
              "No entry may be null.");

void RegisterDemoKernels() {
  for (auto& entry : demo_kernels_table_2) Add(entry());
}

static constexpr BuildKernelCreateInfoFn demo_kernels_table_3[] = {BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
static_assert(IsKernelRegistrationTableValid(demo_kernels_table_3),
              "No entry may be null.");

void RegisterDemoKernels(int) {
  for (auto& entry : demo_kernels_table_3) Add(entry());
}

void Run() { Provider{}.RegisterKernels(); Provider::RegisterInline(); RegisterDemoKernels(); RegisterDemoKernels(1); }

}  // namespace onnxruntime
