#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

}  // namespace onnxruntime

namespace Dml {

int before = 0;

}  // namespace Dml

namespace onnxruntime {
static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");
}  // namespace onnxruntime

namespace Dml {

void Register() {
  using namespace onnxruntime;

  for (auto& entry : ::onnxruntime::register_table) Add(entry());
}

}  // namespace Dml

namespace onnxruntime {

void Run() { Dml::Register(); }

}  // namespace onnxruntime
