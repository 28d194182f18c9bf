"""Small old-style programs to migrate: a provider that prints its kernels, and a function that tests types."""

from __future__ import annotations

from random import Random

OPERATORS = ("Abs", "Neg", "Relu", "Sqrt", "Exp", "Log", "Tanh", "Ceil")
GUARDS = ("defined(A)", "!defined(A)", "defined(B)", "!defined(B)", "defined(A) && defined(B)", "A || B")
TYPES = ("float16", "bfloat16", "float8e5m2", "int8", "double", "tensor(bool)", "seq(float)")

KERNEL_H = """\
#pragma once
extern "C" int puts(const char*);
#define ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op) ep##_##op##_##domain##_ver##since
namespace onnxruntime {
struct KernelCreateInfo { const char* name; };
using BuildKernelCreateInfoFn = KernelCreateInfo (*)();
template <typename T> KernelCreateInfo BuildKernelCreateInfo();
namespace contrib {
template <typename T> KernelCreateInfo BuildKernelCreateInfo();
}
inline void Add(KernelCreateInfo info) { puts(info.name); }
void Run();
}
"""

TYPES_H = """\
#pragma once
#include <iosfwd>
namespace onnxruntime {
struct DataTypeUtils { static const std::string* ToType(const char* name); };
struct NodeArg {
  const std::string* type;
  bool small;
  const std::string* Type() const { return type; }
};
}
"""

POLICY_H = """\
#pragma once
#include "types.h"

namespace onnxruntime {

bool IsSlow(const NodeArg& input, const NodeArg& other);

}  // namespace onnxruntime
"""

POLICY_MAIN = """\
#include <cstdio>
#include <set>
#include <string>
#include "types.h"
namespace onnxruntime {
bool IsSlow(const NodeArg& input, const NodeArg& other);
const std::string* DataTypeUtils::ToType(const char* written) {
  static std::set<std::string> known;
  std::string name = written;
  if (name == "seq(float)") name = "seq(tensor(float))";
  return &*known.insert(name.back() == ')' ? name : "tensor(" + name + ")").first;
}
}
int main() {
  using namespace onnxruntime;
  const char* names[] = {nullptr, "float", "uint8", %s};
  for (const char* first : names) for (const char* second : names) for (bool small : {false, true}) {
    NodeArg input{first ? DataTypeUtils::ToType(first) : nullptr, small};
    std::putchar('0' + IsSlow(input, {second ? DataTypeUtils::ToType(second) : nullptr, small}));
  }
}
""" % ", ".join(f'"{name}"' for name in TYPES)  # noqa: UP031


def class_name(operator: str) -> str:
    return f"ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, {operator})"


def provider_main() -> str:
    """Defines each kernel for both templates and three namespaces, so that a wrong one prints something else."""
    lines = ['#include "kernel.h"', "int main() { onnxruntime::Run(); }"]
    classes = ["void"]
    for namespace in ("onnxruntime", "onnxruntime::contrib", "onnxruntime::inner"):
        for operator in OPERATORS:
            lines.append(f"namespace {namespace} {{ class {class_name(operator)}; }}")
            classes.append(f"::{namespace}::{class_name(operator)}")
    for home in ("onnxruntime", "onnxruntime::contrib"):
        for name in classes:
            definition = f"KernelCreateInfo BuildKernelCreateInfo< {name}>() {{ return {{__PRETTY_FUNCTION__}}; }}"
            lines.append(f"namespace {home} {{ template <> {definition} }}")
    return "\n".join([*lines, ""])


def _guarded(random: Random, text: str, chance: float) -> str:
    return f"#if {random.choice(GUARDS)}\n{text}#endif\n" if random.random() < chance else text


def _table(random: Random, name: str, operators: list[str], wrapped: bool) -> str:
    entries = "      BuildKernelCreateInfo<void>,\n"
    for operator in operators:
        entry = f"ENTRY({operator})" if wrapped else f"BuildKernelCreateInfo<{class_name(operator)}>"
        entries += _guarded(random, f"      {entry},\n", 0.3)
    return f"  static const BuildKernelCreateInfoFn {name}[] = {{\n{entries}  }};\n"


def _loop(random: Random, table: str) -> str:
    loops = (
        f"  for (auto& entry : {table}) {{\n    Add(entry());\n  }}\n",
        f"  for (auto& entry : {table}) Add(entry());\n",
        f"  AddAll({table});\n",
    )
    return random.choice(loops)


def provider(random: Random) -> dict[str, str]:
    operators = random.sample(OPERATORS, 7)
    wrapped = random.random() < 0.4
    inner = random.choice(["", "", "contrib", "inner"])
    declarations = "".join(f"class {class_name(operator)};\n" for operator in operators)
    macros = f"#define ENTRY(op) BuildKernelCreateInfo<{class_name('op')}>\n" if wrapped else ""
    helper = (
        "template <int N>\nvoid AddAll(const BuildKernelCreateInfoFn (&table)[N]) {\n"
        "  for (int i = 0; i < N; ++i) Add(table[i]());\n}\n\n"
    )
    first = _table(random, "function_table", operators[:3], wrapped) + _loop(random, "function_table")
    half = (
        _table(random, "half_table", operators[3:5], wrapped)
        + "  if (half) {\n"
        + _loop(random, "half_table")
        + "  }\n"
    )
    second = _table(random, "function_table", operators[5:], wrapped) + _loop(random, "function_table")
    if random.random() < 0.4:
        second += f"  Add(BuildKernelCreateInfo<{class_name(operators[0])}>());\n"
    functions = (
        f"void RegisterFirstKernels(bool half) {{\n{first}{_guarded(random, half, 0.4)}}}\n\n"
        f"void RegisterSecondKernels() {{\n{_guarded(random, second, 0.3)}}}\n\n"
    )
    opening, closing = (f"namespace {inner} {{\n", f"}}  // namespace {inner}\n") if inner else ("", "")
    body = declarations + opening if inner == "inner" and random.random() < 0.5 else opening + declarations
    prefix = f"{inner}::" if inner else ""
    run = (
        f"void Run() {{\n  {prefix}RegisterFirstKernels(false);\n  {prefix}RegisterSecondKernels();\n"
        f"  {prefix}RegisterFirstKernels(true);\n}}\n"
    )
    text = (
        '#include "kernel.h"\n#include "options.h"\n\nnamespace onnxruntime {\n\n'
        f"{macros}{body}\n{helper}{functions}{closing}\n{run}\n}}  // namespace onnxruntime\n"
    )
    return {"subject.cc": text, "kernel.h": KERNEL_H, "options.h": "#pragma once\n#define VERBOSE 0\n"}


def policy(random: Random) -> dict[str, str]:
    sign, join = random.choice([("==", "||"), ("==", "||"), ("!=", "&&")])
    terms = [f'input.Type() {sign} DataTypeUtils::ToType("{name}")' for name in random.sample(TYPES, 3)]
    if random.random() < 0.5:
        terms.insert(random.randrange(4), "input.small")
    chain = f" {join}\n      ".join(terms)
    function = (
        f"bool IsSlow(const NodeArg& input, const NodeArg& other) {{\n  if ({chain}) {{\n    return true;\n  }}\n"
    )
    text = f'#include "subject.h"\n\nnamespace onnxruntime {{\n\n{function}  return false;\n}}\n\n}}\n'
    return {"subject.cc": text, "subject.h": POLICY_H, "types.h": TYPES_H}
