"""Writes the new rows of one place, with their headings and #if blocks."""

from __future__ import annotations

import re
from typing import NamedTuple

from kregmod.cpp.preprocessor import Guards
from kregmod.cpp.text import Text

_DEFINED = re.compile(r"(!?)defined\((\w+)\)")
_NEGATED = re.compile(r"!\((!?)(defined\(\w+\))\)")  # the guard of an #else, such as !(defined(A))


class NewRow(NamedTuple):
    order: tuple[object, ...]  # among the rows of one gap
    lines: list[bytes]
    guards: Guards  # that it needs besides the gap's
    heading: tuple[bytes, ...] = ()  # the lines of a new heading that it stands under
    outer_indent: bytes | None = None  # of its table's head, which a heading above a directive takes


def with_directives(text: Text, rows: list[NewRow]) -> list[bytes]:
    lines: list[bytes] = []
    opened: Guards = ()
    heading: tuple[bytes, ...] = ()
    for row in sorted(rows, key=lambda row: row.order):
        starts_section = row.heading != heading
        while opened and (starts_section or opened != row.guards[: len(opened)]):
            lines.append(b"#endif")
            opened = opened[:-1]
        if starts_section:
            heading = row.heading
            lines += _heading_above(row)
        for guard in row.guards[len(opened) :]:
            lines.append(_directive(text, guard))
        opened = row.guards
        lines += row.lines
    return lines + [b"#endif"] * len(opened)


def _heading_above(row: NewRow) -> list[bytes]:
    if not row.guards or row.outer_indent is None:
        return list(row.heading)
    lines = []
    for line in row.heading:
        lines.append(row.outer_indent + line.lstrip() if line else line)
    return lines


def _directive(text: Text, guard: str) -> bytes:
    """`#ifdef A` or `#if defined(A)`: as the file writes this condition, else as it writes others."""
    simple = _DEFINED.fullmatch(guard)
    if simple and _prefers_ifdef(text, simple[2].encode()):
        keyword = b"#ifndef " if simple[1] else b"#ifdef "
        return keyword + simple[2].encode()
    return b"#if " + guard.encode()


def _prefers_ifdef(text: Text, macro: bytes) -> bool:
    of_any = []
    of_macro = []
    for directive in text.directives:
        if directive.name.startswith(b"if"):
            of_any.append(directive.name)
            if macro in directive.body:
                of_macro.append(directive.name)
    names = of_macro or of_any
    return 2 * names.count(b"if") <= len(names)


def tidied(guards: Guards) -> Guards:
    """`!defined(A)` for the `!(defined(A))` of an #else."""
    result = []
    for guard in guards:
        negated = _NEGATED.fullmatch(guard)
        if negated:
            result.append(negated[2] if negated[1] else f"!{negated[2]}")
        else:
            result.append(guard)
    return tuple(result)
