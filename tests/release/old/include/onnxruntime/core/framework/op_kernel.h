#pragma once

namespace onnxruntime {

struct KernelCreateInfo {
  const char* name = nullptr;  // null for the disabled entry
};

using BuildKernelCreateInfoFn = KernelCreateInfo (*)();

// Each kernel specializes the template of its provider's namespace.
template <typename T>
KernelCreateInfo BuildKernelCreateInfo();

namespace contrib {
template <typename T>
KernelCreateInfo BuildKernelCreateInfo();
}  // namespace contrib

namespace js {
template <typename T>
KernelCreateInfo BuildKernelCreateInfo();
}  // namespace js

}  // namespace onnxruntime

#define ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op) ep##_##op##_##domain##_ver##since
#define ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(ep, domain, since, type, op) ep##_##op##_##domain##_ver##since##_##type
#define ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(ep, domain, since, until, op) ep##_##op##_##domain##_ver##since##_##until

#define QUOTED(text) #text
#define DEFINE_KERNEL(tag)                        \
  class tag;                                      \
  template <>                                     \
  KernelCreateInfo BuildKernelCreateInfo<tag>() { \
    return {QUOTED(tag)};                         \
  }
