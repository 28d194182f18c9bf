"""The slips that a migration may make. Each replaces one match of a pattern in one file; some are harmless."""

from __future__ import annotations

import re
from random import Random
from typing import NamedTuple

from mutants.subjects import GUARDS, OPERATORS, TYPES

_ENTRY = r"^ +(?:BuildKernelCreateInfo<|ENTRY\().*,\n"
_TABLE = r"^static constexpr BuildKernelCreateInfoFn[^;]*;\n"
_CHECK = r"^static_assert\([^;]*;\n"
_CHECKED_TABLE = _TABLE + _CHECK
_CALL = r"\bIs\w+Type\(input.Type\(\)\)"
_NAME = r'^ +"\w+\(.*",\n'


class Mutation(NamedTuple):
    kind: str
    pattern: str
    replacement: str  # as for re.sub, where @operator, @guard, @type, @table and @number stand for any
    files: str = "subject.cc"  # a part of their names


OF_TABLES = (
    Mutation("entries", _ENTRY, ""),
    Mutation("entries", _ENTRY, r"\g<0>\g<0>"),
    Mutation("entries", f"({_ENTRY})({_ENTRY})", r"\2\1"),
    Mutation("entries", rf"({_ENTRY})(\}};[\s\S]*?\[\] = \{{\n)", r"\2\1"),
    Mutation("entries", rf"({_ENTRY})(\}};[\s\S]*?<void>,\n)", r"\2\1"),
    Mutation("entries", rf"\b(?:{'|'.join(OPERATORS)})\b", "@operator"),
    Mutation("entries", _ENTRY, "    nullptr,\n"),
    Mutation("entries", r"<class ", "<"),
    Mutation("entries", r"<class ", "<struct "),
    Mutation("entries", r"(?<=  )BuildKernelCreateInfo<", r"contrib::\g<0>"),
    Mutation("entries", r"(?<=  )BuildKernelCreateInfo<", r"::onnxruntime::\g<0>"),
    Mutation("entries", r"(?<=[>)]),\n", "\n"),
    Mutation("guards", _ENTRY, r"#if @guard\n\g<0>#endif\n"),
    Mutation("guards", r"^#if .*", "#if @guard"),
    Mutation("guards", r"^#if (.*)", r"#if !(!(\1))"),
    Mutation("guards", r"^#if (.*)", r"#if (\1) && (@guard)"),
    Mutation("guards", r"^#if .*\n([^#]*)#endif\n", r"\1"),
    Mutation("guards", f"^(#endif\n)({_ENTRY})", r"\2\1"),
    Mutation("guards", r"^(#if .*\n)", r"\1#else\n"),
    Mutation("guards", _CHECKED_TABLE, r"#if @guard\n\g<0>#endif\n"),
    Mutation("guards", r"^  (?:AddAll|\S*Register).*\n", r"#if @guard\n\g<0>#endif\n"),
    Mutation("bounds", r"_table(\w*)\[\]", r"_table\1[@number]"),
    Mutation("bounds", rf"(_table\w*)\[\]([^;]*;\n){_CHECK}", r"\1[@number]\2"),
    Mutation("bounds", "static constexpr Build", "static const Build"),
    Mutation("bounds", "static constexpr Build", "constexpr Build"),
    Mutation("bounds", "static constexpr Build", "static Build"),
    Mutation("loops", r"(?<=[ (:])\w+_table\w*(?=\))", "@table"),
    Mutation("loops", r"^  for \(auto", r"  if (false) for (auto"),
    Mutation("loops", r"    Add\(entry\(\)\);\n", r"\g<0>    break;\n"),
    Mutation("loops", r"auto& entry (.*\s*Add)\(entry", r"const auto& make \1(make"),
    Mutation("loops", r"auto& entry ", "auto& make "),
    Mutation("loops", r"auto& entry (.*\s*Add)\(entry", r"auto& Add \1(Add"),
    Mutation("loops", r"^  (?:for \(auto.*;|AddAll.*)\n", ""),
    Mutation("loops", r"^  (?:for \(auto.*;|AddAll.*)\n", r"\g<0>\g<0>"),
    Mutation("loops", r"^  (?:for \(auto.*|AddAll.*)\n", r'  if (true) static_assert(sizeof(@table) > 0, "");\n\g<0>'),
    Mutation("loops", r"if \(half\)", "if (!half)"),
    Mutation("helpers", "i < N", "i + 1 < N"),
    Mutation("helpers", "int i = 0", "int i = 1"),
    Mutation("helpers", r"^(  \S*Register.*\n)(  \S*Register.*\n)", r"\2\1"),
    Mutation("helpers", r"^(void RegisterFirst[\s\S]*?\n\}\n)([\s\S]*?void RegisterSecond[\s\S]*?\n\}\n)", r"\2\1"),
    Mutation("helpers", r"^template <int N>", r"constexpr void Add(KernelCreateInfo&&, int = 0) {}\n\g<0>"),
    Mutation("helpers", r"^\}\s*\Z", r"constexpr void Add(const KernelCreateInfo&, int = 0) {}\n}\n", "kernel.h"),
    Mutation("helpers", r"puts\(info.name\);", "", "kernel.h"),
    Mutation("namespaces", _CHECKED_TABLE, r"namespace {\n\g<0>}\n"),
    Mutation("namespaces", _CHECKED_TABLE, r"namespace inner {\n\g<0>}\nusing namespace inner;\n"),
    Mutation("namespaces", rf"^(namespace (?:inner|contrib) \{{\n)([\s\S]*?)({_CHECKED_TABLE})", r"\3\1\2"),
    Mutation("namespaces", rf"({_TABLE}){_CHECK}\s*(void Register.*\n)", r"\2\1"),
    Mutation("namespaces", r"^namespace onnxruntime \{\n", r"\g<0>class kEp_@operator_kOnnxDomain_ver1;\n"),
    Mutation(
        "namespaces",
        r"^namespace onnxruntime \{\n",
        r"\g<0>#if @guard\nclass ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, @operator);\n#endif\n",
    ),
    Mutation("namespaces", r"^class ONNX.*\n", ""),
    Mutation("macros", r"^static constexpr Build", r"#undef A\n\g<0>"),
    Mutation("macros", r"^static constexpr Build", r"#define B 1\n\g<0>"),
    Mutation("macros", r"^static constexpr Build", r"#define Abs Neg\n\g<0>"),
    Mutation("macros", r"1, op\)", "1, @operator)"),
    Mutation(
        "macros",
        r"^#define ENTRY.*\n",
        r"#if @guard\n\g<0>#else\n#define ENTRY(op) BuildKernelCreateInfo<void>\n#endif\n",
    ),
    Mutation("macros", r"^(#define ENTRY.*\n)([\s\S]*?)(?=^template <int)", r"\2\1"),
    Mutation("macros", "#define VERBOSE 0", "#define A 1", "options.h"),
    Mutation("macros", "_ver##since", "_v##since", "kernel.h"),
    Mutation("includes", r"^#include .*\n", ""),
    Mutation("includes", r"^#include .*validation.*\n", r"#if @guard\n\g<0>#endif\n"),
    Mutation("includes", r"^(#include .*validation.*\n)([\s\S]*)", r"\2\1"),
    Mutation("includes", r"^(#include .*validation.*\n)(\s*namespace.*\n)", r"\2\1"),
    Mutation("includes", r"validation\.h", "checks.h"),
    Mutation("includes", r'^#include "options.h"\n', r"\g<0>#include <cstddef>\n"),
    Mutation("includes", r"^#include <cstddef>\n", r"\g<0>#undef A\n", "validation"),
    Mutation("includes", r"^#include <cstddef>\n", r"\g<0>#ifndef B\n#define B 1\n#endif\n", "validation"),
    Mutation("includes", r"^#include <cstddef>\n", "", "validation"),
    Mutation("includes", r"^namespace onnxruntime \{\n", r'\g<0>static int noisy = puts("noise");\n', "validation"),
    Mutation(
        "includes", r"^namespace onnxruntime \{\n", r"\g<0>constexpr void Add(KernelCreateInfo&) {}\n", "validation"
    ),
    Mutation("includes", r"return !", "return ", "validation"),
    Mutation("includes", r"IsKernelRegistrationTableValid", "IsValid", "validation"),
    Mutation("includes", r"^namespace onnxruntime", "namespace other", "validation"),
    Mutation("checks", _CHECK, ""),
    Mutation("checks", r"static_assert\(", "static_assert(!"),
    Mutation("checks", r"(?<=Valid\()\w+", "@table"),
)

OF_POLICIES = (
    Mutation("policies", _NAME, "", "subject.h"),
    Mutation("policies", r'"\w+\(.*"(?=,)', '"tensor(bfloat61)"', "subject.h"),
    Mutation("policies", r'"\w+\(.*"(?=,)', '"tensor(@type)"', "subject.h"),
    Mutation("policies", r'"tensor\((\w+)\)"', r'"\1"', "subject.h"),
    Mutation("policies", r", 3>([^;]*)\};", r', 4>\1    "tensor(uint8)",\n};', "subject.h"),
    Mutation("policies", f"({_NAME})({_NAME})", r"\2\1", "subject.h"),
    Mutation("policies", "name == type", "name != type", "subject.h"),
    Mutation("policies", "name == type", "name >= type", "subject.h"),
    Mutation("policies", "name == type", "type == name", "subject.h"),
    Mutation("policies", "return false", "return true", "subject.h"),
    Mutation("policies", "type != nullptr && ", "", "subject.h"),
    Mutation("policies", "type != nullptr && ", "type == nullptr || ", "subject.h"),
    Mutation("policies", r"^#include <.*\n", "", "subject.h"),
    Mutation("policies", _CHECK, "", "subject.h"),
    Mutation("policies", _NAME, r"#if @guard\n\g<0>#endif\n", "subject.h"),
    Mutation("policies", r"      return true;\n", r"#if @guard\n\g<0>#endif\n", "subject.h"),
    Mutation("policies", _CALL, r"!\g<0>"),
    Mutation("policies", _CALL, r"(\g<0>)"),
    Mutation("policies", _CALL, r"onnxruntime::\g<0>"),
    Mutation("policies", _CALL, r'\g<0> || input.Type() == DataTypeUtils::ToType("@type")'),
    Mutation("policies", r"!(?=Is)", ""),
    Mutation("policies", r"input(?=\.Type)", "other"),
    Mutation("policies", r"\|\|", "&&"),
    Mutation("policies", r"input\.small", "false"),
)


def mutate(random: Random, files: dict[str, str], mutation: Mutation) -> dict[str, str] | None:
    """None if the mutation does not apply."""
    names = sorted(name for name in files if mutation.files in name)
    text = files[names[0]] if names else ""
    matches = list(re.finditer(mutation.pattern, text, re.MULTILINE))
    if not matches:
        return None
    choices = {
        "@operator": OPERATORS,
        "@guard": GUARDS,
        "@type": TYPES,
        "@number": ("2", "3", "4", "5"),
        "@table": sorted(set(re.findall(r"\b\w+_table\w*", text))) or [""],
    }
    replacement = mutation.replacement
    for placeholder, options in choices.items():
        replacement = replacement.replace(placeholder, random.choice(options))
    match = random.choice(matches)
    mutated = text[: match.start()] + match.expand(replacement) + text[match.end() :]
    return {**files, names[0]: mutated} if mutated != text else None
