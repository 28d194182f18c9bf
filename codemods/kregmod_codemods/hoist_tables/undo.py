"""The inverse of hoist-tables: moves each table into the function that uses it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.syntax import Function, is_misread, span_of
from kregmod.cpp.text import Span, show
from kregmod.engine.draft import Draft
from kregmod.engine.rows import bare_branches
from kregmod.kernels.model import Obstacle, Table
from kregmod.kernels.tables.reading import local_names
from kregmod.messages import Message, Tally
from kregmod.messages.engine import message_for
from kregmod_codemods.hoist_tables.moving import (
    TABLE_NAME,
    alternatives_among,
    guarded_lines,
    move_lines,
    rename,
    table_name,
)
from kregmod_codemods.hoist_tables.obstacles import hidden_in_function, other_lifetime, other_meaning
from kregmod_codemods.shared import TABLE_SHARED, TEXT_DROPPED, free_name
from kregmod_codemods.table_users import is_constexpr, sole_user, words_in

TABLE_IMMOVABLE = Message(
    "table-immovable",
    "refusal",
    "Inside its function the table might mean something else, so `undo` leaves it at namespace scope.",
    "It builds as it is. Remove the cause and run `undo` again, or move the table by hand.",
    "static const BuildKernelCreateInfoFn table[] = {...};\n#undef ENTRY\nvoid Register() {...}",
    "static const BuildKernelCreateInfoFn table[] = {...};\nvoid Register() {...}\n#undef ENTRY",
)


TABLE_NOT_HOISTED = Message(
    "table-not-hoisted",
    "note",
    "A table is shared and has a name that hoist-tables would not give it, so it was never in a function.",
    "Nothing to do: it stays at namespace scope.",
    "static constexpr BuildKernelCreateInfoFn all_kernels[] = {...};",
    "static const BuildKernelCreateInfoFn all_kernels[] = {...};",
)
UNDO_MESSAGES = (TABLE_SHARED, TABLE_IMMOVABLE, TABLE_NOT_HOISTED, TEXT_DROPPED)
TABLES_MADE_LOCAL = Tally("tables_made_local", "table", "tables", "made local")
_LOCAL_NAME = b"function_table"  # what ONNX Runtime calls them
_PLACEHOLDER = re.compile(r"\{\w+\}")
_INDENT = b"  "


def make_tables_local(draft: Draft) -> None:
    tables = [table for table in draft.tables() if table.function is None]
    obstacles = move_into_functions(draft, tables, _LOCAL_NAME)
    for table, obstacle in obstacles.items():
        message = message_for(obstacle.code, UNDO_MESSAGES)
        if message is TABLE_SHARED and not _has_a_derived_name(draft, table):
            message = TABLE_NOT_HOISTED
        draft.report(message, obstacle.offset, f"`{show(table.name)}` stays at namespace scope: {obstacle.cause}")
    draft.counts[TABLES_MADE_LOCAL.key] += len(tables) - len(obstacles)


def _has_a_derived_name(draft: Draft, table: Table) -> bool:
    pattern = _PLACEHOLDER.sub(r"\\w+", draft.config.get(TABLE_NAME)) + r"(?:_\d+)?"
    return re.fullmatch(pattern.encode(), table.name) is not None


class _Return(NamedTuple):
    alternatives: list[Table]  # tables of one name, in the branches of an #if
    function: Function
    place: int


def move_into_functions(draft: Draft, tables: Sequence[Table], name: bytes) -> dict[Table, Obstacle]:
    """Makes each table local to the one function that uses it, as `name`. Returns why the others stay."""
    obstacles = {}
    returns: list[_Return] = []
    for alternatives in reversed(
        list(alternatives_among(table for table in draft.source.tables if not table.function))
    ):
        movable = [table for table in alternatives if table in tables]
        found: _Return | Obstacle = Obstacle("table-immovable", alternatives[0].start, "its alternative stays in place")
        if movable == alternatives:
            found = _plan_return(draft, alternatives, returns)
        if isinstance(found, Obstacle):
            obstacles.update(dict.fromkeys(movable, found))
        else:
            returns.insert(0, found)
    taken: dict[Span, set[bytes]] = defaultdict(set)  # in each function
    for alternatives, function, place in returns:
        table = alternatives[0]
        local = replace(table, function=function, namespace=draft.source.namespace_at(place))
        if not re.fullmatch(rb"%b(?:_\d+)?|%b" % (table_name(draft, local), _LOCAL_NAME), table.name):
            draft.report(TEXT_DROPPED, table.start, f"the table was named `{show(table.name)}`")
        _rename(draft, alternatives, _free_name(draft, table, function, name, taken[function.body]))
        _move(draft, alternatives, place)
    return obstacles


def _plan_return(draft: Draft, alternatives: list[Table], later: list[_Return]) -> _Return | Obstacle:
    """Before the first statement that uses the tables, else at the top of the body."""
    function, start = sole_user(draft, alternatives), alternatives[0].start
    if isinstance(function, Obstacle):
        return function
    if is_constexpr(draft, function):
        return Obstacle("table-immovable", start, "a constexpr function cannot hold a static table")
    # The tables of one function keep their order.
    limit = min([function.body.end - 1, *(other.place for other in later if other.function == function)])
    around = _path_to_body(draft, function)
    cause: str | None = "an #if around the function or in it is not around the table, or the function is not understood"
    for place in _places(draft, alternatives, around[-1], limit) if around else ():
        cause = _obstacle_at(draft, alternatives, function, around, place)
        if cause is None:
            return _Return(alternatives, function, place)
    return Obstacle("table-immovable", start, str(cause))


def _free_name(draft: Draft, table: Table, function: Function, name: bytes, taken: set[bytes]) -> bytes:
    """In a merge, the name that the table has on the old side comes first."""
    used = (words_in(draft, function.item) | {entry.spelling for entry in table.entries}) - {table.name}
    used.update(taken, draft.surroundings.macros.by_name)
    name = free_name(draft.outcomes[table].preferred_name or name, used.__contains__)
    taken.add(name)
    return name


def _rename(draft: Draft, alternatives: Sequence[Table], name: bytes) -> None:
    text = draft.text
    for use in draft.source.uses(alternatives[0]).found:
        start = use.start
        for _ in use.qualifier:
            start = text.previous_code(start) - 1
        comments = [comment.of(text.data) for comment in text.comments_in(start, use.start)]
        draft.replace(start, use.end, text.newline.join([*comments, name]))
    for table in alternatives:
        draft.outcomes[table].name = name
        draft.outcomes[table].local = True
        if inline := table.specifiers.get(b"inline"):
            draft.replace(inline.start, text.next_code(inline.end), b"")
        rename(draft, table)


def _move(draft: Draft, alternatives: Sequence[Table], place: int) -> None:
    """Each keeps those of its `#if` branches that the place lacks."""
    text, depth = draft.text, len(draft.source.guards_at(place))
    statement = text.next_code(place)
    indent = text.indent(statement) + (b"" if text.starts_line(statement) else _INDENT)
    if not text.starts_line(place):
        draft.replace(text.before_blanks(place), place, b"")
    branches = {table: bare_branches(draft.source, table.start)[depth:] for table in alternatives}
    move_lines(draft, place, guarded_lines(draft, branches, indent), indent)


def _path_to_body(draft: Draft, function: Function) -> list[Node]:
    """Empty if the body is no plain block."""
    path = draft.source.syntax.path_to(
        draft.source.outline.body_at(function.body.start) or function.body, function.body
    )
    is_block = path[-1].type == "compound_statement" and span_of(path[-1]) == function.body
    return path if is_block and not is_misread(path) else []


def _places(draft: Draft, alternatives: Sequence[Table], body: Node, limit: int) -> Iterator[int]:
    """Each is the start of a statement of the body, or of an #if above one."""
    uses = [use.start for use in draft.source.uses(alternatives[0]).found]
    starts = [node.start_byte for node in body.named_children]
    first_need = min(*uses, draft.text.next_code(limit))
    earlier = [start for start in starts if start <= first_need]
    for statement in dict.fromkeys(earlier[-1:] + earlier[:1]):
        place = _outside_foreign_branches(draft, alternatives, statement, uses)
        if body.start_byte < place <= limit and draft.text.comes_after(place) and draft.text.next_code(place) in starts:
            yield place


def _outside_foreign_branches(draft: Draft, alternatives: Sequence[Table], place: int, uses: Sequence[int]) -> int:
    """Steps out of each #if that is not around all the tables and their uses."""
    preprocessor = draft.source.preprocessor
    while branches := preprocessor.branches_at(place):
        guards = preprocessor.guards_at(place)
        holds_tables = all(table.guards[: len(guards)] == guards for table in alternatives)
        if holds_tables and all(preprocessor.branches_at(use)[: len(branches)] == branches for use in uses):
            break
        place = branches[-1][0].start
    return place


def _obstacle_at(
    draft: Draft, alternatives: Sequence[Table], function: Function, around: list[Node], place: int
) -> str | None:
    source = draft.source
    if source.outline.doubtful_from < place:
        return "an #if above the function opens or closes a namespace"
    for directive in draft.text.unconditional_in(alternatives[0].start, place):
        return f"the #{show(directive.name)} in line {draft.text.line(directive.start)} is in the way"
    local = local_names(source.syntax, around, place)
    for table in alternatives:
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
        for entry in draft.lookup.declaring(table):
            return f"inside a function, `{show(entry.keyword)}` would declare {entry.kernel} as a local class"
    return None
