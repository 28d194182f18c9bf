"""A table, with what `sync` needs to know to put an entry there."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import show
from kregmod.kernels.index import Provider, Registration
from kregmod.kernels.lookup import LOCAL
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source


class Place(NamedTuple):
    """One table."""

    path: str
    source: Source
    table: Table
    registrations: tuple[Registration, ...]
    namespaces: frozenset[Namespace]  # of the classes that it names

    @property
    def names(self) -> list[str]:
        """Its function's, if it has one, and its own."""
        owner = self.source.owner(self.table)
        return [show(owner.name), show(self.table.name)] if owner else [show(self.table.name)]

    @property
    def position(self) -> tuple[int, int]:
        return self.source.text.position(self.table.start)

    def has_kernels_of(self, provider: str) -> bool:
        return any(item.signature.provider == provider for item in self.registrations)

    def __str__(self) -> str:
        return f"{self.names[0]} ({self.path}:{self.position[0]})"


def places_in(provider: Provider) -> Iterator[Place]:
    for table in provider.source.tables:
        registrations = []
        namespaces: set[Namespace] = set()
        for item in provider.registrations:
            if item.table is table:
                registrations.append(item)
                namespaces |= item.homes - {LOCAL}
        namespaces = namespaces or {provider.lookup.context(table)}
        yield Place(provider.path, provider.source, table, tuple(registrations), frozenset(namespaces))
