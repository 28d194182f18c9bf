"""Brings the entries of a tree together with the definitions that they name."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, can_hold, joined
from kregmod.cpp.outline import Namespace
from kregmod.kernels.definitions.build import ROCM, generated_definitions
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod.kernels.provider import CodeUse, Registration
from kregmod.kernels.signature import Signature
from kregmod.kernels.types.calls import RegisteringCall, UnreadCalls
from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.workspace.tree import Tree

_TOO_MANY_FOR_A_MISTAKE = 50


class Pair(NamedTuple):
    registration: Registration
    provider: str
    definitions: list[Definition]  # of that class name, in any namespace and under any guards


class Offer(NamedTuple):
    """A kernel that a provider offers to nodes: by an entry, a call, or a definition that needs neither."""

    provider: str
    signature: Signature
    guards: Guards
    path: str
    position: tuple[int, int]
    defined_in: tuple[str, ...]
    named: tuple[bytes, frozenset[Namespace]]  # the class, and where it is looked up
    is_closed_by_macro: bool = False  # a plugin's macro may make `since` the end too
    origin: tuple[Definition, ...] | RegisteringCall = ()

    @property
    def is_in_test(self) -> bool:
        return "test" in self.path.split("/")


def provider_of(signature: Signature, identifier: bytes) -> str:
    """A plugin's macros take no provider, but put its name before the operator's."""
    return signature.provider or identifier.decode().rpartition(f"_{signature.operator}_")[0]


class Registry:
    """Always of the whole tree, since a kernel and its entry are in different files."""

    def __init__(self, index: Index) -> None:
        self.tree = index.tree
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
        providers = {item.signature.provider for item in self.registrations}
        if ROCM not in providers:
            return frozenset()
        written = {definition.identifier for definition in self.written}
        twins = []
        for twin in generated_definitions(self.written, self.tree):
            if twin.identifier not in written and can_hold(twin.guards):
                twins.append(twin)
        return frozenset(twins)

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
        identifiers = []
        for item in self.registrations:
            identifiers.append(self.index.definitions.identifier(item.kernel, item.path))
        return identifiers

    @cached_property
    def with_tables(self) -> set[str]:
        return {pair.provider for pair in self.pairs}

    @cached_property
    def with_definitions(self) -> set[str]:
        providers = set()
        for identifier, group in self.definitions.items():
            providers.add(provider_of(group[0].signature, identifier))
        return providers

    @cached_property
    def out_of_sight(self) -> set[str]:
        """The providers with so few definitions in the tree that the rest must be elsewhere."""
        entries: Counter[str] = Counter()
        undefined: Counter[str] = Counter()
        for pair in self.pairs:
            entries[pair.provider] += 1
            if not pair.definitions:
                undefined[pair.provider] += 1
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
        for file in self.index.files:
            for use in file.uses:
                used.setdefault(self.index.definitions.identifier(use.kernel, use.path), use)
        return used

    @cached_property
    def offers(self) -> list[Offer]:
        offers = []
        for pair in self.pairs:
            if can_hold(pair.registration.entry.guards):
                offers.append(_offer_by_entry(pair))
        for definition in self.unlisted:
            if not self.needs_entry(definition):
                use = self.used_by_code.get(definition.identifier)
                offer = _offer_by_definition(definition)
                offers.append(offer._replace(guards=joined(offer.guards, use.guards)) if use else offer)
        for identifier, use in self.used_by_code.items():
            if use.registers and identifier not in self.definitions:
                named = use.kernel.key, frozenset[Namespace]()
                provider = provider_of(use.signature, identifier)
                offers.append(Offer(provider, use.signature, use.guards, use.path, use.position, (), named))
        for call in self.index.calls.read:
            named = b"%b@%d" % (os.fsencode(call.path), call.span.start), frozenset[Namespace]()
            place = call.path, call.position, (call.function.path,)
            offers.append(Offer(call.signature.provider, call.signature, call.guards, *place, named, origin=call))
        return offers

    def kernel_def(self, offer: Offer) -> KernelDef:
        origin = offer.origin
        return origin.kernel_def if isinstance(origin, RegisteringCall) else self.index.kernel_defs.of(origin)

    @cached_property
    def unread(self) -> list[UnreadCalls]:
        """All that makes a provider only partly known: such calls, and tables or entries that were not understood."""
        found = list(self.index.calls.unread)
        for item in self.index.unknown:
            named = [
                name
                for name in sorted(self.with_tables | self.with_definitions)
                if name.encode() in self.index.includes.text_of(item.path)
            ]
            found += [UnreadCalls(provider, None, item.path, item.position) for provider in named]
        for place in self.index.places.values():
            if place.unknown:
                found += [UnreadCalls(provider, None, place.path, place.position) for provider, _ in place.domains]
        return found


def _offer_by_entry(pair: Pair) -> Offer:
    item = pair.registration
    paths = []
    is_closed = False
    for definition in pair.definitions:
        paths.append(definition.path)
        if definition.signature.until != item.signature.until:
            is_closed = True
    place = item.path, item.position
    named = item.kernel.key, item.homes
    return Offer(
        pair.provider,
        item.signature,
        item.entry.guards,
        *place,
        tuple(paths),
        named,
        is_closed,
        tuple(pair.definitions),
    )


def _offer_by_definition(definition: Definition) -> Offer:
    provider = provider_of(definition.signature, definition.identifier)
    place = definition.path, definition.position
    named = definition.kernel.key, frozenset([definition.namespace])
    return Offer(provider, definition.signature, definition.guards, *place, (), named, origin=(definition,))


def read_registry(tree: Tree, jobs: int) -> Registry:
    index = Index(tree)
    with index.reading_ahead(jobs):
        return Registry(index)
