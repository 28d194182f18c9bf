"""Spells a new entry or declaration as its neighbour is spelled."""

from collections.abc import Callable

from kregmod.cpp.text import WORD, Span
from kregmod.engine.rows import RowText
from kregmod.kernels.model import Declaration, Entry, Kernel
from kregmod.kernels.source import Source
from kregmod.sync.steps import Addition


def read_back(source: Source, row: RowText, offset: int) -> Entry | None:
    """The one entry that this text would be at `offset`."""
    text = row.on_one_line()
    entries = list(source.entry_reader.read(text, Span(0, len(text)), offset))
    return entries[0] if len(entries) == 1 else None


def spelled_entry(addition: Addition, model: Entry | None) -> RowText:
    """Without its comma."""
    source = addition.place.source
    offset = model.start if model else addition.place.table.initializer.start

    def registered(call: RowText) -> Kernel | None:
        entry = read_back(source, call, offset)
        return entry.kernel if entry else None

    if model and model.wrapper and (call := _macro_call(addition, offset, model.wrapper, registered)):
        return call
    name = _class_name(addition, offset, model.alias if model else b"")
    opening = model.spelling if model and model.spelling else source.template + b"<"
    entry = read_back(source, name.between(opening, b">"), offset)
    if entry and not entry.keyword and not entry.is_qualified and (keyword := _keyword(addition, model)):
        opening += keyword + b" "
    return name.between(opening, b">")


def _keyword(addition: Addition, model: Entry | None) -> bytes:
    """Empty where the table's entries rely on forward declarations."""
    place = addition.place
    if not addition.may_declare:
        return b""
    if not place.registrations:
        return b"" if place.source.declarations else b"class"
    return next((entry.keyword for entry in (model, *place.table.entries) if entry and entry.keyword), b"")


def spelled_declaration(addition: Addition, model: Declaration | None) -> RowText:
    if model is None:
        return _class_name(addition, addition.place.table.start, b"").between(b"class ", b";")
    keyword, macro = WORD.findall(addition.place.source.text.code, model.start, model.end)[:2]
    alias = b"" if macro == model.kernel.macro else macro
    return _class_name(addition, model.start, alias).between(keyword + b" ", b";")


def _class_name(addition: Addition, offset: int, alias: bytes) -> RowText:
    """Through an alias macro, if the neighbour has one, and one fits."""

    def named(call: RowText) -> Kernel | None:
        found = addition.place.source.macros.kernel(call.head, b",".join(call.arguments), offset)
        return found[1] if found else None

    call = _macro_call(addition, offset, alias, named) if alias else None
    return call or RowText(addition.kernel.macro, addition.kernel.arguments.split(b","))


def _macro_call(
    addition: Addition, offset: int, preferred: bytes, read: Callable[[RowText], Kernel | None]
) -> RowText | None:
    """A call that `read` takes for the kernel. What a macro makes of its own parameters shows which is which."""
    macros, kernel = addition.place.source.macros, addition.kernel
    for name in [preferred, *sorted(macros.naming - {preferred})]:
        macro = macros.definition(name, offset)
        if not macro or not macro.parameters or macro.is_variadic or macros.is_class_name(name):
            continue
        pattern = read(RowText(name, list(macro.parameters)))
        if pattern is None or pattern.macro != kernel.macro:
            continue
        given = dict(zip(pattern.arguments.split(b","), kernel.arguments.split(b","), strict=False))
        if given.keys() >= set(macro.parameters):
            call = RowText(name, [given[parameter] for parameter in macro.parameters])
            if (found := read(call)) and found.key == kernel.key:
                return call
    return None
