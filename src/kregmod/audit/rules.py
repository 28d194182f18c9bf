"""Mistakes in tables and declarations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kregmod.audit import messages
from kregmod.audit.observation import Observation, as_note, described
from kregmod.cpp.conditions import all_of, any_of, may_hold
from kregmod.cpp.preprocessor import Guards
from kregmod.cpp.text import show
from kregmod.kernels.comments import commented_entries
from kregmod.kernels.index import Provider, Registration
from kregmod.kernels.lookup import LOCAL
from kregmod.kernels.model import Declaration
from kregmod.kernels.signature import signature_of


def _spelled(stacks: Sequence[Guards]) -> str:
    return " or ".join(sorted({f"`{' && '.join(guards)}`" if guards else "no guard" for guards in stacks}))


def declarations(provider: Provider) -> Iterator[Observation]:
    source = provider.source
    entries: dict[bytes, list[Registration]] = defaultdict(list)
    for registration in provider.registrations:
        entries[registration.kernel.key].append(registration)
    declared: dict[tuple[bytes, object], list[Declaration]] = defaultdict(list)
    for declaration in source.declarations:
        declared[declaration.kernel.key, declaration.namespace].append(declaration)
    used = {item.kernel.key for item in source.references if item.kernel and item.role == "use"}
    disabled = {
        entry.kernel.key for table in source.tables for entry in commented_entries(source, table) if entry.kernel
    }
    hidden = source.has_unknown_entries or any(item.kernel is None for item in source.references)
    for (key, namespace), group in declared.items():
        signature, place = signature_of(group[0].kernel), (provider.path, source.text.position(group[0].start))
        named = signature.operator, described(signature)
        own = [item for item in entries[key] if namespace in item.homes or not item.homes]
        if own:
            yield from _guards(provider, group, own)
        elif key in disabled:
            cause = "declared, with an entry that is commented out"
            yield Observation(as_note(messages.NEVER_REGISTERED), *place, cause, *named)
        elif key not in used:
            message = as_note(messages.NEVER_REGISTERED) if hidden else messages.NEVER_REGISTERED
            yield Observation(message, *place, f"{signature.operator} is declared, but in no table", *named)


def _guards(provider: Provider, group: list[Declaration], own: list[Registration]) -> Iterator[Observation]:
    declared, registered = [item.guards for item in group], [item.entry.guards for item in own]
    if set(declared) == set(registered):
        return
    first = own[0]
    place = provider.path, first.position
    named = first.signature.operator, described(first.signature)
    cause = f"declared under {_spelled(declared)}, but registered under {_spelled(registered)}"
    if may_hold(f"({any_of(registered)}) && !({any_of(declared)})"):
        yield Observation(messages.GUARD_MISMATCH, *place, cause, *named)
    elif may_hold(f"({any_of(declared)}) && !({any_of(registered)})"):
        yield Observation(as_note(messages.GUARD_MISMATCH), *place, cause, *named)


def tables(provider: Provider, *, reduced: bool) -> Iterator[Observation]:
    text = provider.source.text
    for table in provider.source.tables:
        function = provider.source.owner(table)
        name, place = show(function.name if function else table.name), (provider.path, text.position(table.start))
        sentinel = next((entry for entry in table.entries if entry.kind == "sentinel"), None)
        if sentinel and not table.has_sentinel:
            cause = f"in the table of {name}, the sentinel is not always first"
            yield Observation(messages.MISPLACED_SENTINEL, provider.path, text.position(sentinel.start), cause, name)
        elif not sentinel:
            message, cause = messages.MISSING_SENTINEL, f"the table of {name} has no sentinel"
            if reduced:
                cause += ", and a reduced build may remove every entry"
            elif may_hold(f"{all_of(table.guards)} && !({any_of(entry.guards for entry in table.entries)})"):
                cause += ", and is empty in some configuration"
            else:
                message = as_note(message)
            yield Observation(message, *place, cause, name)
        for entry in table.entries:
            if entry.kind == "other":
                at = text.position(entry.start)
                yield Observation(messages.UNKNOWN_ENTRIES, provider.path, at, "not read", name, show(entry.spelling))
    for item in provider.registrations:
        if LOCAL in item.homes:
            named = item.signature.operator, described(item.signature)
            yield Observation(messages.LOCAL_CLASS, item.path, item.position, "these name local classes", *named)


def collisions(providers: Sequence[Provider]) -> Iterator[Observation]:
    """Across files too: a provider's contrib and training kernels go into the same registry."""
    groups: dict[object, list[Registration]] = defaultdict(list)
    for item in (item for provider in providers for item in provider.registrations):
        provider, domain, operator, _, _, types = item.signature
        groups[provider or item.path, domain, operator, "_".join(types)].append(item)
    for group in groups.values():
        group.sort(key=lambda item: (item.signature.since or 0, item.path, item.position))
        open_ranges: list[Registration] = []
        for item in group:
            open_ranges = [other for other in open_ranges if _last_opset(other) >= (item.signature.since or 0)]
            together = (other for other in open_ranges if may_hold(all_of(other.entry.guards + item.entry.guards)))
            if other := next(together, None):
                yield from _collision(item, other)
            open_ranges.append(item)


def _last_opset(item: Registration) -> int:
    """As in ONNX Runtime's KernelDef::IsConflict, a range without an end claims its first opset only."""
    return item.signature.until or item.signature.since or 0


def _collision(item: Registration, other: Registration) -> Iterator[Observation]:
    where = f"line {other.position[0]}" if other.path == item.path else f"{other.path}:{other.position[0]}"
    operator, place = item.signature.operator, (item.path, item.position)
    if item.kernel.key == other.kernel.key and item.homes == other.homes:
        detail = f"{described(item.signature)} (also {where})"
        yield Observation(messages.DUPLICATE_ENTRY, *place, f"{operator} is registered twice", operator, detail)
    elif item.signature.since is not None:
        cause = f"{operator} has kernels for opsets {other.signature.opsets} and {item.signature.opsets}"
        yield Observation(
            messages.OVERLAPPING_OPSETS, *place, cause, operator, f"{described(item.signature)} (and {where})"
        )
