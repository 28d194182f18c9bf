"""Brings the entries of a tree together with the definitions that they name."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from kregmod.audit.code_uses import CodeUse, code_uses
from kregmod.cpp.macro_scope import can_hold
from kregmod.cpp.outline import Namespace
from kregmod.cpp.preprocessor import Guards
from kregmod.kernels.definition import Definition
from kregmod.kernels.generated import ROCM, generated_definitions
from kregmod.kernels.index import KernelIndex, Registration
from kregmod.kernels.signature import Signature
from kregmod.workspace.tree import Tree

_TOO_MANY_FOR_A_MISTAKE = 50


class Pair(NamedTuple):
    registration: Registration
    provider: str
    definitions: list[Definition]  # of that class name, in any namespace and under any guards


class Offer(NamedTuple):
    """A kernel that a provider offers to nodes: by an entry, or by a definition that needs none."""

    provider: str
    signature: Signature
    guards: Guards
    path: str
    position: tuple[int, int]
    defined_in: tuple[str, ...]
    named: tuple[bytes, frozenset[Namespace]]  # the class, and where it is looked up
    is_closed_by_macro: bool = False  # a plugin's macro may make `since` the end too

    @property
    def is_in_test(self) -> bool:
        return "test" in self.path.split("/")


def provider_of(signature: Signature, identifier: bytes) -> str:
    """A plugin's macros take no provider, but put its name before the operator's."""
    return signature.provider or identifier.decode().rpartition(f"_{signature.operator}_")[0]


class Pairing:
    """Always of the whole tree, since a kernel and its entry are in different files."""

    def __init__(self, tree: Tree, index: KernelIndex) -> None:
        self.tree = tree  # says what is selected
        self.index = index

    @property
    def registrations(self) -> list[Registration]:
        return self.index.registrations

    @cached_property
    def written(self) -> list[Definition]:
        """The definitions in files. One that several links lead to is there once."""
        files = set(self.tree.files)
        found = []
        for definition in self.index.definitions.all:
            real = self.tree.real(definition.path)
            if real == definition.path or real not in files:
                found.append(definition)
        return found

    @cached_property
    def generated(self) -> frozenset[Definition]:
        """The definitions that are in no file, because a build makes them."""
        if not any(item.signature.provider == ROCM for item in self.registrations):
            return frozenset()
        written = {definition.identifier for definition in self.written}
        twins = generated_definitions(self.written, self.index.contents)
        return frozenset(twin for twin in twins if twin.identifier not in written and can_hold(twin.guards))

    @cached_property
    def definitions(self) -> dict[bytes, list[Definition]]:
        """By class name."""
        found = defaultdict(list)
        twins = sorted(self.generated, key=lambda twin: (twin.path, twin.position, twin.identifier))
        for definition in (*self.written, *twins):
            found[definition.identifier].append(definition)
        return dict(found)

    @cached_property
    def pairs(self) -> list[Pair]:
        pairs = []
        for item, identifier in zip(self.registrations, self._identifiers, strict=True):
            pairs.append(Pair(item, provider_of(item.signature, identifier), self.definitions.get(identifier, [])))
        return pairs

    @cached_property
    def _identifiers(self) -> list[bytes]:
        return [self.index.definitions.identifier(item.kernel, item.path) for item in self.registrations]

    @cached_property
    def with_tables(self) -> set[str]:
        return {pair.provider for pair in self.pairs}

    @cached_property
    def with_definitions(self) -> set[str]:
        return {provider_of(group[0].signature, name) for name, group in self.definitions.items()}

    @cached_property
    def out_of_sight(self) -> set[str]:
        """The providers with so few definitions in the tree that the rest must be elsewhere."""
        entries = Counter(pair.provider for pair in self.pairs)
        undefined = Counter(pair.provider for pair in self.pairs if not pair.definitions)
        found = self.with_tables - self.with_definitions
        for provider, number in undefined.items():
            if number >= _TOO_MANY_FOR_A_MISTAKE and 2 * number > entries[provider]:
                found.add(provider)
        return found

    @cached_property
    def unlisted(self) -> list[Definition]:
        """The definitions that no entry names."""
        listed = set(self._identifiers)
        found = []
        for identifier, group in self.definitions.items():
            if identifier not in listed:
                found += group
        return found

    def needs_entry(self, definition: Definition) -> bool:
        if definition.registers_itself or definition.identifier in self.used_by_code:
            return False
        return provider_of(definition.signature, definition.identifier) in self.with_tables

    @cached_property
    def used_by_code(self) -> dict[bytes, CodeUse]:
        """The classes that code outside any table names, as in `Register(BuildKernelCreateInfo<...>())`."""
        used: dict[bytes, CodeUse] = {}
        for use in code_uses(self.index):
            used.setdefault(self.index.definitions.identifier(use.kernel, use.path), use)
        return used

    @cached_property
    def offers(self) -> list[Offer]:
        offers = []
        for item, provider, definitions in self.pairs:
            if can_hold(item.entry.guards):
                paths = tuple(definition.path for definition in definitions)
                place, named = (item.path, item.position), (item.kernel.key, item.homes)
                is_closed = any(other.signature.until != item.signature.until for other in definitions)
                offers.append(Offer(provider, item.signature, item.entry.guards, *place, paths, named, is_closed))
        for definition in self.unlisted:
            if not self.needs_entry(definition):
                provider = provider_of(definition.signature, definition.identifier)
                place = definition.path, definition.position
                named = definition.kernel.key, frozenset([definition.namespace])
                offers.append(Offer(provider, definition.signature, definition.guards, *place, (), named))
        return offers


def whole_index(tree: Tree) -> KernelIndex:
    """Also of the files that are excluded or not selected."""
    whole = Tree(tree.root, replace(tree.config, exclude=()))
    whole.files = tree.files
    return KernelIndex(whole)


def pair_up(tree: Tree, jobs: int) -> Pairing:
    index = whole_index(tree)
    with index.reading_ahead(jobs):
        return Pairing(tree, index)
