"""Writes the provider: its container, and the spelling of its entries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shapes.bench import Files
from shapes.family import Family
from shapes.runtime import FLAVORS, FOLDER, IGNORED, Kernel, include, source
from shapes.tiny import guarded

PROVIDER_CC = f"{FOLDER}/acme_execution_provider.cc"
PLAIN_CONTAINERS = ("migrated", "old-style")
ODD_CONTAINERS = (
    *("std::vector", "std::array", "fixed size", "asserted size", "fragment", "ignored fragment", "direct calls"),
    *("second table in a std::array", "list macro"),
)
PLAIN_ENTRIES = ("", "", "", "alias", "wrapper", "no last comma")
ODD_ENTRIES = ("own comma", "own comma, nested", "leading comma", "identifiers")


class Layout(NamedTuple):
    container: str
    entries: str


def _entry_macros(style: str, keyword: str) -> str:
    text = ""
    for kernel in FLAVORS:
        head, name = f"{kernel.flavor}ENTRY({kernel.arguments}, op)", keyword + kernel.class_name
        entry = f"BuildKernelCreateInfo<{name}>"
        text += {
            "alias": f"#define {head} {kernel.class_name}\n",
            "wrapper": f"#define {head} {entry}\n",
            "own comma": f"#define {head} {entry},\n",
            "own comma, nested": f"#define BARE_{head} {entry}\n#define {head} BARE_{head},\n",
            "leading comma": f"#define {head} , {entry}\n",
        }.get(style, "")
    return text


def _entry(kernel: Kernel, style: str, keyword: str) -> str:
    call = f"{kernel.flavor}ENTRY({kernel.arguments}, {kernel.operator})"
    if style in ("own comma", "own comma, nested", "leading comma"):
        return f"    {call}\n"
    name = {"alias": call, "identifiers": kernel.identifier}.get(style, kernel.class_name)
    return f"    {call},\n" if style == "wrapper" else f"    BuildKernelCreateInfo<{keyword}{name}>,\n"


def _rows(families: Sequence[Family], style: str, keyword: str) -> str:
    rows = ((family.guard, [_entry(kernel, style, keyword) for kernel in family.entries]) for family in families)
    return "".join(guarded(guard, "".join(entries)) for guard, entries in rows)


def _for_each(families: Sequence[Family], line: str) -> str:
    lines = ((family.guard, [line.format(kernel.class_name) for kernel in family.entries]) for family in families)
    return "".join(guarded(guard, "".join(texts)) for guard, texts in lines)


def provider_files(families: Sequence[Family], layout: Layout, size: int, top: str = "", calls: str = "") -> Files:
    """A container with two parts has the first family in the odd one. `size` counts the entries that are built."""
    container, style = layout
    keyword = "" if container == "old-style" else "class "
    void = "    BuildKernelCreateInfo<void>" + ("\n" if style == "leading comma" else ",\n")
    above = "template <>\nKernelCreateInfo BuildKernelCreateInfo<void>() { return {}; }\n\n"
    above += _entry_macros(style, keyword)
    first, rest = _rows(families[:1], style, keyword), _rows(families[1:], style, keyword)
    files = {}
    if "fragment" in container:
        path = f"{IGNORED if 'ignored' in container else FOLDER}/entries.inc"
        files[path], first = first, include(path)
    elif container == "direct calls":
        above += _for_each(families[:1], "class {};\n")
        first, calls = "", calls + _for_each(families[:1], "  registry.Register(BuildKernelCreateInfo<{}>());\n")
    elif container == "second table in a std::array":
        above += f"static const std::array more_kernels = {{\n{void}{first}}};\n"
        first, calls = "", calls + "  for (auto& entry : more_kernels) registry.Register(entry());\n"
    elif container == "list macro":
        lines = [_entry(kernel, style, keyword).rstrip() for kernel in families[0].entries]
        above += " \\\n".join(["#define SOME_KERNELS", *lines]) + "\n"
        first = guarded(families[0].guard, "    SOME_KERNELS\n")
    rows = void + first + rest
    if style == "no last comma" and rows.endswith(",\n"):
        rows = rows.removesuffix(",\n") + "\n"
    head = {
        "old-style": "  static const BuildKernelCreateInfoFn function_table[]",
        "std::vector": "static const std::vector<BuildKernelCreateInfoFn> acme_kernels_table",
        "std::array": f"static constexpr std::array<BuildKernelCreateInfoFn, {size + 1}> acme_kernels_table",
        "fixed size": f"static constexpr BuildKernelCreateInfoFn acme_kernels_table[{size + 1}]",
    }.get(container, "static constexpr BuildKernelCreateInfoFn acme_kernels_table[]")
    table, name = f"{head} = {{\n{rows}}};\n", "acme_kernels_table"
    if container == "asserted size":
        table += f"static_assert(sizeof({name}) == {size + 1} * sizeof({name}[0]));\n"
    if container == "old-style":
        above, inside, name = above + _for_each(families, "class {};\n"), table, "function_table"
    else:
        above, inside = f"{above}\n{table}", ""
    top += "".join(f"#include <{library}>\n" for library in ("array", "vector") if f"std::{library}" in container)
    loop = f"  for (auto& entry : {name}) registry.Register(entry());\n"
    function = f"void RegisterAcmeKernels(KernelRegistry& registry) {{\n{inside}{loop}{calls}}}\n"
    return {**files, PROVIDER_CC: source(f"{above}\n{function}", top)}
