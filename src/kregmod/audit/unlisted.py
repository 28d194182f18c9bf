"""Kernels that are defined or declared, but in no table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from kregmod.audit.observation import (
    EXAMPLE_DECLARATION,
    EXAMPLE_DEFINITION,
    Observation,
    about,
    as_note,
    example_entry,
)
from kregmod.cpp.conditions import can_hold
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import ProviderFile
from kregmod.kernels.model import Kernel, short_provider, signature_of
from kregmod.kernels.opsets import forbidden_type, stands_in_for
from kregmod.kernels.registry import RegisteredKernel, Registry, provider_of
from kregmod.kernels.types.kernel_def import clash
from kregmod.messages import Message, count

NEVER_REGISTERED = Message(
    "never-registered",
    "warning",
    "A kernel is defined, but no table or other code registers it. It is only a note where that looks deliberate.",
    "Add its entry with `kregmod sync --kernel KERNEL`, or delete the kernel.",
    EXAMPLE_DEFINITION,
    f"{EXAMPLE_DEFINITION}\n...\n{example_entry('13')}",
)
STALE_DECLARATION = Message(
    "stale-declaration",
    "note",
    "A kernel class is declared, but neither defined nor in a table.",
    "Delete the declaration.",
    f"{EXAMPLE_DECLARATION}\n{EXAMPLE_DECLARATION.replace('Abs', 'Gone')}",
    EXAMPLE_DECLARATION,
)
NO_TABLE = Message(
    "no-table",
    "note",
    "A provider has definitions and no table. They are listed and checked in place of entries.",
    "If the provider should have a table, restore it or set `table-type`.",
    EXAMPLE_DEFINITION,
    f"{EXAMPLE_DEFINITION}\n...\n{example_entry('13')}",
)


class _Declared(NamedTuple):
    path: str
    position: tuple[int, int]
    kernel: Kernel


class Unlisted:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._kernels: dict[tuple[str, str, str], list[RegisteredKernel]] = defaultdict(list)
        for registered in registry.kernels:
            self._kernels[registered.provider, registered.signature.domain, registered.signature.operator].append(
                registered
            )
        self._tables: dict[str, set[str]] = defaultdict(set)
        for item in registry.listed:
            self._tables[item.provider].add(item.path)

    def observations(self) -> Iterator[Observation]:
        seen = set()
        for definition in self._registry.unlisted:
            if self._registry.needs_entry(definition) and definition.identifier not in seen:
                seen.add(definition.identifier)
                yield self._defined(definition)
        for identifier, declared in self._declared.items():
            if identifier not in self._registry.definitions:
                yield self._only_declared(identifier, declared)
        yield from self._without_tables()

    def _defined(self, definition: Definition) -> Observation:
        signature = definition.signature
        provider = provider_of(signature, definition.identifier)
        path, position = definition.path, definition.position
        declared = self._declared.get(definition.identifier)
        if declared:
            path, position, _ = declared
        excuse = self._excuse(definition, provider)
        if excuse:
            message, cause = as_note(NEVER_REGISTERED), f"defined but in no table; {excuse}"
        else:
            message, cause = NEVER_REGISTERED, f"{signature.operator} is defined, but in no table"
        if definition in self._registry.generated:
            message = as_note(message)
            path, position = next(
                (item.path, item.position) for item in self._registry.listed if item.provider == provider
            )
            cause = f"generated from CUDA's sources, but in no table of {short_provider(provider)}"
        return about(message, path, position, cause, signature, definition.path, *self._tables[provider])

    def _excuse(self, definition: Definition, provider: str) -> str | None:
        """Why the omission looks deliberate or harmless."""
        signature = definition.signature
        if definition.identifier in self._commented:
            return "the entry is commented out"
        if forbidden_type(signature):
            return "ONNX does not allow the type at that opset"
        if self._has_rival(definition, provider):
            return "it would conflict with a kernel that is registered"
        for other in self._kernels[provider, signature.domain, signature.operator]:
            if stands_in_for(other.signature, signature):
                return "a registered kernel has its type and opsets"
        if provider in self._partly_read:
            return "an entry that was not read may register it"
        return None

    def _has_rival(self, definition: Definition, provider: str) -> bool:
        registry, signature = self._registry, definition.signature
        own = signature, registry.index.kernel_defs.of([definition])
        for registered in self._kernels[provider, signature.domain, signature.operator]:
            if clash(*own, registered.signature, registry.kernel_def(registered)) and can_hold(
                registered.guards + definition.guards
            ):
                return True
        return any(item.operators and item.may_register(provider, signature.operator) for item in registry.unread)

    def _only_declared(self, identifier: bytes, declared: _Declared) -> Observation:
        signature = signature_of(declared.kernel)
        provider = provider_of(signature, identifier)
        message, cause = NEVER_REGISTERED, f"{signature.operator} is declared, but in no table"
        if provider in self._registry.with_definitions:
            message, cause = STALE_DECLARATION, "declared, but neither defined nor in a table"
        elif identifier in self._commented:
            message, cause = as_note(message), "declared, with an entry that is commented out"
        elif declared.path in self._with_hidden_uses:
            message = as_note(message)
        return about(message, declared.path, declared.position, cause, signature)

    def _without_tables(self) -> Iterator[Observation]:
        by_provider = defaultdict(list)
        for definition in self._registry.unlisted:
            provider = provider_of(definition.signature, definition.identifier)
            is_registered = definition.registers_itself or definition.identifier in self._registry.used_by_code
            if not is_registered and provider not in self._registry.with_tables:
                by_provider[provider].append(definition)
        for provider, group in by_provider.items():
            name = short_provider(provider) or "a provider"
            cause = f"{name} defines {count(len(group), 'kernel')}, but no table of it was found"
            paths = {definition.path for definition in group}
            first = group[0]
            yield Observation(NO_TABLE, first.path, first.position, cause, name, "", name, tuple(paths))

    @cached_property
    def _declared(self) -> dict[bytes, _Declared]:
        """The forward declarations that nothing in their own file names."""
        found: dict[bytes, _Declared] = {}
        for file in self._registry.index.providers:
            path, source = file.path, file.source
            named = _named_in(file)
            for declaration in source.declarations:
                if declaration.kernel.key not in named:
                    declared = _Declared(path, source.text.position(declaration.start), declaration.kernel)
                    found.setdefault(self._registry.index.definitions.identifier(declaration.kernel, path), declared)
        return found

    @cached_property
    def _commented(self) -> set[bytes]:
        found = set()
        for file in self._registry.index.providers:
            for _, entry in file.commented:
                if entry.kernel:
                    found.add(self._registry.index.definitions.identifier(entry.kernel, file.path))
        return found

    @cached_property
    def _with_hidden_uses(self) -> set[str]:
        found = set()
        for file in self._registry.index.providers:
            if file.source.has_unknown_entries or any(item.kernel is None for item in file.source.references):
                found.add(file.path)
        return found

    @cached_property
    def _partly_read(self) -> set[str]:
        """The providers that may have more entries than were read."""
        index = self._registry.index
        with_unknown = set()
        for file in index.providers:
            if file.source.has_unknown_entries:
                with_unknown.add(file.path)
        found = set()
        for provider, paths in self._tables.items():
            if paths & with_unknown:
                found.add(provider)
        for path in with_unknown | {item.path for item in index.unknown}:
            data = index.definitions.text_of(path)
            for provider in self._tables:
                if provider.encode() in data:
                    found.add(provider)
        return found


def _named_in(file: ProviderFile) -> set[bytes]:
    """The keys of the kernels that a file's entries and code name."""
    keys = {item.kernel.key for item in file.registrations}
    for reference in file.source.references:
        if reference.kernel and reference.role == "use":
            keys.add(reference.kernel.key)
    return keys
