#include "kernel.h"

namespace onnxruntime {

class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs);

struct Holder {
  int function_table = 1;
};
namespace other {
int function_table = 2;
}

void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
  Holder holder;
  // function_table is in a comment here.
  std::printf("function_table %s %d %d %zu\n", R"x(function_table ")x", holder.function_table, other::function_table,
              sizeof(function_table) / sizeof function_table[0]);
  {
    int function_table = 1'000;
    std::printf("%d\n", function_table);
  }
  [](int function_table) { std::printf("%d\n", function_table); }(4);
  for (auto& function_table : function_table) Add(function_table());
}

void Unrelated() {
  const char* function_table = "local";
  std::puts(function_table);
}

void Run() { Register(); Unrelated(); }

}  // namespace onnxruntime
