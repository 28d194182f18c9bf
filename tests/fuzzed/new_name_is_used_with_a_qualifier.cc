namespace onnxruntime {
void Register() {
  static const BuildKernelCreateInfoFn function_table[] = {
  };
  for (auto* entry = function_table; *entry; ++entry) Add((*entry)());
}
}  // namespace onnxruntime
namespace Dml {
void Register() {
  for (auto& entry : ::onnxruntime::register_table) Add(entry());
}
}  // namespace onnxruntime
