// Stand-ins for ONNX Runtime's macros. A kernel is only its class name here, and its builder is never compiled.

#pragma once

namespace onnxruntime {
using BuildKernelCreateInfoFn = const char* (*)();
template <typename T>
const char* BuildKernelCreateInfo();
}  // namespace onnxruntime

#define ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op) ep##_##op##_##domain##_ver##since
#define ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(ep, domain, since, until, op) \
  ep##_##op##_##domain##_ver##since##_##until

#define DEFINE_KERNEL(name) \
  class name;               \
  template <>               \
  const char* BuildKernelCreateInfo<name>() { return #name; }

#define ONNX_OPERATOR_KERNEL_EX(op, domain, since, ep, builder, ...) \
  DEFINE_KERNEL(ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op))
#define ONNX_OPERATOR_VERSIONED_KERNEL_EX(op, domain, since, until, ep, builder, ...) \
  DEFINE_KERNEL(ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(ep, domain, since, until, op))
