"""Spells an entry or a declaration as its neighbours are spelled: with their macros and keyword."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.cpp.macros import Macro
from kregmod.cpp.spans import Span
from kregmod.cpp.text import WORD, Text
from kregmod.engine.rows import RowText
from kregmod.kernels.model import Entry, Kernel
from kregmod.kernels.source import Source
from kregmod.sync.steps import Addition
from kregmod.sync.writing.listing import Anchor, Listing, Row, nearest


class Speller:
    def __init__(self, source: Source) -> None:
        self._source = source

    def read_back(self, call: RowText, offset: int) -> Entry | None:
        """The one entry that this text would be at `offset`."""
        text = call.on_one_line()
        entries = list(self._source.entry_reader.read(text, Span(0, len(text)), offset))
        return entries[0] if len(entries) == 1 else None

    def wrapper_call(self, kernel: Kernel, offset: int, preferred: bytes) -> RowText | None:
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

    def class_name(self, kernel: Kernel, offset: int, alias: bytes) -> RowText:
        """Through an alias macro, if the neighbour has one, and one fits."""
        in_full = RowText(kernel.macro, kernel.arguments.split(b","))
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

    def _named(self, call: RowText, offset: int) -> Kernel | None:
        named = self._source.macros.kernel(call.head, b",".join(call.arguments), offset)
        return named[1] if named else None

    def _macros(self, offset: int, preferred: bytes) -> Iterator[Macro]:
        """The macros with parameters that lead to a class name, and hold at `offset`."""
        macros = self._source.macros
        for name in [preferred, *sorted(macros.naming - {preferred})]:
            macro = macros.definition(name, offset)
            if macro and macro.parameters and b"..." not in macro.parameters and not macros.is_class_name(name):
                yield macro


def _with_own_parameters(macro: Macro) -> RowText:
    return RowText(macro.name, list(macro.parameters or ()))


def _fitted(macro: Macro, pattern: Kernel, kernel: Kernel) -> RowText | None:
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
    return RowText(macro.name, arguments)


def macro_of_declaration(text: Text, row: Row) -> tuple[bytes, bytes]:
    """Its keyword, and its alias macro if it has one."""
    keyword, name = WORD.findall(text.code, row.start, row.end)[:2]
    return keyword, b"" if name == row.kernel.macro else name


def may_declare(addition: Addition) -> bool:
    """`class X` in an entry declares X in the table's own scope."""
    table = addition.place.table
    return table.function is None and table.namespace == addition.definition.namespace


def model_entry(listing: Listing, addition: Addition, anchor: Anchor | None) -> Entry | None:
    """The entry whose spelling the new one takes: the nearest of its domain."""
    if anchor is None or not listing.rows:
        return None
    return nearest(listing.of_domain(addition.kernel.signature), anchor.row.start)[0].entry


def entry_text(addition: Addition, model: Entry | None) -> RowText:
    """Without its comma."""
    source = addition.place.source
    speller = Speller(source)
    offset = model.start if model else addition.place.table.initializer.start
    if model and model.wrapper:
        wrapped = speller.wrapper_call(addition.kernel, offset, model.wrapper)
        if wrapped:
            return wrapped
    name = speller.class_name(addition.kernel, offset, model.alias if model else b"")
    opening = model.spelling if model and model.spelling else source.template + b"<"
    plain = name.between(opening, b">")
    entry = speller.read_back(plain, offset)
    keyword = _keyword(addition, model)
    if not keyword or entry is None or entry.keyword or entry.is_qualified:
        return plain
    return name.between(b"%b%b " % (opening, keyword), b">")


def _keyword(addition: Addition, model: Entry | None) -> bytes:
    """Empty where the table's entries rely on forward declarations."""
    place = addition.place
    if not may_declare(addition):
        return b""
    if model and model.keyword:
        return model.keyword
    for item in place.registrations:
        if item.entry.keyword:
            return item.entry.keyword
    return b"" if place.registrations or place.source.declarations else b"class"
