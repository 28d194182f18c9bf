"""Reads planned output afresh and compares what it registers with the input."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.text import show
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft
from kregmod.kernels.lookup import LOCAL, Lookup
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source


class _Registered(NamedTuple):
    """What one table means for the program, whatever its name, place and spelling."""

    guards: tuple[str, ...]
    bound: bytes
    users: tuple[object, ...]
    entries: tuple[object, ...]


def difference(draft: Draft, after: bytes, codemods: Sequence[Codemod]) -> str | None:
    """How `after` differs in meaning from the draft's source, if it does."""
    old = draft.source
    try:
        new = Source(after, old.config, old.headers)
        if (len(new.tables), len(new.unread)) != (len(old.tables), len(old.unread)):
            return "the output has another number of tables"
        lookup = Lookup(new)
        remaining = Counter(_registered(new, lookup, table) for table in new.tables)
        for table in old.tables:
            registered = _registered(old, draft.lookup, table, hoisted=not draft.outcomes[table].local)
            if not remaining[registered]:
                line = old.text.position(table.start)[0]
                return f"`{show(table.name)}` (line {line}) would change its entries, namespaces, guards or users"
            remaining[registered] -= 1
        if _references(old, draft.lookup) - _references(new, lookup):
            return "code outside the tables would name another kernel class"
        return next(filter(None, (codemod.check(draft, new) for codemod in codemods)), None)
    except Unreadable as problem:
        return f"the output cannot be read back: {problem.cause}"


def _registered(source: Source, lookup: Lookup, table: Table, *, hoisted: bool = False) -> _Registered:
    here = frozenset({lookup.context(table)})
    # An entry that nothing declares, or that is local until it is hoisted, belongs to the table's namespace.
    unplaced = (frozenset(), frozenset({LOCAL})) if hoisted else (frozenset(),)
    template = lookup.support_homes(source.template, lookup.levels_of(table))
    entries = tuple(
        (entry.kernel.key, here if homes in unplaced else homes, template, entry.spelling, entry.guards)
        if entry.kernel
        else (entry.kind, template, entry.spelling, entry.guards)
        for entry, homes in zip(table.entries, lookup.homes[table], strict=True)
    )
    users = tuple(
        (use.function and use.function.full_name, source.preprocessor.guards_at(use.start))
        for use in source.uses(table).found
        if not use.asserted
    )
    return _Registered(table.guards, table.bound, users, entries)


def _references(source: Source, lookup: Lookup) -> Counter[object]:
    """The references that find a declaration, with where they find it."""
    resolved = ((item, lookup.homes_of(item)) for item in source.references if item.role == "use")
    return Counter((item.kernel, item.guards, homes) for item, homes in resolved if homes)
