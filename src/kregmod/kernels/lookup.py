"""C++ name look-up, as far as it decides which class an entry names."""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.outline import Namespace
from kregmod.cpp.preprocessor import Guards, covers
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, squeeze
from kregmod.kernels.model import Entry, Reference, Table
from kregmod.kernels.source import Source

Homes = frozenset[Namespace]  # where a name may be found; more than one if the configuration decides
Levels = tuple[Homes, ...]  # the namespaces that a look-up searches, in its order

LOCAL: Namespace = (b"<function>",)
_MACRO_CALL = re.compile(rb"[A-Z](?<!\w.)[A-Z0-9_]{2,}+\s*\(([^()]*)")


class Declared(NamedTuple):
    offset: int  # -1 in a header
    namespace: Namespace
    guards: Guards
    keyword: bytes  # empty for an alias


class Lookup:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._levels: dict[tuple[Namespace, int, tuple[bytes, ...]], Levels] = {}
        self._usings = [using for using in source.outline.usings if not source.outline.body_at(using.start)]
        self.declared: dict[bytes, list[Declared]] = defaultdict(list)
        for file in (*source.headers, source):
            own = file is source
            for start, _, guards, namespace, kernel, keyword, _ in file.declarations:
                self.declared[kernel.key].append(Declared(start if own else -1, namespace, guards, keyword))
            for item in file.references:
                if item.kernel and item.role != "use" and not item.local:
                    place = Declared(item.start if own else -1, item.namespace, item.guards, item.keyword)
                    self.declared[item.kernel.key].append(place)
        for table in (table for header in source.headers for table in header.tables if not table.function):
            for entry in table.entries:
                if entry.kernel and entry.keyword:
                    self.declared[entry.kernel.key].append(Declared(-1, table.namespace, entry.guards, entry.keyword))
        for key, places in self.declared.items():
            if len(places) > 1:  # of equal declarations, the first says it all
                self.declared[key] = list({place[1:]: place for place in sorted(places, reverse=True)}.values())
        # In file order, because an inlined entry declares its class for those after it.
        self.homes: dict[Table, list[Homes]] = {table: self._resolve_table(table) for table in source.tables}

    @cached_property
    def namespaces(self) -> set[Namespace]:
        blocks = [block for file in (*self._source.headers, self._source) for block in file.outline.blocks]
        return {block.path[: length + 1] for block in blocks for length in range(len(block.path))}

    def context(self, table: Table) -> Namespace:
        """The namespace in which the table's names are looked up; for `ns::Register()` that is `ns`."""
        return self.function_context(table.function, table.namespace)

    def function_context(self, function: Function | None, written_in: Namespace) -> Namespace:
        if function and not function.in_class:
            for length in range(len(function.qualifier), 0, -1):
                found = self._namespace_named(function.qualifier[:length], written_in)
                if found in self.namespaces and found[: len(written_in)] == written_in:
                    return found
        return written_in

    def knows_namespace(self, name: bytes, inside: Namespace) -> bool:
        return self._namespace_named(tuple(squeeze(name).split(b"::")), inside) in self.namespaces

    def _namespace_named(self, written: tuple[bytes, ...], inside: Namespace) -> Namespace:
        if not written[0]:
            return written[1:]
        outers = (inside[:length] for length in range(len(inside), -1, -1))
        return next((outer for outer in outers if (*outer, written[0]) in self.namespaces), ()) + written

    def levels_of(self, table: Table) -> Levels:
        return self.levels(self.context(table), table.start, table.usings)

    def levels(self, namespace: Namespace, offset: int, usings: tuple[bytes, ...] = ()) -> Levels:
        key = (namespace, bisect_left(self._usings, (offset,)), usings)
        if key not in self._levels:
            self._levels[key] = self._compute_levels(*key)
        return self._levels[key]

    def _compute_levels(self, namespace: Namespace, using_count: int, local: tuple[bytes, ...]) -> Levels:
        nominated = defaultdict(list, {outer: list(inner) for outer, inner in self._transparent.items()})
        written = [
            (self._source.outline.namespace_at(using.start), using.target) for using in self._usings[:using_count]
        ]
        for inside, name in (*written, *((namespace, name) for name in local)):
            nominated[inside].append(self._namespace_named(tuple(squeeze(name).split(b"::")), inside))
        levels = [{namespace[:length]} for length in range(len(namespace) + 1)]
        for length in range(len(namespace) + 1):
            pending, seen = list(nominated[namespace[:length]]), set()
            while pending:
                if (target := pending.pop()) not in seen:
                    seen.add(target)
                    pending += nominated[target]
                    # Its names count as members of the nearest namespace around both it and the directive.
                    levels[shared_length(namespace[:length], target)].add(target)
        return tuple(frozenset(level) for level in reversed(levels))

    @cached_property
    def _transparent(self) -> dict[Namespace, set[Namespace]]:
        """Anonymous and inline namespaces, by their parents."""
        found = defaultdict(set)
        for file in (*self._source.headers, self._source):
            for block in file.outline.blocks:
                if block.inline or block.path[-1:] == (b"",):
                    found[block.path[:-1]].add(block.path)
        return found

    def find(self, key: bytes, levels: Levels, offset: int, guards: Guards) -> tuple[Homes, bool]:
        """Where a class may be found, and whether it is found in every configuration."""
        places = self.declared.get(key)
        if not places:
            return frozenset(), False
        homes: set[Namespace] = set()
        for level in levels:
            certain = False
            for place in places:
                if place.offset < offset and place.namespace in level:
                    homes.add(place.namespace)
                    certain = certain or not place.guards or covers(place.guards, guards)
            if certain:
                return frozenset(homes), True
        return frozenset(homes), False

    def _resolve_table(self, table: Table) -> list[Homes]:
        levels = self.levels_of(table)
        here = LOCAL if table.function else table.namespace
        context = self.context(table)
        own, nearest, declared = frozenset({here}), frozenset({context}), self.declared
        found = []
        for entry in table.entries:
            # Two shortcuts for nearly all entries: declared once, in the table's namespace; or inlined and new.
            places = declared.get(entry.kernel.key) if entry.kernel and not entry.spelling else []
            if places is None and entry.kernel and entry.keyword:
                declared[entry.kernel.key] = [Declared(entry.start, here, entry.guards, entry.keyword)]
                found.append(own)
            elif places and len(places) == 1 and places[0].namespace == context and not entry.keyword:
                found.append(nearest if places[0].offset < entry.start else frozenset())
            else:
                found.append(self._resolve(entry, levels, here))
        return found

    def _resolve(self, entry: Entry, levels: Levels, here: Namespace) -> Homes:
        if entry.kernel is None:
            return frozenset()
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
            return frozenset()
        levels = self.levels(reference.namespace, reference.start)
        return self.find(reference.kernel.key, levels, reference.start, reference.guards)[0]

    def support_homes(self, name: bytes, levels: Levels) -> Homes:
        """Where the entry template or the table type is found. ONNX Runtime has a template in each provider."""
        declared = self._support.get(name, set())
        return next((level & declared for level in levels if level & declared), frozenset())

    @cached_property
    def _support(self) -> dict[bytes, set[Namespace]]:
        found = defaultdict(set)
        for file in (*self._source.headers, self._source):
            for item in file.support_names:
                found[item.name].add(item.namespace)
        return found

    @cached_property
    def macro_arguments(self) -> dict[Namespace, set[bytes]]:
        """The arguments of unknown macros at namespace scope, which may define a kernel for one of them."""
        source, found, position = self._source, defaultdict(set), 0
        for body in (*source.outline.bodies, (len(source.rest), 0)):
            for call in _MACRO_CALL.finditer(source.rest, position, body[0]):
                name = WORD.findall(call[0])[0]
                if name not in source.macros.naming and not source.macros.is_class_name(name):
                    found[source.outline.namespace_at(call.start())].update(WORD.findall(call[1]))
            position = body[1]
        return dict(found)


def shared_length(first: Namespace, second: Namespace) -> int:
    """How many outer namespaces two paths have in common."""
    differing = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))
