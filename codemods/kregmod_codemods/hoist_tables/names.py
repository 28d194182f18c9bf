"""Chooses a name for each hoisted table."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, count

from kregmod.cpp.outline import Namespace
from kregmod.cpp.syntax import Function
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Table
from kregmod_codemods import settings
from kregmod_codemods.naming import table_name


class _Occupied:
    """The namespaces in which one name means something."""

    def __init__(self) -> None:
        self.namespaces: set[Namespace] = set()
        self.around: set[Namespace] = set()

    def add(self, namespace: Namespace) -> None:
        self.namespaces.add(namespace)
        self.around.update(namespace[:length] for length in range(len(namespace) + 1))


class Names:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._occupied: dict[bytes, _Occupied | None] = {}
        self._numbered: dict[tuple[bytes, Namespace], Iterator[bytes]] = {}

    def claim(self, table: Table, function: Function, namespace: Namespace) -> bytes:
        """A name that means nothing else where the table or its function could see it, or be seen."""
        draft = self._draft
        owner = function.qualifier[len(draft.lookup.context(table)) - len(table.namespace) :]
        plain = table_name(draft.config.get(settings.TABLE_NAME), function, owner, table.name)
        wanted = draft.outcomes[table].preferred_name
        numbered = self._numbered.setdefault((plain, namespace), (b"%b_%d" % (plain, number) for number in count(2)))
        homes = (namespace, table.namespace)
        visible = {seen for home in homes for level in draft.lookup.levels(home, table.start) for seen in level}
        for name in chain([wanted] if wanted else [], [plain], numbered):
            occupied = self._where(name)
            if occupied and visible.isdisjoint(occupied.namespaces) and namespace not in occupied.around:
                for home in homes:
                    occupied.add(home)
                break
        return name

    def _where(self, name: bytes) -> _Occupied | None:
        """None if the name may mean something anywhere."""
        if name not in self._occupied:
            source, occupied = self._draft.source, _Occupied()
            offsets = set(source.words.offsets(name))
            for table in (table for table in source.tables if table.function and table.name == name) if offsets else ():
                offsets -= {table.name_start, *(use.start for use in source.uses(table).found)}
            for offset in offsets:
                occupied.add(source.outline.namespace_at(offset))
            in_macros = name in source.macros.by_name or source.macros.mentions_word(name)
            anywhere = (
                in_macros
                or self._draft.surroundings.headers_naming(name)
                or any(map(source.text.qualifier_before, offsets))
            )
            self._occupied[name] = None if anywhere else occupied
        return self._occupied[name]
