"""Where in its function a table can stand, and mean what it means at namespace scope."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.syntax import Function, span_of
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Obstacle, Table
from kregmod.kernels.tables.arrays import local_names
from kregmod_codemods.hoist_tables.meaning import hidden_in_function, other_lifetime, other_meaning
from kregmod_codemods.table_users import is_constexpr


def landing(draft: Draft, twins: Sequence[Table], function: Function, limit: int) -> int | Obstacle:
    """Before the first statement that uses the tables, else at the top of the body; never after `limit`."""
    start = twins[0].start
    if is_constexpr(draft, function):
        return Obstacle("table-immovable", start, "a constexpr function cannot hold a static table")
    around = _path_to_body(draft, function)
    cause: str | None = "an #if around the function or in it is not around the table, or the function is not understood"
    for place in _places(draft, twins, around[-1], limit) if around else ():
        cause = _obstacle_at(draft, twins, function, around, place)
        if cause is None:
            return place
    return Obstacle("table-immovable", start, str(cause))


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


def _obstacle_at(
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
        if obstacle := other_lifetime(draft, table, function) or hidden_in_function(draft, moved):
            return obstacle.cause
        if cause := other_meaning(draft, table, moved):
            return cause
        for entry in table.entries:
            if entry.kernel and entry.keyword and not entry.is_qualified and not draft.lookup.is_declared(table, entry):
                return f"inside a function, `{show(entry.keyword)}` would declare {entry.kernel} as a local class"
    return None
