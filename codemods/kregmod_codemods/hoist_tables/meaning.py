"""Whether a table means the same inside a function as outside it, whichever way it moves."""

from __future__ import annotations

from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, show
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Obstacle, Table, obstacle_of
from kregmod.kernels.names.hiding import hidden_name, is_member
from kregmod.kernels.tables.constants import first_run_time_entry


def other_lifetime(draft: Draft, table: Table, function: Function) -> Obstacle | None:
    """Why it matters when the table is made, or how many there are of it."""
    if other := table.specifiers.keys() - {b"static", b"inline", b"const", b"constexpr"}:
        return Obstacle("not-constant", table.start, f"the table is `{show(min(other))}`")
    is_automatic = table.function is not None and b"static" not in table.specifiers
    if not table.specifiers.keys() & {b"const", b"constexpr"} and (function.template or is_automatic):
        return Obstacle("not-constant", table.start, "the table is not const, and the function may have many copies")
    if entry := first_run_time_entry(draft.source, table):
        return Obstacle("unknown-entry", entry.start, f"`{show(entry.spelling)}` may depend on the function")
    return None


def hidden_in_function(draft: Draft, table: Table) -> Obstacle | None:
    """Why a name in a local table may be one of its function."""
    assert table.function
    source = draft.source
    written = b" ".join((table.type, table.bound, *{entry.spelling for entry in table.entries}))
    local = {source.template, *WORD.findall(written)} & table.local_names
    # Of names other than the table's type and template, any mention in the function may be a declaration.
    free = b" ".join((table.bound, *(entry.spelling for entry in table.entries if entry.kind == "other")))
    for word in set(WORD.findall(free)) - {source.template}:
        in_table = source.mentions(word, Span(table.start, table.end))
        if len(source.mentions(word, table.function.item)) > len(in_table) or is_member(draft.lookup, table):
            local.add(word)
    if local:
        cause = f"`{show(min(local))}` may be a name of the function, its template or its class"
        return Obstacle("local-name", table.start, cause)
    return obstacle_of(
        hidden_name(source, draft.lookup, table) or draft.surroundings.unknown_in_function(draft.lookup, table)
    )


def other_meaning(draft: Draft, table: Table, moved: Table) -> str | None:
    """Why a look-up from the place of `moved` may find other things. One of the two is local."""
    lookup, source = draft.lookup, draft.source
    before, after = lookup.levels_of(table), lookup.levels_of(moved)
    for name in (source.template, source.table_type):
        if lookup.support_homes(name, before) != lookup.support_homes(name, after):
            return f"`{show(name)}` means something else in the function"
    local, outer = (table, moved) if table.function else (moved, table)
    context, depth = lookup.context(local), len(outer.namespace)
    is_elsewhere = context != outer.namespace or bool(local.usings)
    is_spelled = (
        table.bound or b"::" in table.type or any(item.spelling and item.kind != "null" for item in table.entries)
    )
    is_in_sight = any(outer.namespace in level for level in lookup.levels_of(local))
    # A named namespace may have an entry template of its own in a header that is not in the tree.
    is_inner = context[:depth] == outer.namespace and (any(context[depth:]) or len(context) == depth)
    if is_elsewhere and (
        is_spelled or not is_in_sight or (is_inner and not lookup.support_homes(source.template, before))
    ):
        return "the function looks names up in another namespace, where they may mean something else"
    for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
        if entry.kernel and not entry.is_qualified:
            found, _ = lookup.find(entry.kernel.key, after, max(entry.start, moved.start), entry.guards)
            is_unsure = is_elsewhere and (
                not homes or draft.surroundings.unseen_namesake(lookup, entry.kernel, min(homes))
            )
            if found != homes or is_unsure:
                return f"{entry.kernel} may name another class in the function"
    return None
