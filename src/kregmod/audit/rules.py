"""Mistakes that one file with tables shows by itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kregmod.audit import messages
from kregmod.audit.observation import Observation, about, as_note, spelled
from kregmod.cpp.conditions import all_of, any_of, may_hold
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import show
from kregmod.kernels.index import Provider, Registration
from kregmod.kernels.lookup import LOCAL
from kregmod.kernels.model import Declaration, Table


def declaration_guards(provider: Provider) -> Iterator[Observation]:
    entries: dict[bytes, list[Registration]] = defaultdict(list)
    for registration in provider.registrations:
        entries[registration.kernel.key].append(registration)
    declared: dict[tuple[bytes, Namespace], list[Declaration]] = defaultdict(list)
    for declaration in provider.source.declarations:
        declared[declaration.kernel.key, declaration.namespace].append(declaration)
    for (key, namespace), group in declared.items():
        own = []
        for item in entries[key]:
            if namespace in item.homes or not item.homes:
                own.append(item)
        if own:
            yield from _guards(group, own)


def _guards(group: list[Declaration], own: list[Registration]) -> Iterator[Observation]:
    declared = {item.guards for item in group}
    registered = {item.entry.guards for item in own}
    if declared == registered:
        return
    first = own[0]
    cause = f"declared under {spelled(declared)}, but registered under {spelled(registered)}"
    if may_hold(f"({any_of(registered)}) && !({any_of(declared)})"):
        yield about(messages.GUARD_MISMATCH, first.path, first.position, cause, first.signature)
    elif may_hold(f"({any_of(declared)}) && !({any_of(registered)})"):
        yield about(as_note(messages.GUARD_MISMATCH), first.path, first.position, cause, first.signature)


def tables(provider: Provider, *, reduced: bool) -> Iterator[Observation]:
    """`reduced`: whether the reduced-build script edits the file."""
    for table in provider.source.tables:
        function = provider.source.owner(table)
        name = show(function.name if function else table.name)
        yield from _sentinel(provider, table, name, reduced)
        for entry in table.entries:
            if entry.kind == "other":
                position = provider.source.text.position(entry.start)
                spelling = show(entry.spelling)
                yield Observation(messages.UNKNOWN_ENTRIES, provider.path, position, "not read", name, spelling)
    for item in provider.registrations:
        if LOCAL in item.homes:
            yield about(messages.LOCAL_CLASS, item.path, item.position, "these name local classes", item.signature)


def _sentinel(provider: Provider, table: Table, name: str, reduced: bool) -> Iterator[Observation]:
    if table.has_sentinel:
        return
    text = provider.source.text
    for entry in table.entries:
        if entry.kind == "sentinel":
            cause = f"in the table of {name}, the sentinel is not always first"
            yield Observation(messages.MISPLACED_SENTINEL, provider.path, text.position(entry.start), cause, name)
            return
    message, cause = messages.MISSING_SENTINEL, f"the table of {name} has no sentinel"
    if reduced:
        cause += ", and a reduced build may remove every entry"
    elif _may_be_empty(table):
        cause += ", and is empty in some configuration"
    else:
        message = as_note(message)
    yield Observation(message, provider.path, text.position(table.start), cause, name)


def _may_be_empty(table: Table) -> bool:
    has_an_entry = any_of(entry.guards for entry in table.entries)
    return may_hold(f"{all_of(table.guards)} && !({has_an_entry})")
