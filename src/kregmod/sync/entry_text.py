"""The text of a new entry."""

from __future__ import annotations

from kregmod.kernels.model import Entry
from kregmod.sync.spelling import Call, Speller
from kregmod.sync.spots import Spot
from kregmod.sync.steps import Addition


def may_declare(addition: Addition) -> bool:
    """`class X` in an entry declares X in the table's own scope."""
    table = addition.place.table
    return table.function is None and table.namespace == addition.definition.namespace


def model_entry(addition: Addition, spot: Spot | None) -> Entry | None:
    """The entry whose spelling the new one takes: the nearest of its domain."""
    registrations = addition.place.registrations
    if spot is None or not registrations:
        return None
    alike = []
    for item in registrations:
        if item.signature[:2] == addition.kernel.signature[:2]:
            alike.append(item)
    nearest = min(alike or registrations, key=lambda item: abs(item.entry.start - spot.row.start))
    return nearest.entry


def entry_text(addition: Addition, model: Entry | None) -> Call:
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
