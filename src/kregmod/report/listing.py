"""The rows of `kregmod list`."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from kregmod.audit.observation import operator_name
from kregmod.cpp.outline import show_namespace
from kregmod.cpp.text import show
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.model import short_provider
from kregmod.kernels.registry import RegisteredKernel, Registry
from kregmod.report.text import column_widths, padded, printable

_WIDEST_COLUMN = 26  # a longer cell pushes its own row to the right, and no other
_INDENT = " " * 8


def as_object(item: RegisteredKernel, registry: Registry, *, with_definitions: bool) -> dict[str, Any]:
    kernel_def = registry.kernel_def(item)
    constraints = {name: None if types is None else sorted(types) for name, types in kernel_def.constraints.items()}
    fields = kernel_object(item)
    fields["table"] = show(item.entry.table.name) if item.entry else ""
    fields["constraints"] = None if kernel_def.unknown and not constraints else constraints  # None is unknown
    if with_definitions:
        fields["definitions"] = [_definition_object(definition, registry) for definition in item.definitions]
    return fields


def kernel_object(kernel: RegisteredKernel) -> dict[str, Any]:
    return {**kernel.signature._asdict(), "guards": kernel.guards, **place_object(kernel)}


def _definition_object(definition: Definition, registry: Registry) -> dict[str, Any]:
    return place_object(definition) | {
        "namespace": show_namespace(definition.namespace) if definition.namespace else "",
        "guards": definition.guards,
        "generated": definition in registry.generated,
    }


def text_lines(
    items: Sequence[RegisteredKernel], registry: Registry, width: int, *, with_definitions: bool
) -> Iterator[str]:
    """The kernels of each file under its name. What does not fit goes on the next line."""
    for path, grouped in groupby(items, key=lambda item: item.path):
        group = list(grouped)
        heading = ["LINE", "PROVIDER", "OPERATOR", "OPSETS", "TYPES", "GUARDS" * any(item.guards for item in group)]
        widths = [min(size, _WIDEST_COLUMN) for size in column_widths([heading, *map(_cells, group)])]
        yield printable(registry.tree.display(path))
        yield from _row(heading, widths, width)
        for item in group:
            yield from _row(_cells(item), widths, width)
            if (kernel_def := registry.kernel_def(item)).constraints:
                yield from _wrapped(kernel_def.describe(), width)
            if with_definitions:
                yield from map(printable, _definition_lines(item, registry))


def _cells(item: RegisteredKernel) -> list[str]:
    signature = item.signature
    return [
        str(item.line),
        short_provider(item.provider) or "-",
        operator_name(signature.domain, signature.operator),
        signature.opsets,
        ", ".join(signature.types) or "-",
        printable(" && ".join(item.guards)),
    ]


def _row(cells: list[str], widths: list[int], width: int) -> list[str]:
    *fixed, guards = cells
    line = "  " + padded(fixed, widths)
    whole = f"{line}  {guards}".rstrip()
    if len(whole) <= width:
        return [whole]
    fitting = line if len(line.rstrip()) <= width else "  " + "  ".join(fixed)
    return _wrapped(fitting, width, "") + _wrapped(guards, width)


def _wrapped(text: str, width: int, indent: str = _INDENT) -> list[str]:
    return textwrap.wrap(text, width, initial_indent=indent, subsequent_indent=_INDENT, break_long_words=False)


def _definition_lines(item: RegisteredKernel, registry: Registry) -> Iterator[str]:
    if item.call:
        yield f"{_INDENT}by a function in {registry.tree.display(item.call.function.path)}"
    elif not item.definitions:
        yield f"{_INDENT}no definition found"
    for definition in item.definitions:
        verb = "from" if definition in registry.generated else "at"
        yield f"{_INDENT}{verb} {registry.tree.display(definition.path)}:{definition.position[0]}"


def place_object(place: Definition | RegisteredKernel) -> dict[str, Any]:
    return {"path": place.path, "line": place.position[0]}
