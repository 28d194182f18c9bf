"""Spells an entry or a declaration as its neighbours are spelled: with their macros, keyword and wrapping."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kregmod.cpp.macros import Macro
from kregmod.cpp.text import WORD, Span, Text
from kregmod.kernels.model import Entry, Kernel
from kregmod.kernels.source import Source
from kregmod.sync.listing import Row

_COLUMNS = 120
_CONTINUATION = b"    "
_LONG_ROWS_ASKED = 10
_NEARBY = 40  # rows
_A_LITTLE = 4  # columns
_RARELY = 4  # long lines for each wrapped one


class Call(NamedTuple):
    """Text of the form `head(arguments)tail`."""

    head: bytes
    arguments: list[bytes]
    tail: bytes = b""

    def on_one_line(self) -> bytes:
        return b"%b(%b)%b" % (self.head, b", ".join(self.arguments), self.tail)

    def between(self, before: bytes, after: bytes) -> Call:
        return Call(before + self.head, self.arguments, self.tail + after)


class Speller:
    def __init__(self, source: Source) -> None:
        self._source = source

    def read_back(self, call: Call, offset: int) -> Entry | None:
        """The one entry that this text would be at `offset`."""
        text = call.on_one_line()
        entries = list(self._source.entry_reader.read(text, Span(0, len(text)), offset))
        return entries[0] if len(entries) == 1 else None

    def wrapper_call(self, kernel: Kernel, offset: int, preferred: bytes) -> Call | None:
        """A call of a macro that stands for the whole entry."""
        for macro in self._macros(offset, preferred):
            pattern = self.read_back(_with_own_parameters(macro), offset)
            call = _fitted(macro, pattern.kernel, kernel) if pattern and pattern.kernel else None
            entry = self.read_back(call, offset) if call else None
            if entry and entry.kernel and entry.kernel.key == kernel.key:
                return call
        return None

    def class_name(self, kernel: Kernel, offset: int, alias: bytes) -> Call:
        """Through an alias macro, if the neighbour has one, and one fits."""
        for macro in self._macros(offset, alias) if alias else ():
            pattern = self._named(_with_own_parameters(macro), offset)
            call = _fitted(macro, pattern, kernel) if pattern else None
            named = self._named(call, offset) if call else None
            if call and named and named.key == kernel.key:
                return call
        return Call(kernel.macro, kernel.arguments.split(b","))

    def _named(self, call: Call, offset: int) -> Kernel | None:
        named = self._source.macros.kernel(call.head, b",".join(call.arguments), offset)
        return named[1] if named else None

    def _macros(self, offset: int, preferred: bytes) -> Iterator[Macro]:
        """The macros with parameters that lead to a class name, and hold at `offset`."""
        macros = self._source.macros
        for name in [preferred, *sorted(macros.naming - {preferred})]:
            macro = macros.definition(name, offset)
            if macro and macro.parameters and b"..." not in macro.parameters and not macros.is_class_name(name):
                yield macro


def _with_own_parameters(macro: Macro) -> Call:
    return Call(macro.name, list(macro.parameters or ()))


def _fitted(macro: Macro, pattern: Kernel, kernel: Kernel) -> Call | None:
    """The call that makes `kernel`, of a macro that makes `pattern` of its own parameters."""
    slots = pattern.arguments.split(b",")
    values = kernel.arguments.split(b",")
    if pattern.macro != kernel.macro or len(slots) != len(values):
        return None
    given = dict(zip(slots, values, strict=True))
    parameters = macro.parameters or ()
    if not all(parameter in given for parameter in parameters):
        return None
    return Call(macro.name, [given[parameter] for parameter in parameters])


def macro_of_declaration(text: Text, row: Row) -> tuple[bytes, bytes]:
    """Its keyword, and its alias macro if it has one."""
    keyword, name = WORD.findall(text.code, row.start, row.end)[:2]
    return keyword, b"" if name == row.kernel.macro else name


def laid_out(call: Call, indent: bytes, text: Text, neighbours: list[Row]) -> list[bytes]:
    """The lines of a call. One that is too long is wrapped, unless the nearest long rows rarely are."""
    line = indent + call.on_one_line()
    if _width(line) <= _COLUMNS:
        return [line]
    wrapped, unwrapped = _long_rows(text, neighbours, _width(line))
    if len(unwrapped) > _RARELY * len(wrapped):
        return [line]
    opening = b"%b%b(" % (indent, call.head)
    pieces = [argument + b"," for argument in call.arguments[:-1]]
    pieces.append(b"%b)%b" % (call.arguments[-1], call.tail))
    aligned = _filled(opening, indent + b" " * (len(call.head) + 1), pieces)
    breaks_at_once = bool(wrapped) and text.data[wrapped[0].start : text.line_end(wrapped[0].start)].endswith(b"(")
    if not breaks_at_once and max(map(_width, aligned)) <= _COLUMNS:
        return aligned
    return [opening, *_filled(indent + _CONTINUATION, indent + _CONTINUATION, pieces)]


def _long_rows(text: Text, neighbours: list[Row], width: int) -> tuple[list[Row], list[Row]]:
    """The nearest rows that are wrapped, and those that run past the limit."""
    wraps_at_all = any(text.line_end(row.start) < row.end for row in neighbours[:_NEARBY])
    # Where lines are wrapped, one that is a little too long does not excuse one that is far too long.
    least = max(width - _A_LITTLE, _COLUMNS) if wraps_at_all else _COLUMNS
    wrapped, unwrapped = [], []
    for row in neighbours:
        if text.line_end(row.start) < row.end:
            wrapped.append(row)
        elif text.starts_line(row.start) and _width(text.data[text.line_start(row.start) : row.end]) >= least:
            unwrapped.append(row)
        if len(wrapped) + len(unwrapped) == _LONG_ROWS_ASKED:
            break
    return wrapped, unwrapped


def _filled(first: bytes, continuation: bytes, pieces: list[bytes]) -> list[bytes]:
    lines = [first + pieces[0]]
    for piece in pieces[1:]:
        if _width(lines[-1]) + 1 + len(piece) <= _COLUMNS:
            lines[-1] += b" " + piece
        else:
            lines.append(continuation + piece)
    return lines


def _width(line: bytes) -> int:
    return len(line.expandtabs(4))
