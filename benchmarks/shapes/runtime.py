"""A framework with ONNX Runtime's macros and no standard header, and what its program reports."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from shapes.bench import PROGRAM, Bench, Files

PROVIDER = "kAcmeExecutionProvider"
FOLDER = "onnxruntime/core/providers/acme"
IGNORED = "generated"
NESTED = "external/kernels"  # a git repository of its own
LAST_OPSET = 22

_GRAPH_H = """#pragma once
namespace onnxruntime {
constexpr const char* kOnnxDomain = "";
constexpr const char* kAcmeExecutionProvider = "AcmeExecutionProvider";
struct Node {
  int since;
  int SinceVersion() const { return since; }
};
}
"""
_BUILDER_H = """#pragma once
namespace onnxruntime {
struct MLFloat16 {};
struct BFloat16 {};
inline const char* TypeName(float) { return "float"; }
inline const char* TypeName(double) { return "double"; }
inline const char* TypeName(MLFloat16) { return "MLFloat16"; }
inline const char* TypeName(BFloat16) { return "BFloat16"; }
struct DataTypeImpl {
  template <typename T> static const char* GetTensorType() { return TypeName(T()); }
};
struct KernelDef { const char *name, *type; int since, until, in_place; };
struct KernelDefBuilder {
  KernelDef def = {};
  KernelDefBuilder& SetName(const char* name) { def.name = name; return *this; }
  KernelDefBuilder& SetDomain(const char*) { return *this; }
  KernelDefBuilder& Provider(const char*) { return *this; }
  KernelDefBuilder& SinceVersion(int since, int until = 0) { def.since = since; def.until = until; return *this; }
  KernelDefBuilder& TypeConstraint(const char*, const char* type) { def.type = type; return *this; }
  KernelDefBuilder& MayInplace(int input, int) { def.in_place = input; return *this; }
  KernelDef Build() { return def; }
};
}
"""
_OP_KERNEL_H = """#pragma once
#include "core/framework/kernel_def_builder.h"
#include "core/graph/graph.h"
namespace onnxruntime {
struct OpKernelInfo {
  Node the_node;
  const Node& node() const { return the_node; }
};
struct OpKernel {
  OpKernel(const OpKernelInfo& info) : info_(info) {}
  const onnxruntime::Node& Node() const { return info_.node(); }
  OpKernelInfo info_;
};
struct KernelCreateInfo { KernelDef def; int (*run)(const OpKernelInfo&); };
struct KernelRegistry { void Register(KernelCreateInfo info); };
using BuildKernelCreateInfoFn = KernelCreateInfo (*)();
template <typename T> KernelCreateInfo BuildKernelCreateInfo();
}
"""
_MAIN_CC = f"""#include "core/framework/op_kernel.h"
extern "C" int printf(const char*, ...);
namespace onnxruntime {{
void RegisterAcmeKernels(KernelRegistry& registry);
void KernelRegistry::Register(KernelCreateInfo info) {{
  if (!info.run) return;
  printf("%s %s %d %d", info.def.name, info.def.type, info.def.since, info.def.until);
  for (int opset = 0; opset <= {LAST_OPSET}; ++opset) printf(" %d/%d", info.def.in_place, info.run({{{{opset}}}}));
  printf("\\n");
}}
}}
int main() {{
  onnxruntime::KernelRegistry registry;
  onnxruntime::RegisterAcmeKernels(registry);
}}
"""
_SYMBOL = re.compile(rf" T .*BuildKernelCreateInfo<.*{PROVIDER}_(\w+)_kOnnxDomain_ver(\d+)(?:_(\d+))?(?:_(\w+))?>")


class Kernel(NamedTuple):
    """In the text of a macro, a field may be the name of a parameter."""

    operator: str
    type: str  # empty if the macro is not a typed one
    since: int | str
    until: int | str  # 0 if the range is open

    @property
    def flavor(self) -> str:
        return ("VERSIONED_" if self.until else "") + ("TYPED_" if self.type else "")

    @property
    def versions(self) -> str:
        return f"{self.since}, {self.until}" if self.until else f"{self.since}"

    @property
    def arguments(self) -> str:
        return f"{self.versions}, {self.type}" if self.type else self.versions

    @property
    def class_name(self) -> str:
        macro = f"ONNX_OPERATOR_{self.flavor}KERNEL_CLASS_NAME"
        return f"{macro}({PROVIDER}, kOnnxDomain, {self.arguments}, {self.operator})"

    @property
    def identifier(self) -> str:
        return f"{PROVIDER}_{self.operator}_kOnnxDomain_ver{self.arguments.replace(', ', '_')}"

    def as_parameters(self) -> Kernel:
        return Kernel("op", self.type and "T", "since", self.until and "until")


FLAVORS = [Kernel("op", type_, "since", until) for type_, until in product(("", "T"), ("", "until"))]
Registered = list[tuple[Kernel, list[str]]]  # each with what it answers to a node of each revision


def _kernel_macros(kernel: Kernel) -> str:
    name = f"ONNX_OPERATOR_{kernel.flavor}KERNEL_CLASS_NAME(provider, domain, {kernel.arguments}, op)"
    return f"""#define {name} \\
  provider##_##op##_##domain##_ver##{kernel.arguments.replace(", ", "##_##")}
#define ONNX_OPERATOR_{kernel.flavor}KERNEL_EX(op, domain, {kernel.arguments}, provider, builder, ...) \\
  class {name}; \\
  template <> KernelCreateInfo BuildKernelCreateInfo<{name}>() {{ \\
    return {{builder.SetName(#op).SetDomain(domain).SinceVersion({kernel.versions}).Provider(provider).Build(), \\
            [](const OpKernelInfo& info) {{ return __VA_ARGS__(info).Compute(); }}}}; \\
  }}
"""


def framework() -> Files:
    return {
        ".gitignore": f"/{IGNORED}/\n",
        "cmake/deps.txt": "onnx;onnx/archive/refs/tags/v1.17.0.zip;0\n",
        "include/onnxruntime/core/graph/graph.h": _GRAPH_H,
        "include/onnxruntime/core/framework/kernel_def_builder.h": _BUILDER_H,
        "include/onnxruntime/core/framework/op_kernel.h": _OP_KERNEL_H + "".join(map(_kernel_macros, FLAVORS)),
        "main.cc": _MAIN_CC,
    }


def include(path: str) -> str:
    return f'#include "{path.removeprefix("onnxruntime/")}"\n'


def source(body: str, top: str = "") -> str:
    return f'#include "core/framework/op_kernel.h"\n{top}\nnamespace onnxruntime {{\n\n{body}\n}}\n'


def header(body: str, top: str = "") -> str:
    return "#pragma once\n" + source(body, top)


def registered(bench: Bench, flags: Sequence[str]) -> Registered | None:
    """Builds every `.cc` file. None if that fails."""
    sources = sorted(path for path in bench.snapshot() if path.endswith(".cc"))
    lines = bench.output(["-I.", "-Ionnxruntime", "-Iinclude/onnxruntime", *flags], sources)
    if lines is None:
        return None
    rows = map(str.split, lines)
    return [(Kernel(op, type_, int(since), int(until)), answers) for op, type_, since, until, *answers in rows]


def defined() -> set[Kernel]:
    """The kernels in the program that was built last. One without a type in its name is for floats."""
    symbols = subprocess.run(["nm", "-C", PROGRAM], capture_output=True, text=True, check=True).stdout
    names = _SYMBOL.findall(symbols)
    return {Kernel(op, type_ or "float", int(since), int(until or 0)) for op, since, until, type_ in names}
