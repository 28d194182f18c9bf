"""Reads planned output afresh, and compares what it registers with the input and with what the plan declares."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.text import show
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft, Outcome
from kregmod.kernels.model import Table
from kregmod.kernels.names.lookup import LOCAL, Lookup
from kregmod.kernels.names.namespaces import Homes
from kregmod.kernels.source import Source

_NOWHERE: Homes = frozenset()
_IN_THE_FUNCTION: Homes = frozenset({LOCAL})


class _Frame(NamedTuple):
    """What a table means for the program apart from its entries, whatever its name and place."""

    guards: Guards
    bound: bytes
    template: Homes  # where the entry template is found
    users: tuple[tuple[bytes | None, Guards], ...]


class _Row(NamedTuple):
    """What an entry means, whatever its keyword and macros."""

    key: bytes | str  # the class, or the kind of an entry that names none
    homes: Homes
    spelling: bytes
    guards: Guards


_Meaning = tuple[_Frame, tuple[_Row, ...]]


def difference(draft: Draft, after: bytes, codemods: Sequence[Codemod]) -> str | None:
    """How `after` differs in meaning from the draft's source, if it does."""
    old = draft.source
    try:
        new = Source(after, old.config, old.headers)
        if (len(new.tables), len(new.unread)) != (len(old.tables), len(old.unread)):
            return "the output has another number of tables"
        lookup = Lookup(new)
        if table := _changed_table(draft, new, lookup):
            line = old.text.position(table.start)[0]
            return f"`{show(table.name)}` (line {line}) would change its entries, namespaces, guards or users"
        if _references(old, draft.lookup) - _references(new, lookup):
            return "code outside the tables would name another kernel class"
        for codemod in codemods:
            if fault := codemod.check(draft, new):
                return fault
    except Unreadable as problem:
        return f"the output cannot be read back: {problem.cause}"
    return None


def _changed_table(draft: Draft, new: Source, lookup: Lookup) -> Table | None:
    """The first table that has no counterpart in the output."""
    remaining: Counter[_Meaning] = Counter()
    for table in new.tables:
        remaining[_frame(new, lookup, table), _rows(lookup, table)] += 1
    for table, outcome in draft.outcomes.items():
        expected = _frame(draft.source, draft.lookup, table), _rows(draft.lookup, table, outcome)
        counterpart = _with_additions(expected, outcome, remaining) if outcome.added else expected
        if counterpart is None or not remaining[counterpart]:
            return table
        remaining[counterpart] -= 1
    return None


def _frame(source: Source, lookup: Lookup, table: Table) -> _Frame:
    users = []
    for use in source.uses(table).found:
        if not use.asserted:
            function = use.function.full_name if use.function else None
            users.append((function, source.guards_at(use.start)))
    template = lookup.support_homes(source.template, lookup.levels_of(table))
    return _Frame(table.guards, table.bound, template, tuple(users))


def _rows(lookup: Lookup, table: Table, outcome: Outcome | None = None) -> tuple[_Row, ...]:
    """The table's entries; with an `outcome`, as they should be after the plan."""
    here = frozenset({lookup.context(table)})
    # An entry that nothing declares, or that is local until it is hoisted, belongs to the table's namespace.
    unplaced = [_NOWHERE]
    if outcome and not outcome.local:
        unplaced.append(_IN_THE_FUNCTION)
    removed = set(outcome.removed) if outcome else set()
    rows = []
    for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
        if removed and entry in removed:
            continue
        if entry.kernel is None:
            rows.append(_Row(entry.kind, _NOWHERE, entry.spelling, entry.guards))
        else:
            rows.append(_Row(entry.kernel.key, here if homes in unplaced else homes, entry.spelling, entry.guards))
    return tuple(rows)


def _with_additions(expected: _Meaning, outcome: Outcome, candidates: Counter[_Meaning]) -> _Meaning | None:
    frame, rows = expected
    for candidate, number in candidates.items():
        if number and candidate[0] == frame and _adds_exactly(rows, candidate[1], outcome):
            return candidate
    return None


def _adds_exactly(old: Sequence[_Row], new: Sequence[_Row], outcome: Outcome) -> bool:
    """Whether `new` has the old rows in their order, and between them the declared entries and no others."""
    declared: Counter[tuple[bytes | str, Guards]] = Counter()
    for kernel, guards in outcome.added:
        declared[kernel.key, guards] += 1
    found: Counter[tuple[bytes | str, Guards]] = Counter()
    matched = 0
    for row in new:
        if matched < len(old) and row == old[matched]:
            matched += 1
        elif LOCAL in row.homes:
            return False
        else:
            found[row.key, row.guards] += 1
    return matched == len(old) and found == declared


def _references(source: Source, lookup: Lookup) -> Counter[object]:
    """The references that find a declaration, with where they find it."""
    found: Counter[object] = Counter()
    for reference in source.references:
        homes = lookup.homes_of(reference) if reference.role == "use" else _NOWHERE
        if homes:
            found[reference.kernel, reference.guards, homes] += 1
    return found
