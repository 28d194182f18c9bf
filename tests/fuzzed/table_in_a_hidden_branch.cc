namespace onnxruntime {
void Register() {
#if defined(FEATURE)
  static const BuildKernelCreateInfoFn function_table[] = {
  };
#else
  static const BuildKernelCreateInfoFn function_table[] = {
#endif
}
}  // namespace onnxruntime
