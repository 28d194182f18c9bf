"""The rows of `kregmod list`."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from kregmod.audit.observation import operator_name
from kregmod.cpp.conditions import Guards
from kregmod.cpp.outline import show_namespace
from kregmod.cpp.text import show
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.registry import Registry, provider_of
from kregmod.kernels.signature import Signature, short_provider
from kregmod.report.text import column_widths, padded, printable

_WIDEST_COLUMN = 26  # a longer cell pushes its own row to the right, and no other
_INDENT = " " * 8


class Listed(NamedTuple):
    provider: str
    signature: Signature
    guards: Guards
    path: str
    line: int
    table: str  # empty for a kernel that is registered without one
    definitions: list[Definition]


def listed_kernels(registry: Registry) -> list[Listed]:
    """The entries, then the definitions that need none."""
    found = []
    for item, provider, definitions in registry.pairs:
        place = item.path, item.position[0]
        found.append(Listed(provider, item.signature, item.entry.guards, *place, show(item.table.name), definitions))
    for definition in registry.unlisted:
        provider = provider_of(definition.signature, definition.identifier)
        if definition.registers_itself or provider not in registry.with_tables:
            place = definition.path, definition.position[0]
            found.append(Listed(provider, definition.signature, definition.guards, *place, "", [definition]))
    return found


def as_object(item: Listed, registry: Registry, *, with_definitions: bool) -> dict[str, Any]:
    fields = item.signature._asdict()
    fields |= {"guards": item.guards, "path": item.path, "line": item.line, "table": item.table}
    if with_definitions:
        fields["definitions"] = []
        for definition in item.definitions:
            fields["definitions"].append(_definition_object(definition, registry))
    return fields


def _definition_object(definition: Definition, registry: Registry) -> dict[str, Any]:
    return {
        "path": definition.path,
        "line": definition.position[0],
        "namespace": show_namespace(definition.namespace) if definition.namespace else "",
        "guards": definition.guards,
        "generated": definition in registry.generated,
    }


def text_lines(items: Sequence[Listed], registry: Registry, width: int, *, with_definitions: bool) -> Iterator[str]:
    """The kernels of each file under its name. What does not fit goes on the next line."""
    for path, grouped in groupby(items, key=lambda item: item.path):
        group = list(grouped)
        heading = ["LINE", "PROVIDER", "OPERATOR", "OPSETS", "TYPES", ""]
        rows = []
        for item in group:
            rows.append(_cells(item))
            if item.guards:
                heading[-1] = "GUARDS"
        widths = []
        for size in column_widths([heading, *rows]):
            widths.append(min(size, _WIDEST_COLUMN))
        yield printable(registry.tree.display(path))
        yield from _row(heading, widths, width)
        for item, cells in zip(group, rows, strict=True):
            yield from _row(cells, widths, width)
            if with_definitions:
                yield from _definition_lines(item, registry)


def _cells(item: Listed) -> list[str]:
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
    lines = [line.rstrip()]
    if len(lines[0]) > width:
        lines = textwrap.wrap("  " + "  ".join(fixed), width, subsequent_indent=_INDENT, break_long_words=False)
    below = textwrap.wrap(guards, width, initial_indent=_INDENT, subsequent_indent=_INDENT, break_long_words=False)
    return lines + below


def _definition_lines(item: Listed, registry: Registry) -> Iterator[str]:
    if not item.definitions:
        yield f"{_INDENT}no definition found"
    for definition in item.definitions:
        verb = "from" if definition in registry.generated else "at"
        yield f"{_INDENT}{verb} {printable(registry.tree.display(definition.path))}:{definition.position[0]}"
