"""The inverse of hoist-tables: moves each table into the function that uses it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kregmod.cpp.preprocessor import Branch
from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.engine.edits import Moved
from kregmod.engine.rows import bare_branches, guard_transition
from kregmod.kernels.model import Obstacle, Table
from kregmod.messages.engine import message_for
from kregmod_codemods.hoist_tables.landing import landing
from kregmod_codemods.hoist_tables.messages import TABLE_NOT_HOISTED, TABLES_MADE_LOCAL, UNDO_MESSAGES
from kregmod_codemods.hoist_tables.moving import extent_of, without_heading
from kregmod_codemods.hoist_tables.names import TABLE_NAME, free_name, table_name
from kregmod_codemods.shared import TABLE_SHARED, TEXT_DROPPED
from kregmod_codemods.table_users import sole_user, words_in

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
    twins: list[Table]  # tables of one name, in the branches of an #if
    function: Function
    place: int


def move_into_functions(draft: Draft, tables: Sequence[Table], name: bytes) -> dict[Table, Obstacle]:
    """Makes each table local to the one function that uses it, as `name`. Returns why the others stay."""
    obstacles = {}
    returns: list[_Return] = []
    for twins in reversed(_twins_of(draft, tables)):
        found = _plan_return(draft, twins, tables, returns)
        if isinstance(found, Obstacle):
            obstacles.update({table: found for table in twins if table in tables})
        else:
            returns.insert(0, found)
    taken: set[tuple[Span, bytes]] = set()
    for item in returns:
        _quote_own_name(draft, item)
        _rename(draft, item.twins, _free_name(draft, item, name, taken))
        _move(draft, item)
    return obstacles


def _twins_of(draft: Draft, tables: Sequence[Table]) -> list[list[Table]]:
    groups: dict[object, list[Table]] = {}
    for table in draft.source.tables:
        if table.function is None:
            groups.setdefault((table.namespace, table.name), []).append(table)
    return [twins for twins in groups.values() if not set(twins).isdisjoint(tables)]


def _plan_return(
    draft: Draft, twins: list[Table], allowed: Sequence[Table], later: list[_Return]
) -> _Return | Obstacle:
    if not set(twins).issubset(allowed):
        return Obstacle("table-immovable", twins[0].start, "its twin in another #if branch stays in place")
    function = sole_user(draft, twins)
    if isinstance(function, Obstacle):
        return function
    limit = function.body.end - 1
    for other in later:  # the tables of one function keep their order
        if other.function.body == function.body:
            limit = min(limit, other.place)
    place = landing(draft, twins, function, limit)
    return place if isinstance(place, Obstacle) else _Return(twins, function, place)


def _quote_own_name(draft: Draft, item: _Return) -> None:
    table = item.twins[0]
    local = replace(table, function=item.function, namespace=draft.source.namespace_at(item.place))
    if not re.fullmatch(rb"%b(?:_\d+)?|%b" % (table_name(draft, local), _LOCAL_NAME), table.name):
        draft.report(TEXT_DROPPED, table.start, f"the table was named `{show(table.name)}`")


def _free_name(draft: Draft, item: _Return, name: bytes, taken: set[tuple[Span, bytes]]) -> bytes:
    """In a merge, the name that the table has on the old side comes first."""
    table = item.twins[0]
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


def _rename(draft: Draft, twins: Sequence[Table], name: bytes) -> None:
    text = draft.text
    for use in draft.source.uses(twins[0]).found:
        start = use.start
        for _ in use.qualifier:
            start = text.previous_code(start) - 1
        comments = b""
        for comment in text.comments_in(start, use.start):
            comments += text.data[comment.start : comment.end] + text.newline
        draft.replace(start, use.end, comments + name)
    for table in twins:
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
    for table in item.twins:
        branches = bare_branches(draft.source, table.start)[depth:]
        lines += guard_transition(text, current, branches)
        current = branches
        start, end = extent_of(text, table)
        draft.delete(start, end)
        lines.append(Moved(without_heading(text, start), end, text.indent(table.start), indent))
    lines += guard_transition(text, current, ())
    return lines
