"""What an upstream may do to a provider beyond its entries. It knows the old-style text, and nothing of kregmod."""

from __future__ import annotations

import re
from collections.abc import Callable
from random import Random

Files = dict[str, str]
SOURCE, HEADER = "provider.cc", "provider.h"

_OWN_VALIDATOR = """\
#pragma once
#include "kernel.h"
namespace onnxruntime::own {
template <unsigned N>
constexpr bool IsKernelRegistrationTableValid(const BuildKernelCreateInfoFn (&rows)[N], BuildKernelCreateInfoFn first) {
  return rows[0] == first;
}
}
"""
_OWN_POLICY = """\
namespace %s {
inline bool %s(const std::string* type) { return type && (%s); }
}
"""
_TABLE_FUNCTION = re.compile(r"(?ms)(?P<head>^void (?P<name>\w+)\(\) \{\n)(?P<table>.*?\n\n)(?P<rest>.*?^\}\n)")
_CHAIN = re.compile(r"(?s)void IsSlow\(.*?  if \(\n(.*?)      type == nullptr")
_INCLUDE = '#include "kernel.h"\n'
_END = "}  // namespace onnxruntime\n"


def _with_include(text: str, header: str) -> str:
    return text.replace(_INCLUDE, f"{_INCLUDE}#include {header}\n")


def other_container(files: Files, chance: Random) -> None:
    header, head = chance.choice([("<array>", "constexpr std::array"), ("<vector>", "const std::vector")])
    if "vector" in head:
        head += "<BuildKernelCreateInfoFn>"
    old = "const BuildKernelCreateInfoFn function_table[]"
    files[SOURCE] = _with_include(files[SOURCE].replace(old, f"{head} function_table", chance.choice([1, -1])), header)


def own_validator(files: Files, chance: Random, header: str = "check.h") -> None:
    function = chance.choice(["IsKernelRegistrationTableValid", "StartsWith"])
    files[header] = _OWN_VALIDATOR.replace("IsKernelRegistrationTableValid", function)
    check = f"  static_assert(own::{function}(function_table, BuildKernelCreateInfo<void>));\n"
    text = _with_include(files[SOURCE], f'"{header}"')
    files[SOURCE] = text.replace("static const ", "static constexpr ").replace("  };\n", "  };\n" + check)


def header_of_the_same_name(files: Files, chance: Random) -> None:
    own_validator(files, chance, "kernel_registration_validation.h")


def _hoist(files: Files, opening: str, around: str = "{}") -> None:
    def hoisted(match: re.Match[str]) -> str:
        table = re.sub(r"(?m)^( *Build\w+)<ONNX", rf"\1{opening}", re.sub(r"(?m)^  ", "", match["table"]))
        text = around.replace("{}", table) + match["head"] + match["rest"]
        return text.replace("function_table", f"rows_of_{match['name']}")

    files[SOURCE] = _TABLE_FUNCTION.sub(hoisted, files[SOURCE])


def unnamed_namespace(files: Files, _: Random) -> None:
    _hoist(files, "<ONNX", "namespace {\n{}}  // namespace\n\n")


def migrated_by_hand(files: Files, chance: Random) -> None:
    if chance.random() < 0.5:
        own_validator(files, chance)
    _hoist(files, chance.choice(["<class ONNX", "<\n        class ONNX"]))
    files[SOURCE] = re.sub(r"(?m)(?<!\.\n)^class ONNX[^/\n]*;\n", "", files[SOURCE])  # those without a comment


def own_policy(files: Files, chance: Random) -> None:
    text = files[SOURCE]
    chain = _CHAIN.search(text)
    if not chain or re.search(r"#|//|/\*", chain[1]):
        return
    names = " || ".join(f'*type == "tensor({name})"' for name in re.findall(r'"(\w+)"', chain[1]))
    test = f"(type && ({names}))"
    if files[HEADER].endswith(_END) and chance.random() < 0.7:
        namespace, name = chance.choice([("detail", "IsCostly"), ("provider_internal", "IsProviderSlowType")])
        header = files[HEADER].replace(_END, _OWN_POLICY % (namespace, name, names) + _END)
        files[HEADER] = header.replace("#pragma once\n", "#pragma once\n\n#include <string>\n")
        test = f"{namespace}::{name}(type)"
    files[SOURCE] = f"{text[: chain.start(1)]}      {test} ||\n{text[chain.end(1) :]}"


def longer_header(files: Files, _: Random) -> None:
    files[HEADER] = files[HEADER].replace(_END, "void Undone();\n\n" + _END)


def _cut_last_table(files: Files) -> str:
    """Empty if it is under an #if."""
    text = files[SOURCE]
    *_, last = _TABLE_FUNCTION.finditer(text)
    if text.startswith("#endif", last.end()):
        return ""
    files[SOURCE] = text[: last.start() - 1] + text[last.end() :]
    return last[0]


def split(files: Files, _: Random) -> None:
    function = _cut_last_table(files)
    names = re.findall(r"(?m)^ *Build\w+<(ONNX.*)>,", function)
    declarations = "".join(f"class {name};\n" for name in names)
    for name in names:
        files[SOURCE] = re.sub(rf"(?m)(?<!\.\n)^class {re.escape(name)};\n", "", files[SOURCE])
    files["second.cc"] = f"{_INCLUDE}\nnamespace onnxruntime {{\n\n{declarations}\n{function}\n{_END}"


def moved_function(files: Files, _: Random) -> None:
    function = _cut_last_table(files)
    files[SOURCE] = re.sub(r"\n\n(?=(?:#if.*\n)?void )", lambda _: f"\n\n{function}\n", files[SOURCE], count=1)


def moved_files(files: Files, _: Random) -> None:
    for name in (SOURCE, HEADER):
        files[f"moved/{name}"] = files.pop(name)


def renamed_file(files: Files, _: Random) -> None:
    files["kernels.cc"] = files.pop(SOURCE)


RESTRUCTURINGS: dict[str, Callable[[Files, Random], None]] = {
    change.__name__.replace("_", " "): change
    for change in (
        *(other_container, unnamed_namespace, own_validator, header_of_the_same_name, migrated_by_hand),
        *(own_policy, longer_header, split, moved_function, moved_files, renamed_file),
    )
}
