"""Where in its function a table can stand, and mean what it means at namespace scope."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import Function, span_of
from kregmod.cpp.text import WORD, show
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Obstacle, Table
from kregmod.kernels.names.hiding import hidden_name, is_member
from kregmod.kernels.names.lookup import declared_classes
from kregmod.kernels.tables.arrays import local_names
from kregmod.kernels.tables.constants import first_run_time_entry
from kregmod_codemods.table_users import is_constexpr

_MOVABLE = frozenset({b"static", b"inline", b"const", b"constexpr"})


def landing(draft: Draft, twins: Sequence[Table], function: Function, limit: int) -> int | Obstacle:
    """Before the first statement that uses the tables, else at the top of the body; never after `limit`."""
    start = twins[0].start
    if cause := _other_lifetime(draft, twins, function):
        return Obstacle("table-immovable", start, cause)
    around = _path_to_body(draft, function)
    cause = "an #if around the function or in it is not around the table, or the function is not understood"
    for place in _places(draft, twins, around[-1], limit) if around else ():
        cause = _other_meaning(draft, twins, function, around, place)
        if cause is None:
            return place
    return Obstacle("table-immovable", start, cause)


def _other_lifetime(draft: Draft, twins: Sequence[Table], function: Function) -> str | None:
    if is_constexpr(draft, function):
        return "a constexpr function cannot hold a static table"
    for table in twins:
        if other := table.specifiers.keys() - _MOVABLE:
            return f"the table is `{show(min(other))}`"
        if function.template and not table.specifiers.keys() & {b"const", b"constexpr"}:
            return "the table is not const, and each instance of the template would get its own"
        if entry := first_run_time_entry(draft.source, table):
            return f"`{show(entry.spelling)}` would be evaluated at another time"
    return None


def _path_to_body(draft: Draft, function: Function) -> list[Node]:
    """Empty if the body is no plain block."""
    source = draft.source
    outermost = source.outline.body_at(function.body.start)
    if outermost is None:
        return []
    path = source.syntax.path_to(outermost, function.body)
    is_block = path[-1].type == "compound_statement" and span_of(path[-1]) == function.body
    return path if is_block and all(node.type != "ERROR" for node in path) else []


def _places(draft: Draft, twins: Sequence[Table], body: Node, limit: int) -> Iterator[int]:
    """Each is the start of a statement of the body, or of an #if above one."""
    uses = [use.start for use in draft.source.uses(twins[0]).found]
    starts = [node.start_byte for node in body.named_children]
    first_need = min(*uses, draft.text.next_code(limit))
    earlier = [start for start in starts if start <= first_need]
    for statement in dict.fromkeys(earlier[-1:] + earlier[:1]):
        place = _outside_foreign_branches(draft, twins, statement, uses)
        follows_a_statement = draft.text.code.endswith((b";", b"{", b"}"), 0, draft.text.previous_code(place))
        if body.start_byte < place <= limit and follows_a_statement and draft.text.next_code(place) in starts:
            yield place


def _outside_foreign_branches(draft: Draft, twins: Sequence[Table], place: int, uses: Sequence[int]) -> int:
    """Steps out of each #if that is not around all the tables and their uses."""
    preprocessor = draft.source.preprocessor
    while branches := preprocessor.branches_at(place):
        guards = preprocessor.guards_at(place)
        holds_tables = all(table.guards[: len(guards)] == guards for table in twins)
        if holds_tables and all(preprocessor.branches_at(use)[: len(branches)] == branches for use in uses):
            break
        place = branches[-1][0].start
    return place


def _other_meaning(
    draft: Draft, twins: Sequence[Table], function: Function, around: list[Node], place: int
) -> str | None:
    source = draft.source
    if source.outline.doubtful_from < place:
        return "an #if above the function opens or closes a namespace"
    for directive in draft.text.directives_in(twins[0].start, place):
        if directive.name not in CONDITIONAL:
            return f"the #{show(directive.name)} in line {draft.text.position(directive.start)[0]} is in the way"
    local = local_names(source.syntax, around, place)
    for table in twins:
        if table.end > place:
            return "one of its definitions stands below the function"
        moved = replace(
            table,
            start=place,
            end=place,
            namespace=source.namespace_at(place),
            function=function,
            usings=local.usings,
            local_names=local.names,
        )
        if cause := _hidden(draft, moved) or _other_support(draft, table, moved) or _other_class(draft, table, moved):
            return cause
    return None


def _hidden(draft: Draft, moved: Table) -> str | None:
    assert moved.function
    source = draft.source
    words = set(WORD.findall(moved.type + b" " + moved.bound))
    for entry in moved.entries:
        words.update(WORD.findall(entry.spelling))
    for word in sorted(words - {source.template, source.table_type, b"nullptr"}):
        is_named = source.mentions(word, Span(moved.function.item.start, moved.start))
        if is_named or is_member(draft.lookup, moved) or word in moved.local_names:
            return f"`{show(word)}` may be a name of the function, its template or its class"
    problem = hidden_name(source, draft.lookup, moved) or draft.surroundings.unknown_in_function(draft.lookup, moved)
    return problem.cause if problem else None


def _other_support(draft: Draft, table: Table, moved: Table) -> str | None:
    lookup, source = draft.lookup, draft.source
    before, after = lookup.levels_of(table), lookup.levels_of(moved)
    for name in (source.template, source.table_type):
        if lookup.support_homes(name, before) != lookup.support_homes(name, after):
            return f"`{show(name)}` means something else in the function"
    context = lookup.context(moved)
    if context == table.namespace:
        return None
    is_in_sight = any(table.namespace in level for level in after)
    is_spelled = table.bound or b"::" in table.type
    for entry in table.entries:
        is_spelled = is_spelled or (entry.spelling and entry.kind != "null")
    # A named inner namespace may have an entry template of its own in a header that is not in the tree.
    is_inner = context[: len(table.namespace)] == table.namespace and any(context[len(table.namespace) :])
    if not is_in_sight or is_spelled or (is_inner and not lookup.support_homes(source.template, after)):
        return "the function is in another namespace, where the table's names may mean something else"
    return None


def _other_class(draft: Draft, table: Table, moved: Table) -> str | None:
    lookup = draft.lookup
    levels = lookup.levels_of(moved)
    declared = declared_classes(draft.source)
    for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
        if entry.kernel is None or entry.is_qualified:
            continue
        found, certain = lookup.find(entry.kernel.key, levels, moved.start, entry.guards)
        if found != homes or (not homes and lookup.context(moved) != table.namespace):
            return f"{entry.kernel} may name another class in the function"
        has_declaration = any(place.offset < entry.start for place in declared[entry.kernel.key])
        if entry.keyword and not (certain and has_declaration):
            return f"inside a function, `{show(entry.keyword)}` would declare {entry.kernel} as a local class"
    return None
