"""C++ name look-up, as far as it decides which class an entry names."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.outline import Namespace
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD
from kregmod.kernels.model import Entry, Reference, Table
from kregmod.kernels.names.namespaces import Homes, Levels, Namespaces, Nomination
from kregmod.kernels.source import Source

_IN_A_HEADER = -1
LOCAL: Namespace = (b"<function>",)
_NOWHERE: Homes = frozenset()
# `REGISTER(Abs, float`
_MACRO_CALL = re.compile(
    rb"""
    (?P<name> [A-Z] (?<!\w.) [A-Z0-9_]{2,}+ )   # the look-behind comes second, which makes the search quick
    \s* \( (?P<arguments> [^()]* )
    """,
    re.VERBOSE,
)


class Declared(NamedTuple):
    offset: int  # -1 in a header
    namespace: Namespace
    guards: Guards
    keyword: bytes  # empty for an alias


Places = defaultdict[bytes, list[Declared]]  # by the key of the kernel


def declared_classes(source: Source) -> Places:
    """Leaves out the file's own inlined entries, because only a look-up can tell whether they declare."""
    declared: Places = defaultdict(list)
    for header in source.headers:
        _add_declarations(declared, header, in_header=True)
    _add_declarations(declared, source, in_header=False)
    for header in source.headers:
        _add_inlined_entries(declared, header)
    for key, places in declared.items():
        if len(places) > 1:
            declared[key] = _without_repeats(places)
    return declared


def _add_declarations(declared: Places, file: Source, *, in_header: bool) -> None:
    for declaration in file.declarations:
        offset = _IN_A_HEADER if in_header else declaration.start
        place = Declared(offset, declaration.namespace, declaration.guards, declaration.keyword)
        declared[declaration.kernel.key].append(place)
    for reference in file.references:
        if reference.kernel and reference.role != "use" and not reference.local:
            offset = _IN_A_HEADER if in_header else reference.start
            place = Declared(offset, reference.namespace, reference.guards, reference.keyword)
            declared[reference.kernel.key].append(place)


def _add_inlined_entries(declared: Places, header: Source) -> None:
    for table in header.tables:
        if table.function:
            continue
        for entry in table.entries:
            if entry.kernel and entry.keyword:
                place = Declared(_IN_A_HEADER, table.namespace, entry.guards, entry.keyword)
                declared[entry.kernel.key].append(place)


def _without_repeats(places: list[Declared]) -> list[Declared]:
    """Of equal declarations, the first says it all."""
    earliest = {}
    for place in sorted(places, reverse=True):
        earliest[place.namespace, place.guards, place.keyword] = place
    return list(earliest.values())


class Lookup:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._files = (*source.headers, source)
        self._levels: dict[tuple[Namespace, int, tuple[bytes, ...]], Levels] = {}
        self._usings = [using for using in source.outline.usings if not source.outline.body_at(using.start)]
        blocks = []
        for file in self._files:
            blocks += file.outline.blocks
        self._namespaces = Namespaces(blocks)
        self.declared: dict[bytes, list[Declared]] = declared_classes(source)
        self.homes: dict[Table, list[Homes]] = {}
        for table in source.tables:  # in file order, because an inlined entry declares its class for those after it
            self.homes[table] = self._resolve_table(table)

    @property
    def namespaces(self) -> set[Namespace]:
        return self._namespaces.known

    def context(self, table: Table) -> Namespace:
        """The namespace in which the table's names are looked up; for `ns::Register()` that is `ns`."""
        return self.function_context(table.function, table.namespace)

    def function_context(self, function: Function | None, written_in: Namespace) -> Namespace:
        if function and not function.in_class:
            for length in range(len(function.qualifier), 0, -1):
                found = self._namespaces.named(function.qualifier[:length], written_in)
                if found in self.namespaces and found[: len(written_in)] == written_in:
                    return found
        return written_in

    def knows_namespace(self, name: bytes, inside: Namespace) -> bool:
        return self._namespaces.spelled(name, inside) in self.namespaces

    def levels_of(self, table: Table) -> Levels:
        return self.levels(self.context(table), table.start, table.usings)

    def levels(self, namespace: Namespace, offset: int, usings: tuple[bytes, ...] = ()) -> Levels:
        using_count = bisect_left(self._usings, (offset,))
        key = (namespace, using_count, usings)
        if key not in self._levels:
            nominations = []
            for using in self._usings[:using_count]:
                nominations.append(Nomination(self._source.namespace_at(using.start), using.target))
            for target in usings:
                nominations.append(Nomination(namespace, target))
            self._levels[key] = self._namespaces.levels(namespace, nominations)
        return self._levels[key]

    def find(self, key: bytes, levels: Levels, offset: int, guards: Guards) -> tuple[Homes, bool]:
        """Where a class may be found, and whether it is found in every configuration."""
        places = self.declared.get(key)
        if not places:
            return _NOWHERE, False
        homes: set[Namespace] = set()
        for level in levels:
            certain = False
            for place in places:
                if place.offset < offset and place.namespace in level:
                    homes.add(place.namespace)
                    certain = certain or covers(place.guards, guards)
            if certain:
                return frozenset(homes), True
        return frozenset(homes), False

    def is_declared(self, table: Table, entry: Entry) -> bool:
        """Whether the entry's class is declared above it, in every configuration that has the entry."""
        assert entry.kernel
        return self.find(entry.kernel.key, self.levels_of(table), entry.start, entry.guards)[1]

    def undeclared(self) -> Iterator[Entry]:
        """The entries that do not compile or link in some configuration, for want of a declaration."""
        for table, all_homes in self.homes.items():
            for entry, homes in zip(table.entries, all_homes, strict=True):
                if entry.kernel is None or entry.is_qualified:
                    continue
                if LOCAL in homes if entry.keyword else not self.is_declared(table, entry):
                    yield entry

    def _resolve_table(self, table: Table) -> list[Homes]:
        levels = self.levels_of(table)
        here = LOCAL if table.function else table.namespace
        context = self.context(table)
        only_here = frozenset({here})
        only_context = frozenset({context})
        found = []
        for entry in table.entries:
            if entry.kernel is None or entry.spelling:
                found.append(self._resolve(entry, levels, here))
                continue
            # Two shortcuts for nearly all entries: inlined and new; or declared once, in the table's namespace.
            places = self.declared.get(entry.kernel.key)
            if places is None and entry.keyword:
                self.declared[entry.kernel.key] = [Declared(entry.start, here, entry.guards, entry.keyword)]
                found.append(only_here)
            elif places and len(places) == 1 and places[0].namespace == context and not entry.keyword:
                found.append(only_context if places[0].offset < entry.start else _NOWHERE)
            else:
                found.append(self._resolve(entry, levels, here))
        return found

    def _resolve(self, entry: Entry, levels: Levels, here: Namespace) -> Homes:
        if entry.kernel is None:
            return _NOWHERE
        key = entry.kernel.key
        if entry.is_qualified:  # any class of that name
            return frozenset(place.namespace for place in self.declared.get(key, ()))
        homes, certain = self.find(key, levels, entry.start, entry.guards)
        if entry.keyword and not certain and not (homes and here == LOCAL):
            self.declared[key].append(Declared(entry.start, here, entry.guards, entry.keyword))
            return homes | {here}
        return homes

    def homes_of(self, reference: Reference) -> Homes:
        if reference.kernel is None:
            return _NOWHERE
        levels = self.levels(reference.namespace, reference.start)
        homes, _ = self.find(reference.kernel.key, levels, reference.start, reference.guards)
        return homes

    def support_homes(self, name: bytes, levels: Levels) -> Homes:
        """Where the entry template or the table type is found. ONNX Runtime has a template in each provider."""
        declared = self._support.get(name, set())
        for level in levels:
            homes = level & declared
            if homes:
                return homes
        return _NOWHERE

    @cached_property
    def _support(self) -> dict[bytes, set[Namespace]]:
        found = defaultdict(set)
        for file in self._files:
            for item in file.support_names:
                found[item.name].add(item.namespace)
        return found

    @cached_property
    def macro_arguments(self) -> dict[Namespace, set[bytes]]:
        """The arguments of unknown macros at namespace scope, which may define a kernel for one of them."""
        source = self._source
        found = defaultdict(set)
        for stretch in source.outline.between_bodies():
            for call in _MACRO_CALL.finditer(source.rest, stretch.start, stretch.end):
                name = call["name"]
                if name not in source.macros.naming and not source.macros.is_class_name(name):
                    found[source.namespace_at(call.start())].update(WORD.findall(call["arguments"]))
        return dict(found)
