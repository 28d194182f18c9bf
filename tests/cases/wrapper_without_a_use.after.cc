#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

#define ENTRY(op) BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, op)>

static constexpr BuildKernelCreateInfoFn register_table[] = {BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");

void Register() {
  for (auto& entry : register_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
