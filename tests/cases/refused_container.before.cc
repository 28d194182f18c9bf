// Reports: unsupported-table

#include "kernel.h"

namespace onnxruntime {

template <typename T>
struct Box {
  T item;
};

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

void Register() {
  static const Box<BuildKernelCreateInfoFn> box = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
  Add(box.item());
}

void Run() { Register(); }

}  // namespace onnxruntime
