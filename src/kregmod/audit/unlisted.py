"""Kernels that are defined or declared, but in no table."""

from collections.abc import Iterable, Iterator

from kregmod.audit.observation import (
    EXAMPLE_DECLARATION,
    EXAMPLE_DEFINITION,
    Located,
    Observation,
    about,
    about_provider,
    as_note,
    example_entry,
)
from kregmod.cpp.conditions import can_hold
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index, ProviderFile
from kregmod.kernels.model import Declaration, Signature, provider_of, short_provider
from kregmod.kernels.opsets import forbidden_type, stands_in_for
from kregmod.kernels.registry import Operator, RegisteredKernel, Registry
from kregmod.kernels.schemas import OwnSchemas
from kregmod.kernels.types.kernel_def import clash
from kregmod.messages import Message, count
from kregmod.workspace.grouping import by_key

_Declared = dict[bytes, tuple[ProviderFile, Declaration]]  # by the name of the class


def unlisted_kernels(registry: Registry) -> Iterator[Observation]:
    declared: _Declared = {}  # those that nothing in their own file names
    for file in registry.index.providers:
        named = {item.kernel.key for item in file.registrations}
        named.update(item.kernel.key for item in file.source.references if item.kernel and item.role == "use")
        for declaration in file.source.declarations:
            if declaration.kernel.key not in named:
                identifier = registry.index.definitions.identifier(declaration.kernel, file.path)
                declared.setdefault(identifier, (file, declaration))
    yield from _never_registered(registry, declared)
    yield from _only_declared(registry, declared)
    yield from _without_tables(registry)


NEVER_REGISTERED = Message(
    "never-registered",
    "warning",
    "A kernel is defined, but no table or other code registers it. It is only a note where that looks deliberate.",
    "Add its entry with `kregmod sync --kernel KERNEL`, or delete the kernel.",
    EXAMPLE_DEFINITION,
    f"{EXAMPLE_DEFINITION}\n...\n{example_entry('13')}",
)


def _never_registered(registry: Registry, declared: _Declared) -> Iterator[Observation]:
    """At the kernel's declaration, if it has one."""
    by_operator = by_key(((kernel.provider, kernel.signature[1:3]), kernel) for kernel in registry.kernels)
    unlisted = {item.identifier: item for item in reversed(registry.unlisted) if registry.needs_entry(item)}
    for identifier, definition in reversed(unlisted.items()):
        signature, provider = definition.signature, definition.provider
        place: Located = definition
        if identifier in declared:
            place = _as_declared(*declared[identifier])._replace(signature=signature)
        siblings = by_operator[provider, signature[1:3]]
        tables = registry.table_files[provider]
        message, cause = NEVER_REGISTERED, f"{signature.operator} is defined, but in no table"
        if definition in registry.generated:
            message, place = as_note(message), tables[0]._replace(signature=signature)
            cause = f"generated from CUDA's sources, but in no table of {short_provider(provider)}"
        elif excuse := excuse_for(registry.index, definition, ()) or _other_kernel(registry, definition, siblings):
            message, cause = as_note(message), f"defined but in no table; {excuse}"
        yield about(message, place, cause, definition.path, *(item.path for item in tables))


def excuse_for(index: Index, definition: Definition, registered: Iterable[Signature]) -> str | None:
    """Why it looks deliberate that a kernel has no entry. `registered` are the kernels of its operator that have."""
    if index.commented(definition):
        return "the entry is commented out"
    if forbidden_type(definition.signature):
        return "ONNX does not allow the type at that opset"
    operator, given = Operator(*definition.signature[1:3]), index.kernel_defs.of([definition]).constraints
    own = None if operator.history else OwnSchemas(index.tree).of(operator, definition.signature.since or 1, set(given))
    if own and any((types := given.get(name)) and types.isdisjoint(allowed) for name, allowed in own.variables):
        return "its schema does not allow the type"
    if any(stands_in_for(other, definition.signature) for other in registered):
        return "a registered kernel has its type and opsets"
    return None


def _other_kernel(registry: Registry, definition: Definition, siblings: list[RegisteredKernel]) -> str | None:
    """How another kernel or entry may make the omission harmless."""
    signature, kernel_def = definition.signature, registry.index.kernel_defs.of([definition])
    unread = [item for item in registry.unread if item.may_register(definition.provider, signature.operator)]
    rivals = [item for item in siblings if clash(signature, kernel_def, item.signature, registry.kernel_def(item))]
    if any(can_hold(item.guards + definition.guards) for item in rivals) or any(item.operators for item in unread):
        return "it would conflict with a kernel that is registered"
    if excuse := excuse_for(registry.index, definition, (item.signature for item in siblings)):
        return excuse
    if any(item not in registry.index.calls.unread for item in unread):
        return "an entry that was not read may register it"
    return None


def _as_declared(file: ProviderFile, declaration: Declaration) -> RegisteredKernel:
    return RegisteredKernel(declaration.kernel.signature, (), file.path, file.source.text.position(declaration.start))


STALE_DECLARATION = Message(
    "stale-declaration",
    "note",
    "A kernel class is declared, but neither defined nor in a table.",
    "Delete the declaration.",
    f"{EXAMPLE_DECLARATION}\n{EXAMPLE_DECLARATION.replace('Abs', 'Gone')}",
    EXAMPLE_DECLARATION,
)


def _only_declared(registry: Registry, declared: _Declared) -> Iterator[Observation]:
    """Where a provider's definitions are not in the tree, a declaration has to stand for one."""
    for identifier, (file, declaration) in declared.items():
        if identifier in registry.definitions:
            continue
        source, signature = file.source, declaration.kernel.signature
        message, cause = NEVER_REGISTERED, f"{signature.operator} is declared, but in no table"
        if provider_of(signature, identifier) in registry.with_definitions:
            message, cause = STALE_DECLARATION, "declared, but neither defined nor in a table"
        elif any(entry.kernel and entry.kernel.key == declaration.kernel.key for _, entry in file.commented):
            message, cause = as_note(message), "declared, with an entry that is commented out"
        elif source.has_unknown_entries or source.unknown_reference:
            message = as_note(message)
        yield about(message, _as_declared(file, declaration), cause)


NO_TABLE = Message(
    "no-table",
    "note",
    "A provider has definitions and no table. They are listed and checked in place of entries.",
    "If the provider should have a table, restore it or set `table-type`.",
    EXAMPLE_DEFINITION,
    f"{EXAMPLE_DEFINITION}\n...\n{example_entry('13')}",
)


def _without_tables(registry: Registry) -> Iterator[Observation]:
    by_provider = by_key(
        (short_provider(item.provider) or "a provider", item)
        for item in registry.unlisted
        if item.provider not in registry.with_tables and not registry.is_registered_by_code(item)
    )
    for name, group in by_provider.items():
        cause = f"{name} defines {count(len(group), 'kernel')}, but no table of it was found"
        yield about_provider(NO_TABLE, name, cause, group)
