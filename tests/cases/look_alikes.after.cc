#include "kernel.h"
#include "kernel_registration_validation.h"

namespace onnxruntime {

struct Holder {
  int function_table = 1;
};
namespace other {
int function_table = 2;
}

static constexpr BuildKernelCreateInfoFn register_table[] = {BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, Abs)>};
static_assert(IsKernelRegistrationTableValid(register_table),
              "No entry may be null.");

void Register() {
  Holder holder;
  // function_table is in a comment here.
  std::printf("function_table %s %d %d %zu\n", R"x(function_table ")x", holder.function_table, other::function_table,
              sizeof(register_table) / sizeof register_table[0]);
  {
    int function_table = 1'000;
    std::printf("%d\n", function_table);
  }
  [](int function_table) { std::printf("%d\n", function_table); }(4);
  for (auto& function_table : register_table) Add(function_table());
}

void Unrelated() {
  const char* function_table = "local";
  std::puts(function_table);
}

void Run() { Register(); Unrelated(); }

}  // namespace onnxruntime
