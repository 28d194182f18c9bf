"""What one file registers: in its tables, and by code outside them."""

from __future__ import annotations

from functools import cached_property
from itertools import chain
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import WORD, show, squeeze
from kregmod.kernels.model import Entry, Kernel, Reference, Table
from kregmod.kernels.names.lookup import LOCAL, Lookup
from kregmod.kernels.names.namespaces import Homes
from kregmod.kernels.signature import Signature
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_entries

_LOOK_BACK = 200


class Registration(NamedTuple):
    """An entry that names a kernel."""

    path: str
    position: tuple[int, int]
    table: Table
    entry: Entry
    kernel: Kernel
    signature: Signature
    homes: Homes

    @property
    def guards(self) -> Guards:
        return self.entry.guards

    def may_find(self, namespace: Namespace) -> bool:
        """Whether a class of its name in this namespace may be the one that it means."""
        return not self.homes or LOCAL in self.homes or namespace in self.homes


class CodeUse(NamedTuple):
    """A place outside any table that names a kernel."""

    path: str
    position: tuple[int, int]
    guards: Guards
    kernel: Kernel
    signature: Signature
    registers: bool  # as in `Register(BuildKernelCreateInfo<...>())`


class Place(NamedTuple):
    """One table, in its file."""

    path: str
    source: Source
    table: Table
    registrations: tuple[Registration, ...]
    namespaces: frozenset[Namespace]  # of the classes that it names
    domains: frozenset[tuple[str, str]]  # each with its provider
    guards: frozenset[Guards]  # of its kernels' entries
    unknown: tuple[Entry, ...]  # the entries that are not understood

    @property
    def names(self) -> list[str]:
        """Its function's, if it has one, and its own."""
        owner = self.source.owner(self.table)
        return [show(owner.name), show(self.table.name)] if owner else [show(self.table.name)]

    @property
    def position(self) -> tuple[int, int]:
        return self.source.text.position(self.table.start)

    def __str__(self) -> str:
        return f"{self.names[0]} ({self.path}:{self.position[0]})"


class ProviderFile:
    def __init__(self, path: str, source: Source) -> None:
        self.path = path
        self.source = source
        self.lookup = Lookup(source)
        self.places = [self._place(table) for table in source.tables]
        self.registrations = [item for place in self.places for item in place.registrations]

    def _place(self, table: Table) -> Place:
        registrations = []
        namespaces: set[Namespace] = set()
        for entry, homes in zip(table.entries, self.lookup.homes[table], strict=True):
            if kernel := entry.kernel:
                position = self.source.text.position(entry.start)
                registrations.append(Registration(self.path, position, table, entry, kernel, kernel.signature, homes))
                namespaces |= homes - {LOCAL}
        namespaces = namespaces or {self.lookup.context(table)}
        domains = frozenset(item.signature[:2] for item in registrations)
        guards = frozenset(item.entry.guards for item in registrations)
        unknown = tuple(entry for entry in table.entries if entry.kind == "other")
        return Place(
            self.path, self.source, table, tuple(registrations), frozenset(namespaces), domains, guards, unknown
        )

    @cached_property
    def commented(self) -> list[tuple[Place, Entry]]:
        """The entries that are commented out."""
        found = []
        for place in self.places:
            found += [(place, entry) for entry in commented_entries(self.source, place.table)]
        return found

    @cached_property
    def uses(self) -> list[CodeUse]:
        found = []
        for reference in self.source.references:
            kernel = reference.kernel
            if kernel and reference.role == "use" and not self._heads_a_definition(reference.start):
                position = self.source.text.position(reference.start)
                registers = self._registers(reference)
                found.append(CodeUse(self.path, position, reference.guards, kernel, kernel.signature, registers))
        return found

    def _heads_a_definition(self, offset: int) -> bool:
        """Whether a name stands neither in a body nor in an initializer."""
        outline = self.source.outline
        return (
            not outline.body_at(offset) and b"=" not in self.source.text.code[outline.statement_start(offset) : offset]
        )

    def _registers(self, reference: Reference) -> bool:
        """Whether the class is the entry template's argument, here or inside a macro."""
        source = self.source
        before = squeeze(source.text.code[max(reference.start - _LOOK_BACK, 0) : reference.start])
        if before.removesuffix(reference.keyword).endswith(source.template + b"<"):
            return True
        called = WORD.findall(source.text.code, reference.start, reference.end)[:1]
        return source.template in KnownMacros(chain.from_iterable(source.macros.by_name.values())).words(called)
