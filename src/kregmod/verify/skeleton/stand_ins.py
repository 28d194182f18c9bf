"""What a skeleton has in place of a file's headers, and of entries that are plain functions of the file."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kregmod.cpp.conditions import covers
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import WORD
from kregmod.kernels.model import Entry
from kregmod.kernels.names.lookup import Lookup
from kregmod.kernels.source import Source, kernels_in
from kregmod.verify.skeleton.pieces import Pieces, within
from kregmod.verify.text.items import MACRO_NAME, Item
from kregmod.verify.text.probes import class_name
from kregmod.verify.text.versions import Version

_TEMPLATE = b"""constexpr int kregmod_home = %d;
template <class T> constexpr kregmod::Identity %b() { return {kregmod_home, kregmod::Spelling<T>()}; }"""
_ENTRY = re.compile(rb"&? \s* (?: \w* \s* :: \s* )* (?P<name> [A-Za-z_]\w* )", re.VERBOSE)  # &ns::MakeSpecial
# `static ns :: Info MakeSpecial ( void ) noexcept {`, as tokens with spaces between them
_FUNCTION = re.compile(rb"(?: (?: \w+ | :: ) \ )+ \(\ (?: void\ )? \)\ (?: noexcept\ )? [{;]", re.VERBOSE)
_STAND_IN = b"""#ifndef KREGMOD_FUNCTION_%(name)b
#define KREGMOD_FUNCTION_%(name)b
struct kregmod_plain_%(name)b;
constexpr kregmod::Identity %(name)b() { return {-1, kregmod::Spelling<kregmod_plain_%(name)b>()}; }
#endif"""


def support_homes(source: Source, name: bytes) -> list[Namespace]:
    """Where the entry template or the table type is declared. ONNX Runtime has a template in each provider."""
    homes = set()
    for file in (*source.headers, source):
        for support in file.support_names:
            # A specialization shows where the template is, even if a header that the build generates declares it.
            if support.name == name:
                homes.add(support.namespace)
    return sorted(homes or {()})


def prelude(version: Version, home_numbers: dict[Namespace, int]) -> Iterator[bytes]:
    """`home_numbers` is shared by both versions, and tells the templates of different namespaces apart."""
    source = version.source
    for namespace in sorted(version.lookup.namespaces):
        if all(namespace):
            yield within(namespace, b"")
    for namespace in support_homes(source, source.table_type):
        yield within(namespace, b"using %b = kregmod::Entry;" % source.table_type)
    for namespace in support_homes(source, source.template):
        number = home_numbers.setdefault(namespace, len(home_numbers))
        yield within(namespace, _TEMPLATE % (number, source.template))
    yield from _macros(source)
    for header in source.headers:
        yield from _declarations(header)


def _macros(source: Source) -> Iterator[bytes]:
    defined = set()
    for header in source.headers:
        for macro in header.macros.exported:
            if macro.name in source.macros.naming or source.macros.is_class_name(macro.name):
                defined.add(macro.name)
                yield macro.directive
    # A class-name macro whose header is not in the tree pastes its arguments in order.
    for file in (*source.headers, source):
        for kernel in kernels_in(file):
            if kernel.macro not in defined:
                defined.add(kernel.macro)
                names = [b"p%d" % index for index in range(kernel.arguments.count(b",") + 1)]
                family = kernel.macro if b":" in kernel.key else b"kernel"
                yield b"#define %b(%b) %b" % (kernel.macro, b",".join(names), b"##_##".join([family, *names]))


def _declarations(header: Source) -> Iterator[bytes]:
    kernels = {kernel.key: kernel for kernel in kernels_in(header)}
    for key, places in Lookup(header).declared.items():
        for place in places:
            yield within(place.namespace, b"%b %b;" % (place.keyword or b"class", class_name(kernels[key])))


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
