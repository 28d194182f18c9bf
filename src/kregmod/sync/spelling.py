"""Spells an entry or a declaration as its neighbours are spelled: with their macros and keyword."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kregmod.cpp.macros import Macro
from kregmod.cpp.text import WORD, Span, Text
from kregmod.kernels.model import Entry, Kernel
from kregmod.kernels.source import Source
from kregmod.sync.spots import Row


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
            if pattern is None or pattern.kernel is None:
                continue
            call = _fitted(macro, pattern.kernel, kernel)
            if call is None:
                continue
            entry = self.read_back(call, offset)
            if entry and entry.kernel and entry.kernel.key == kernel.key:
                return call
        return None

    def class_name(self, kernel: Kernel, offset: int, alias: bytes) -> Call:
        """Through an alias macro, if the neighbour has one, and one fits."""
        in_full = Call(kernel.macro, kernel.arguments.split(b","))
        if not alias:
            return in_full
        for macro in self._macros(offset, alias):
            pattern = self._named(_with_own_parameters(macro), offset)
            if pattern is None:
                continue
            call = _fitted(macro, pattern, kernel)
            if call is None:
                continue
            named = self._named(call, offset)
            if named and named.key == kernel.key:
                return call
        return in_full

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
    arguments = []
    for parameter in macro.parameters or ():
        if parameter not in given:
            return None
        arguments.append(given[parameter])
    return Call(macro.name, arguments)


def macro_of_declaration(text: Text, row: Row) -> tuple[bytes, bytes]:
    """Its keyword, and its alias macro if it has one."""
    keyword, name = WORD.findall(text.code, row.start, row.end)[:2]
    return keyword, b"" if name == row.kernel.macro else name
