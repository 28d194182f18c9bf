"""Entries that are plain functions of the file, such as `MakeSpecial`, and their stand-ins in a skeleton."""

from __future__ import annotations

import re

from kregmod.cpp.preprocessor import covers
from kregmod.cpp.text import WORD
from kregmod.kernels.model import Entry
from kregmod.verify.items import MACRO_NAME, Item
from kregmod.verify.pieces import Pieces
from kregmod.verify.versions import Version

_ENTRY = re.compile(rb"&? \s* (?: \w* \s* :: \s* )* (?P<name> [A-Za-z_]\w* )", re.VERBOSE)  # &ns::MakeSpecial
# `static ns :: Info MakeSpecial ( void ) noexcept {`, as tokens with spaces between them
_FUNCTION = re.compile(rb"(?: (?: \w+ | :: ) \ )+ \(\ (?: void\ )? \)\ (?: noexcept\ )? [{;]", re.VERBOSE)
_STAND_IN = b"""#ifndef KREGMOD_FUNCTION_%(name)b
#define KREGMOD_FUNCTION_%(name)b
struct kregmod_plain_%(name)b;
constexpr kregmod::Identity %(name)b() { return {-1, kregmod::Spelling<kregmod_plain_%(name)b>()}; }
#endif"""


def function_named(entry: Entry) -> bytes:
    """Empty unless the entry is a name."""
    match = _ENTRY.fullmatch(entry.spelling) if entry.kind == "other" else None
    return match["name"] if match else b""


def declarations_of(version: Version, entry: Entry) -> list[Item]:
    """Those of the function that an entry names. Empty if anything else that a look-up could find has its name."""
    name = function_named(entry)
    if not name or version.headers_naming(name):
        return []
    source = version.source
    for directive in source.text.directives:
        if name in WORD.findall(directive.body):
            return []
    found = []
    for item in version.items:
        if item.name == name and _is_plain_function(version, item):
            found.append(item)
    homes = set()
    for item in found:
        homes.add(source.namespace_at(item.span.start))
        if not covers(source.guards_at(item.span.start), entry.guards):
            return []
    return found if len(homes) == 1 and _mentions_outside_tables(version, name) == len(found) else []


def _is_plain_function(version: Version, item: Item) -> bool:
    """A macro in its head may import it from a DLL, and then its address is no constant."""
    for word in item.outside:
        if word in version.macros or MACRO_NAME.fullmatch(word):
            return False
    return _FUNCTION.fullmatch(b" ".join(item.outside)) is not None


def _mentions_outside_tables(version: Version, name: bytes) -> int:
    offsets = set(version.source.mentions(name))
    for table in version.source.tables:
        offsets.difference_update(version.source.mentions(name, table.initializer))
    return len(offsets)


def add_functions(pieces: Pieces, version: Version) -> None:
    """Defines each where it is first declared, so that the compiler does the look-up."""
    declarations: set[Item] = set()
    for table in version.source.tables:
        for entry in table.entries:
            declarations.update(declarations_of(version, entry))
    for item in declarations:
        pieces.add(item.span.start, _STAND_IN % {b"name": item.name})
