"""The tables whose check would fail a build that works today."""

from __future__ import annotations

from kregmod.plugin import Draft, Entry, Table, show
from kregmod_codemods.shared import NEEDS_CODEMOD
from kregmod_codemods.validate_tables.messages import FIXED_SIZE, MAY_BE_EMPTY, NOT_CHECKABLE, NULL_ENTRY


def is_checkable(draft: Draft, table: Table) -> bool:
    """Reports why, if it is not."""
    if not draft.outcomes[table].constexpr:
        cause = f"`{show(table.name)}` is not constexpr; it needs constexpr-tables"
        draft.report(NEEDS_CODEMOD, table.start, cause)
    elif null := _first(table, "null"):
        draft.report(NULL_ENTRY, null.start, "this entry is null")
    elif padding := _padding(draft, table):
        draft.report(FIXED_SIZE, table.start, padding)
    elif _number_always_on(table) == 0:
        draft.report(MAY_BE_EMPTY, table.start, "the table may be empty in some configuration")
    elif table.entries[0].kind != "sentinel" and (late := _first(table, "sentinel")):
        draft.report(NOT_CHECKABLE, late.start, "the sentinel is not the first entry")
    else:
        return True
    return False


def _first(table: Table, kind: str) -> Entry | None:
    for entry in table.entries:
        if entry.kind == kind:
            return entry
    return None


def _number_always_on(table: Table) -> int:
    """How many entries the table has in every configuration."""
    number = 0
    for entry in table.entries:
        if entry.guards == table.guards:
            number += 1
    return number


def _padding(draft: Draft, table: Table) -> str | None:
    """Why a table of fixed size may hold null entries."""
    if not table.bound:
        return None
    if not table.bound.isdigit():
        return f"the size `{show(table.bound)}` may be larger than the number of entries"
    if int(table.bound) > _number_always_on(table):
        return "the table is padded with null entries, at least in some configuration"
    if draft.project.readers(draft.path):
        return "the table has a fixed size, and a reduced build may remove entries"
    return None
