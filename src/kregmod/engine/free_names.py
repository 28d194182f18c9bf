"""Names at namespace scope that mean nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from kregmod.cpp.outline import Namespace
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Table


class _Occupied:
    """The namespaces in which one name means something."""

    def __init__(self) -> None:
        self.namespaces: set[Namespace] = set()
        self.around: set[Namespace] = set()

    def add(self, namespace: Namespace) -> None:
        self.namespaces.add(namespace)
        for length in range(len(namespace) + 1):
            self.around.add(namespace[:length])


class FreeNames:
    """Hands out the new names of one file's tables."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._occupied: dict[bytes, _Occupied | None] = {}
        self._numbers: dict[tuple[bytes, Namespace], Iterator[int]] = {}

    def claim(self, table: Table, namespace: Namespace, name: bytes) -> bytes:
        """`name`, numbered if it means something where the table or its function could see it, or be seen.

        In a merge, the name that the table has on the migrated side comes first.
        """
        homes = (namespace, table.namespace)
        visible: set[Namespace] = set()
        for home in homes:
            visible.update(*self._draft.lookup.levels(home, table.start))
        candidates = self._candidates(table, namespace, name)
        while True:
            candidate = next(candidates)
            occupied = self._where(candidate)
            if occupied and visible.isdisjoint(occupied.namespaces) and namespace not in occupied.around:
                for home in homes:
                    occupied.add(home)
                return candidate

    def _candidates(self, table: Table, namespace: Namespace, name: bytes) -> Iterator[bytes]:
        if preferred := self._draft.outcomes[table].preferred_name:
            yield preferred
        yield name
        for number in self._numbers.setdefault((name, namespace), count(2)):
            yield b"%b_%d" % (name, number)

    def _where(self, name: bytes) -> _Occupied | None:
        """None if the name may mean something anywhere."""
        if name not in self._occupied:
            self._occupied[name] = self._search(name)
        return self._occupied[name]

    def _search(self, name: bytes) -> _Occupied | None:
        source = self._draft.source
        if name in source.macros.by_name or source.macros.mentions_word(name) or headers_naming(self._draft, name):
            return None
        offsets = set(source.mentions(name))
        if not offsets:
            return _Occupied()
        for table in source.tables:
            if table.function and table.name == name:  # it is about to lose that name
                offsets.discard(table.name_start)
                for use in source.uses(table).found:
                    offsets.discard(use.start)
        occupied = _Occupied()
        for offset in offsets:
            if source.text.qualifier_before(offset):
                return None
            occupied.add(source.namespace_at(offset))
        return occupied


def headers_naming(draft: Draft, name: bytes) -> list[str]:
    """The headers of the tree that the file includes, directly or not, and that hold an identifier."""
    return draft.surroundings.headers_naming(name)


def is_taken(draft: Draft, name: bytes) -> bool:
    """Whether the file, a companion or a header uses an identifier in any way."""
    for file in (draft, *draft.companions.values()):
        if file.source.mentions(name) or name in file.source.macros.by_name:
            return True
    return bool(headers_naming(draft, name))


def classes_of(draft: Draft, table: Table) -> tuple[bytes, ...]:
    """The classes that the table's function is a member of, outermost first."""
    if table.function is None:
        return ()
    namespaces = len(draft.lookup.context(table)) - len(table.namespace)
    return table.function.qualifier[namespaces:]
