"""The smallest framework that has kernels, and guards that are hard to read."""

from __future__ import annotations

KERNEL_H = """#pragma once
extern "C" int puts(const char*);
#define ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op) ep##_##op##_##domain##_ver##since
#define ONNX_OPERATOR_KERNEL_EX(op, domain, since, ep) \\
  class ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op); \\
  static int defined_##op = puts("defined " #op); \\
  template <> Info BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op)>() { return {#op}; }
namespace ort {
struct Info { const char* name; };
using BuildKernelCreateInfoFn = Info (*)();
template <typename T> Info BuildKernelCreateInfo();
}
"""
FLAGS = ("-I.", "-DON", "-DLIB=12000", "-DTHE_EP=kEp", "-include", "forced.h")
GUARDS = (
    *("", "", "", "#ifdef ON", "#ifndef ON", "#if LIB / 1000 >= 12", "#if LIB > 11999 && !defined(OFF)"),
    *("#if __LINE__ > 14", "#if FLAG", "#if LIB * 2 == 24000 ? 1 : 0", "#if INT_MAX > 1000", "#if __has_include(<a>)"),
)


def class_name(operator: str) -> str:
    return f"ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, {operator})"


def guarded(guard: str, text: str) -> str:
    return f"{guard}\n{text}#endif\n" if guard else text


def kernel_definition(operator: str) -> str:
    return f"ONNX_OPERATOR_KERNEL_EX({operator}, kOnnxDomain, 1, kEp)\n"
