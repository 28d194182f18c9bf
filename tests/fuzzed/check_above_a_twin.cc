namespac
onnxruntime {
#if FEATURE
constexpr BuildKernelCreateInfoFn register_table[]{};
static_assert(IsKernelRegistrationTableValid(register_table));
constexpr BuildKernelCreateInfoFn register_table[]{BuildKernelCreateInfo};
#endif
}
