"""The inverse of hoist-tables: moves each table into the function that uses it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.preprocessor import CONDITIONAL, Branch
from kregmod.cpp.syntax import Function, span_of
from kregmod.cpp.text import Span, show
from kregmod.engine.draft import Draft
from kregmod.engine.edits import Moved
from kregmod.engine.rows import bare_branches, guard_transition
from kregmod.kernels.model import Obstacle, Table
from kregmod.kernels.tables.reading import local_names
from kregmod.messages import Message, Tally
from kregmod.messages.engine import message_for
from kregmod_codemods.hoist_tables.moving import TABLE_NAME, extent_of, free_name, table_name, without_heading
from kregmod_codemods.hoist_tables.obstacles import hidden_in_function, other_lifetime, other_meaning
from kregmod_codemods.shared import TABLE_SHARED, TEXT_DROPPED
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
    for alternatives in reversed(_alternatives_of(draft, tables)):
        found = _plan_return(draft, alternatives, tables, returns)
        if isinstance(found, Obstacle):
            obstacles.update({table: found for table in alternatives if table in tables})
        else:
            returns.insert(0, found)
    taken: set[tuple[Span, bytes]] = set()
    for item in returns:
        _quote_own_name(draft, item)
        _rename(draft, item.alternatives, _free_name(draft, item, name, taken))
        _move(draft, item)
    return obstacles


def _alternatives_of(draft: Draft, tables: Sequence[Table]) -> list[list[Table]]:
    groups: dict[object, list[Table]] = {}
    for table in draft.source.tables:
        if table.function is None:
            groups.setdefault((table.namespace, table.name), []).append(table)
    return [alternatives for alternatives in groups.values() if not set(alternatives).isdisjoint(tables)]


def _plan_return(
    draft: Draft, alternatives: list[Table], allowed: Sequence[Table], later: list[_Return]
) -> _Return | Obstacle:
    if not set(alternatives).issubset(allowed):
        return Obstacle(
            "table-immovable", alternatives[0].start, "its alternative in another #if branch stays in place"
        )
    function = sole_user(draft, alternatives)
    if isinstance(function, Obstacle):
        return function
    limit = function.body.end - 1
    for other in later:  # the tables of one function keep their order
        if other.function.body == function.body:
            limit = min(limit, other.place)
    place = landing(draft, alternatives, function, limit)
    return place if isinstance(place, Obstacle) else _Return(alternatives, function, place)


def _quote_own_name(draft: Draft, item: _Return) -> None:
    table = item.alternatives[0]
    local = replace(table, function=item.function, namespace=draft.source.namespace_at(item.place))
    if not re.fullmatch(rb"%b(?:_\d+)?|%b" % (table_name(draft, local), _LOCAL_NAME), table.name):
        draft.report(TEXT_DROPPED, table.start, f"the table was named `{show(table.name)}`")


def _free_name(draft: Draft, item: _Return, name: bytes, taken: set[tuple[Span, bytes]]) -> bytes:
    """In a merge, the name that the table has on the old side comes first."""
    table = item.alternatives[0]
    used = words_in(draft, item.function.item)
    for entry in table.entries:
        used.add(entry.spelling)
    used.discard(table.name)
    used.update(other for body, other in taken if body == item.function.body)
    name = free_name(
        draft.outcomes[table].preferred_name or name, lambda word: word in used or word in draft.surroundings.macros
    )
    taken.add((item.function.body, name))
    return name


def _rename(draft: Draft, alternatives: Sequence[Table], name: bytes) -> None:
    text = draft.text
    for use in draft.source.uses(alternatives[0]).found:
        start = use.start
        for _ in use.qualifier:
            start = text.previous_code(start) - 1
        comments = b""
        for comment in text.comments_in(start, use.start):
            comments += text.data[comment.start : comment.end] + text.newline
        draft.replace(start, use.end, comments + name)
    for table in alternatives:
        draft.outcomes[table].name = name
        draft.outcomes[table].local = True
        draft.replace(table.name_start, table.name_start + len(table.name), name)
        if inline := table.specifiers.get(b"inline"):
            draft.replace(inline.start, text.next_code(inline.end), b"")
        if b"static" not in table.specifiers:
            first = min([table.type_span, *table.specifiers.values()])
            draft.insert(first.start, b"static ")


def _move(draft: Draft, item: _Return) -> None:
    text = draft.text
    statement = text.next_code(item.place)
    indent = text.indent(statement)
    if not text.starts_line(statement):
        indent += _INDENT
    parts: list[bytes | Moved] = []
    for line in _guarded(draft, item, indent):
        if isinstance(line, Moved):
            parts.append(indent)
        parts += (line, text.newline)
    parts.append(text.newline)
    if text.starts_line(item.place):
        draft.move(text.line_start(text.lead_start(item.place)), parts)
    else:
        draft.replace(len(text.data[: item.place].rstrip(b" \t")), item.place, b"")
        draft.move(item.place, [text.newline, *parts, indent])


def _guarded(draft: Draft, item: _Return, indent: bytes) -> list[bytes | Moved]:
    """The tables with their comments, under those of their `#if` branches that the place lacks."""
    text = draft.text
    depth = len(draft.source.guards_at(item.place))
    lines: list[bytes | Moved] = []
    current: Sequence[Branch] = ()
    for table in item.alternatives:
        branches = bare_branches(draft.source, table.start)[depth:]
        lines += guard_transition(text, current, branches)
        current = branches
        start, end = extent_of(text, table)
        draft.delete(start, end)
        lines.append(Moved(without_heading(text, start), end, text.indent(table.start), indent))
    lines += guard_transition(text, current, ())
    return lines


def landing(draft: Draft, alternatives: Sequence[Table], function: Function, limit: int) -> int | Obstacle:
    """Before the first statement that uses the tables, else at the top of the body; never after `limit`."""
    start = alternatives[0].start
    if is_constexpr(draft, function):
        return Obstacle("table-immovable", start, "a constexpr function cannot hold a static table")
    around = _path_to_body(draft, function)
    cause: str | None = "an #if around the function or in it is not around the table, or the function is not understood"
    for place in _places(draft, alternatives, around[-1], limit) if around else ():
        cause = _obstacle_at(draft, alternatives, function, around, place)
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


def _places(draft: Draft, alternatives: Sequence[Table], body: Node, limit: int) -> Iterator[int]:
    """Each is the start of a statement of the body, or of an #if above one."""
    uses = [use.start for use in draft.source.uses(alternatives[0]).found]
    starts = [node.start_byte for node in body.named_children]
    first_need = min(*uses, draft.text.next_code(limit))
    earlier = [start for start in starts if start <= first_need]
    for statement in dict.fromkeys(earlier[-1:] + earlier[:1]):
        place = _outside_foreign_branches(draft, alternatives, statement, uses)
        follows_a_statement = draft.text.code.endswith((b";", b"{", b"}"), 0, draft.text.previous_code(place))
        if body.start_byte < place <= limit and follows_a_statement and draft.text.next_code(place) in starts:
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
    for directive in draft.text.directives_in(alternatives[0].start, place):
        if directive.name not in CONDITIONAL:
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
        for entry in table.entries:
            if entry.kernel and entry.keyword and not entry.is_qualified and not draft.lookup.is_declared(table, entry):
                return f"inside a function, `{show(entry.keyword)}` would declare {entry.kernel} as a local class"
    return None
