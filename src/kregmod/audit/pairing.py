"""Brings the entries of a tree together with the definitions that they name."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from kregmod.audit.code_uses import CodeUse, code_uses
from kregmod.audit.inventory import Inventory, Registration, take_inventory
from kregmod.cpp.macro_scope import can_hold
from kregmod.cpp.outline import Namespace
from kregmod.cpp.preprocessor import Guards
from kregmod.cpp.signature import Signature
from kregmod.kernels.definition import Definition
from kregmod.kernels.definitions import Definitions
from kregmod.kernels.generated import ROCM, generated_definitions
from kregmod.tree import Tree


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

    def __init__(self, tree: Tree, inventory: Inventory, index: Definitions) -> None:
        self.tree = tree
        self.inventory = inventory
        self.index = index
        self.registrations: list[Registration] = []
        for provider in inventory.providers:
            self.registrations += provider.registrations

    @cached_property
    def generated(self) -> frozenset[Definition]:
        """The definitions that are in no file, because a build makes them."""
        if not any(item.signature.provider == ROCM for item in self.registrations):
            return frozenset()
        written = {definition.identifier for definition in self.index.all}
        twins = generated_definitions(self.index.all, self.tree.read)
        return frozenset(twin for twin in twins if twin.identifier not in written and can_hold(twin.guards))

    @cached_property
    def definitions(self) -> dict[bytes, list[Definition]]:
        """By class name."""
        found = defaultdict(list)
        for definition in (
            *self.index.all,
            *sorted(self.generated, key=lambda twin: (twin.path, twin.position, twin.identifier)),
        ):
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
        return [self.index.identifier(item.kernel, item.path) for item in self.registrations]

    @cached_property
    def with_tables(self) -> set[str]:
        return {pair.provider for pair in self.pairs}

    @cached_property
    def with_definitions(self) -> set[str]:
        return {provider_of(group[0].signature, name) for name, group in self.definitions.items()}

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
        for use in code_uses(self.tree, self.inventory, self.index.naming_files):
            used.setdefault(self.index.identifier(use.kernel, use.path), use)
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


def pair_up(tree: Tree) -> Pairing:
    whole = Tree(tree.root, tree.config)
    whole.files = tree.files
    return Pairing(tree, take_inventory(whole), Definitions(tree.files, tree.read, tree.config))
