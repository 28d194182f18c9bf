// Reports: not-checkable

#include "kernel.h"

namespace onnxruntime {

static constexpr BuildKernelCreateInfoFn register_table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>,
    nullptr,
};

void Register() {
  for (auto* entry = register_table; *entry; ++entry) Add((*entry)());
}

void Run() { Register(); }

}  // namespace onnxruntime
