#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

#define ENTRY(op)        \
  BuildKernelCreateInfo< \
      class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, op)>
#define TYPED(type, op) BuildKernelCreateInfo<class ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, type, op)>
#define BOTH_TYPES(op) TYPED(float, op), TYPED(int, op)

static constexpr BuildKernelCreateInfoFn register_table[] = {
    ENTRY(Abs),
    BOTH_TYPES(Add),
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");

void Register() {
  for (auto& entry : register_table) Add(entry());
}

void Run() { Register(); }

}  // namespace onnxruntime
