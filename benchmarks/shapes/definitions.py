"""Writes a family's definitions: directly or through wrapper macros, in its own file or far away."""

from __future__ import annotations

from typing import NamedTuple

from shapes.bench import Files
from shapes.classes import kernel_class
from shapes.family import Family
from shapes.runtime import FOLDER, IGNORED, NESTED, PROVIDER, Kernel, include, source
from shapes.tiny import guarded

WRAPPERS = ("no twin", "twin", "all types", "all types, twin", "nested, twin", "header, twin")
PLAIN_WRAPPERS = ("", "", "version inside", *WRAPPERS)
ODD_WRAPPERS = (
    *("nested", "header", "nested, header", "twin, late", "twin, undefined", "twin, other class", "twin, swapped"),
    *("name of twin taken", "version by macro"),
)
HOMES = {
    "another source": f"{FOLDER}/moved/@.cc",
    "fragment": f"{FOLDER}/@_kernels.inc",
    "ignored source": f"{IGNORED}/@.cc",
    "ignored fragment": f"{IGNORED}/@.inc",
    "nested repository": f"{NESTED}/@.cc",
    "fragment in a nested repository": f"{NESTED}/@.inc",
}


class _Extra(NamedTuple):
    """In the text, `@` is the operator's class, and `$` each first version."""

    implementation: str = "op"
    statement: str = ""
    builder: str = ""
    support: str = ""


_ADDS = "struct {} : @ {{ using @::@; int Compute() const {{ return @::Compute() + {}; }} }};"
_TEMPLATE = "template <int N> " + _ADDS.format("@At", "N") + "\n"
EXTRAS = {
    "declares the class": _Extra("op##Kernel##T", _ADDS.format("op##Kernel##T", "1")),
    "declares a variable": _Extra(statement="int op##_##T##_calls = 0;"),
    "declares a variable for each version": _Extra(statement="int op##_##T##_##since = 0;"),
    "specializes a template": _Extra(
        statement="template <> int @Cost<T>() { return 1; }", support="template <typename> int @Cost();\n"
    ),
    "asserts the version": _Extra(statement='static_assert(since < 19, "not ported");'),
    "pastes the version": _Extra("op##_##since", support=_ADDS.format("@_$", "$") + "\n"),
    "stringizes the version": _Extra("@At<#since[0] + #since[1]>", support=_TEMPLATE),
    "version as template argument": _Extra("@At<since>", support=_TEMPLATE),
    "version in an expression": _Extra("@At<(since >= 19)>", support=_TEMPLATE),
    "version in the builder": _Extra(builder=".MayInplace(since / 19, 0)"),
    "version as constructor argument": _Extra(
        "op##T##since",
        "struct op##T##since : @With { op##T##since(const OpKernelInfo& info) : @With(info, since) {} };",
        support="struct @With : @ {\n  @With(const OpKernelInfo& info, int n) : @(info), n(n) {}\n"
        "  int Compute() const { return n; }\n  int n;\n};\n",
    ),
}


def _definition(kernel: Kernel, extra: _Extra | None = None) -> str:
    implementation, statement, more, _ = extra or _Extra(kernel.operator)
    builder = f'KernelDefBuilder().TypeConstraint("T", DataTypeImpl::GetTensorType<{kernel.type or "float"}>()){more}'
    arguments = f"{kernel.operator}, kOnnxDomain, {kernel.arguments}, {PROVIDER}, {builder}, {implementation}"
    text = f"{statement} ONNX_OPERATOR_{kernel.flavor}KERNEL_EX({arguments})".lstrip()
    return text.replace("##T", f"##{kernel.type or 'float'}").replace("Cost<T>", f"Cost<{kernel.type or 'float'}>")


def _macro(head: str, lines: list[str]) -> str:
    return " \\\n  ".join([f"#define {head}", *lines]) + "\n"


def _call(family: Family, kernel: Kernel) -> str:
    """The wrapper for a kernel, or with parameters for a kernel, the head of its definition."""
    if "all types" in family.wrapper:
        kernel = kernel._replace(type="")
    return (
        f"{family.operator.upper()}_KERNEL{'_VERSIONED' if kernel.until else ''}({kernel.operator}, {kernel.arguments})"
    )


def _wrapper(family: Family, *, is_closed: bool) -> str:
    """The open macro, or its twin. A twin repeats no statement, and so lacks a class that the statement declares."""
    kernel = Kernel("op", family.types[0] and "T", "since", "until" if is_closed else 0)
    extra = EXTRAS.get(family.extra, _Extra())
    if is_closed and extra.statement:
        extra = _Extra()
    if is_closed and "other class" in family.wrapper:
        extra = _Extra("@Legacy")
    head = _call(family, kernel)
    types = family.types if "all types" in family.wrapper else (kernel.type,)
    lines = [_definition(kernel._replace(type=type_), extra) for type_ in types]
    if "swapped" in family.wrapper:
        head = head.replace("since, until", "until, since")
    if "nested" in family.wrapper:
        inner = head.replace("_KERNEL", "_INNER")
        return _macro(inner, lines) + _macro(head, [inner])
    return _macro(head, lines)


def _use(family: Family, kernel: Kernel) -> str:
    if not kernel.until:
        is_named = family.wrapper == "version by macro"
        return _call(family, kernel._replace(since="FIRST_OPSET") if is_named else kernel)
    if "twin" not in family.wrapper.split(", "):
        return _definition(kernel)
    is_swapped = "swapped" in family.wrapper
    return _call(family, kernel._replace(since=kernel.until, until=kernel.since) if is_swapped else kernel)


def _macros_and_uses(family: Family) -> tuple[str, str]:
    style, name = family.wrapper.split(", "), f"{family.operator.upper()}_KERNEL"
    if style == [""] or (style == ["version inside"] and not family.types[0]):
        return "", "".join(f"{_definition(kernel)}\n" for kernel in family.kernels)
    if style == ["version inside"]:
        lines = [_definition(Kernel(family.operator, "T", *versions)) for versions in family.ranges]
        return _macro(f"{name}(T)", lines), "".join(f"{name}({type_})\n" for type_ in family.types)
    uses = {f"{_use(family, kernel)}\n": kernel.until for kernel in family.kernels}
    closed, opened = ("".join(use for use, until in uses.items() if bool(until) == side) for side in (True, False))
    macro = _wrapper(family, is_closed=False)
    twin = _wrapper(family, is_closed=True) if "twin" in style else ""
    if "late" in style:
        return macro, opened + twin + closed
    if "undefined" in style:
        return twin + macro, f"{closed}#undef {name}_VERSIONED\n{opened}"
    above = {
        "name of twin taken": f"#define {name}_VERSIONED 1\n",
        "version by macro": f"#define FIRST_OPSET {family.starts[-1]}\n",
    }.get(family.wrapper, twin)
    below = f"static_assert({name}_VERSIONED == 1);\n" if "name of twin taken" in style else ""
    return above + macro, closed + opened + below


def definition_files(family: Family) -> Files:
    top, code, files = kernel_class(family)
    support = EXTRAS.get(family.extra, _Extra()).support
    code += "".join(dict.fromkeys(support.replace("$", str(start)) for start in family.starts))
    code += _ADDS.format("@Legacy", "1") + "\n" if "other class" in family.wrapper else ""
    macros, uses = _macros_and_uses(family)
    if "header" in family.wrapper:
        files[f"{family.stem}_macros.h"] = f"#pragma once\n{macros}"
        top, macros = top + include(f"{family.stem}_macros.h"), ""
    body = f"{macros}\n{guarded(family.guard, uses)}"
    path = HOMES.get(family.home, f"{FOLDER}/@.cc").replace("@", family.operator.lower())
    if path.endswith(".inc"):
        files[path] = body
        path, body = f"{family.stem}.cc", include(path)
    files[path] = source(f"{code}\n{body}", top)
    return {path: text.replace("@", family.operator) for path, text in files.items()}
