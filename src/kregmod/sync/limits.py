"""What a table's shape rules out."""

from __future__ import annotations

from collections import defaultdict

from kregmod.cpp.implication import equivalent
from kregmod.cpp.text import show
from kregmod.kernels.model import Entry, Table
from kregmod.sync.steps import Step


def ruled_out(steps: list[Step]) -> list[tuple[Step, str]]:
    """The steps that cannot be taken together with the others, each with the reason."""
    removed: dict[Table, set[Entry]] = defaultdict(set)
    growing: set[Table] = set()
    for removal, addition in steps:
        if removal:
            removed[removal.table].add(removal.entry)
        if addition:
            growing.add(addition.place.table)
    found = []
    for step in steps:
        reason = _fixed_size(step) or _included_entries(step)
        if step.removal and not reason:
            table = step.removal.table
            reason = _shared_macro(step.removal.entry, table, removed[table])
            if table not in growing and len(removed[table]) >= len(table.entries):
                reason = f"`{show(table.name)}` would be empty, which C++ does not allow"
        if reason:
            found.append((step, reason))
    return found


def _fixed_size(step: Step) -> str | None:
    """Only a replacement in place keeps the number of entries in every configuration."""
    removal, addition = step
    tables = [removal.table] if removal else []
    if addition:
        tables.append(addition.place.table)
        guards = addition.place.table.guards + addition.guards
        if removal and removal.table is addition.place.table and equivalent(removal.entry.guards, guards):
            return None
    for table in tables:
        if table.bound:
            return f"`{show(table.name)}` has the fixed size {show(table.bound)}"
    return None


def _included_entries(step: Step) -> str | None:
    if step.addition is None or step.removal:
        return None
    place = step.addition.place
    for directive in place.source.text.directives_in(*place.table.initializer):
        if directive.name == b"include":
            return f"{place} includes {show(directive.body)}, which may hold its entry"
    return None


def _shared_macro(entry: Entry, table: Table, removed: set[Entry]) -> str | None:
    if not entry.wrapper:
        return None
    for other in table.entries:
        if other.start == entry.start and other not in removed:
            return f"`{show(entry.wrapper)}` stands for other entries too, which stay"
    return None
