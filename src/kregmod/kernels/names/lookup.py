"""C++ name look-up, as far as it decides which class an entry names."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.outline import Block, Namespace
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, show, squeeze, starting_in
from kregmod.kernels.model import Declaration, Entry, Obstacle, Reference, Table
from kregmod.kernels.source import Source
from kregmod.workspace.closure import closure
from kregmod.workspace.grouping import by_key, shared_length
from kregmod.workspace.memo import remembered

Homes = frozenset[Namespace]  # where a name may be found; more than one if the configuration decides
Levels = tuple[Homes, ...]  # the namespaces that a look-up searches, in its order
_IN_A_HEADER = -1
LOCAL: Namespace = (b"<function>",)
_NOWHERE: Homes = frozenset()
_PARAMETERS = re.compile(rb"\s*\(")


class Namespaces:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self.known = {block.path[: length + 1] for block in blocks for length in range(len(block.path))}
        # The names of an anonymous or inline namespace are its parent's too.
        self._transparent = [
            (block.path[:-1], block.path) for block in blocks if block.inline or block.path[-1:] == (b"",)
        ]

    def named(self, written: tuple[bytes, ...], inside: Namespace) -> Namespace:
        """The namespace that a qualified name means. One that starts with `::` has an empty first part."""
        if not written[0]:
            return written[1:]
        while inside and (*inside, written[0]) not in self.known:
            inside = inside[:-1]
        return inside + written

    def spelled(self, name: bytes, inside: Namespace) -> Namespace:
        return self.named(tuple(squeeze(name).split(b"::")), inside)

    def levels(self, namespace: Namespace, usings: Iterable[tuple[Namespace, bytes]]) -> Levels:
        """`usings` has the namespace that each `using namespace` stands in, and its target."""
        nominated = by_key([*self._transparent, *((inside, self.spelled(target, inside)) for inside, target in usings)])
        levels: list[set[Namespace]] = []  # outermost first
        for length in range(len(namespace) + 1):
            outer = namespace[:length]
            levels.append({outer})
            for reached in closure(nominated[outer], nominated.__getitem__):
                # Its names count as members of the nearest namespace around both it and the directive.
                levels[shared_length(outer, reached)].add(reached)
        return tuple(map(frozenset, reversed(levels)))


class Declared(NamedTuple):
    offset: int  # -1 in a header
    namespace: Namespace
    guards: Guards
    keyword: bytes  # empty for an alias


def declared_classes(source: Source) -> dict[bytes, list[Declared]]:
    """By the key of the kernel. The file's own inlined entries are left out: a look-up must tell if they declare."""
    declared: dict[bytes, list[Declared]] = defaultdict(list)
    for file in (*source.headers, source):
        references = [item for item in file.references if item.role != "use" and not item.local]
        items: list[Declaration | Reference] = [*file.declarations, *references]
        for item in items:
            if item.kernel:
                offset = item.start if file is source else _IN_A_HEADER
                declared[item.kernel.key].append(Declared(offset, item.namespace, item.guards, item.keyword))
    for table in (table for header in source.headers for table in header.tables if not table.function):
        for entry in table.entries:
            if entry.kernel and entry.keyword:
                declared[entry.kernel.key].append(Declared(_IN_A_HEADER, table.namespace, entry.guards, entry.keyword))
    for key, places in declared.items():
        if len(places) > 1:  # of equal declarations, the first says it all
            declared[key] = list({place[1:]: place for place in sorted(places, reverse=True)}.values())
    return declared


class Lookup:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._files = (*source.headers, source)
        self._usings = [using for using in source.outline.usings if not source.outline.body_at(using.start)]
        self._namespaces = Namespaces([block for file in self._files for block in file.outline.blocks])
        self.namespaces = self._namespaces.known
        self.declared = declared_classes(source)
        self.homes: dict[Table, list[Homes]] = {}
        for table in source.tables:  # in file order, because an inlined entry declares its class for those after it
            self.homes[table] = self._resolve_table(table)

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
        return self._levels(namespace, bisect_left(self._usings, (offset,)), usings)

    @remembered
    def _levels(self, namespace: Namespace, usings_above: int, local_usings: tuple[bytes, ...]) -> Levels:
        outer = [(self._source.namespace_at(item.start), item.target) for item in self._usings[:usings_above]]
        return self._namespaces.levels(namespace, [*outer, *((namespace, item) for item in local_usings)])

    def find(self, key: bytes, levels: Levels, offset: int, guards: Guards) -> tuple[Homes, bool]:
        """Where a class may be found, and whether it is found in every configuration."""
        above = [place for place in self.declared.get(key, ()) if place.offset < offset]
        homes = _NOWHERE
        for level in levels if above else ():
            places = [place for place in above if place.namespace in level]
            homes |= {place.namespace for place in places}
            if any(covers(place.guards, guards) for place in places):
                return homes, True
        return homes, False

    def classes_of(self, table: Table) -> tuple[bytes, ...]:
        """The classes that the table's function is a member of, outermost first."""
        return table.function.qualifier[len(self.context(table)) - len(table.namespace) :] if table.function else ()

    def is_declared(self, table: Table, entry: Entry) -> bool:
        """Whether the entry's class is declared above it, in every configuration that has the entry."""
        assert entry.kernel
        return self.find(entry.kernel.key, self.levels_of(table), entry.start, entry.guards)[1]

    def undeclared(self) -> Iterator[Entry]:
        """The entries that do not compile or link in some configuration, for want of a declaration."""
        for table in self.homes:
            for entry, homes in self.entries(table):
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
        return self.find_reference(reference)[0]

    def find_reference(self, reference: Reference) -> tuple[Homes, bool]:
        start, _, guards, namespace, kernel = reference[:5]
        return self.find(kernel.key, self.levels(namespace, start), start, guards) if kernel else (_NOWHERE, False)

    def support_homes(self, name: bytes, levels: Levels) -> Homes:
        """Where the entry template or the table type is found. ONNX Runtime has a template in each provider."""
        declared = {item.namespace for file in self._files for item in file.support_names if item.name == name}
        return next((level & declared for level in levels if level & declared), _NOWHERE)

    def entries(self, table: Table) -> Iterator[tuple[Entry, Homes]]:
        """Each with where its class may be found."""
        return zip(table.entries, self.homes[table], strict=True)

    def declaring(self, table: Table) -> list[Entry]:
        """The entries whose keyword declares their class, at least in some configuration."""
        inlined = [entry for entry in table.entries if entry.kernel and entry.keyword and not entry.is_qualified]
        return [entry for entry in inlined if not self.is_declared(table, entry)]


def hidden_name(source: Source, lookup: Lookup, table: Table) -> Obstacle | None:
    """Why the kernels, the template or the type of a local table may not be the ones that its namespace has."""
    if table.function is None:
        return None
    written = b" ".join((source.template, table.type, table.bound, *{entry.spelling for entry in table.entries}))
    if local := table.local_names.intersection(WORD.findall(written)):
        return Obstacle(
            "local-name", table.start, f"the function, its template or class has its own `{show(min(local))}`"
        )
    keys = {kernel.key for kernel in table.kernels}

    def declares_one(reference: Reference) -> bool:
        return reference.role != "use" and reference.kernel is not None and reference.kernel.key in keys

    for reference in starting_in(source.references, table.function.item.start, table.start):
        if reference.kernel is None or declares_one(reference):
            return Obstacle("local-name", reference.start, "the function may have a kernel class of its own")
    # Its class may be defined in any header, so whatever any class declares counts.
    for file in (*source.headers, source) if lookup.classes_of(table) else ():
        called = [at for at in file.mentions(file.template) if _PARAMETERS.match(file.rest, at + len(file.template))]
        if any(item.local and declares_one(item) for item in file.references) or any(map(file.outline.body_at, called)):
            return Obstacle(
                "local-name",
                table.start,
                f"the function's class may have its own kernel class or `{show(file.template)}`",
            )
    return None
