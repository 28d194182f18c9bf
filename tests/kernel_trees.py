"""Small trees in ONNX Runtime's layout, with kernels that are really defined."""

from support import write

FRAMEWORK = "include/onnxruntime/core/framework/op_kernel.h"
OP_KERNEL = """\
#pragma once
namespace onnxruntime {
using BuildKernelCreateInfoFn = const char* (*)();
template <typename T> const char* BuildKernelCreateInfo();
template <> inline const char* BuildKernelCreateInfo<void>() { return nullptr; }
}
#define ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, d, v, op) ep##_##op##_##d##_ver##v
#define ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(ep, d, v, t, op) ep##_##op##_##d##_ver##v##_##t
#define ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(ep, d, v, w, op) ep##_##op##_##d##_ver##v##_##w
#define ONNX_OPERATOR_VERSIONED_TYPED_KERNEL_CLASS_NAME(ep, d, v, w, t, op) ep##_##op##_##d##_ver##v##_##w##_##t
#define SPECIALIZE(tag) class tag; template <> const char* BuildKernelCreateInfo<tag>() { return #tag; }
#define ONNX_OPERATOR_KERNEL_EX(op, d, v, ep, builder, ...) SPECIALIZE(ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, d, v, op))
#define ONNX_OPERATOR_TYPED_KERNEL_EX(op, d, v, t, ep, builder, ...) \\
  SPECIALIZE(ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(ep, d, v, t, op))
#define ONNX_OPERATOR_VERSIONED_KERNEL_EX(op, d, v, w, ep, builder, ...) \\
  SPECIALIZE(ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(ep, d, v, w, op))
#define ONNX_OPERATOR_VERSIONED_TYPED_KERNEL_EX(op, d, v, w, t, ep, builder, ...) \\
  SPECIALIZE(ONNX_OPERATOR_VERSIONED_TYPED_KERNEL_CLASS_NAME(ep, d, v, w, t, op))
"""
INCLUDE = '#include "core/framework/op_kernel.h"\n'


def _parts(kernel):
    """Of `Abs 6-12 float`, `Abs 13` or `kMSDomain:Gelu 1`."""
    operator, versions, *types = kernel.split()
    domain, _, operator = operator.rpartition(":")
    kind = ("VERSIONED_" if "-" in versions else "") + ("TYPED_" if types else "")
    return kind, operator, ", ".join([domain or "kOnnxDomain", *versions.split("-"), *types])


def provider_name(provider):
    return f"k{provider.title()}ExecutionProvider"


def defined(kernel, provider="cpu"):
    kind, operator, middle = _parts(kernel)
    return f"ONNX_OPERATOR_{kind}KERNEL_EX({operator}, {middle}, {provider_name(provider)}, Builder(), {operator});\n"


def class_name(kernel, provider="cpu"):
    kind, operator, middle = _parts(kernel)
    return f"ONNX_OPERATOR_{kind}KERNEL_CLASS_NAME({provider_name(provider)}, {middle}, {operator})"


def listed(kernel, provider="cpu"):
    return f"    BuildKernelCreateInfo<class {class_name(kernel, provider)}>,\n"


def source(body):
    return f"{INCLUDE}namespace onnxruntime {{\n{body}}}\n"


def table(entries, before=""):
    head = "static constexpr BuildKernelCreateInfoFn kernels[] = {\n    BuildKernelCreateInfo<void>,\n"
    return source(f"{before}{head}{entries}}};\nvoid Register() {{ for (auto entry : kernels) entry(); }}\n")


def ops_path(provider="cpu"):
    return f"onnxruntime/core/providers/{provider}/ops.cc"


def table_path(provider="cpu"):
    return f"onnxruntime/core/providers/{provider}/{provider}_execution_provider.cc"


def write_provider(folder, definitions, entries, provider="cpu", before=""):
    """`definitions` and `entries` are C++."""
    files = {ops_path(provider): source(definitions), table_path(provider): table(entries, before)}
    return write(folder, {FRAMEWORK: OP_KERNEL, **files})


def write_kernels(folder, **providers):
    """Each kernel is both defined and registered."""
    for provider, kernels in providers.items():
        definitions = "".join(defined(kernel, provider) for kernel in kernels)
        write_provider(folder, definitions, "".join(listed(kernel, provider) for kernel in kernels), provider)
    return folder
