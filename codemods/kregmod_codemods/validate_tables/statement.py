"""The `static_assert` that follows a table, unless it would fail a build that works today."""

from __future__ import annotations

from kregmod.cpp.spans import Span
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.engine.rows import LINE_LENGTH
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.tables.checks import NOT_NULL, SENTINEL_FIRST
from kregmod.workspace.settings import VALIDATOR
from kregmod_codemods.shared import NEEDS_CODEMOD
from kregmod_codemods.validate_tables.choice import Choice
from kregmod_codemods.validate_tables.header import hand_made_validators
from kregmod_codemods.validate_tables.messages import FIXED_SIZE, MAY_BE_EMPTY, NOT_CHECKABLE, NULL_ENTRY

_OPENING = b"static_assert("
_ALIGNED = b" " * len(_OPENING)
_CONTINUED = _ALIGNED + b"    "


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


def add_check(draft: Draft, table: Table, validator: Choice) -> None:
    text = draft.text
    line_break = text.newline + text.indent(table.start)
    statement = line_break + line_break.join(_lines(draft, table, validator))
    end = text.trail_end(table.end)
    if text.ends_line(end):
        draft.insert(end, statement)
    elif table.function is None or draft.outcomes[table].local:  # the reducer needs it on lines of its own
        draft.insert(table.end, statement + line_break)
    else:
        draft.insert(table.end, statement)
    draft.counts["checks_added"] += 1


def _lines(draft: Draft, table: Table, validator: Choice) -> list[bytes]:
    name = draft.outcomes[table].name
    call = _OPENING + _callee(draft, table, validator) + b"("
    if not table.has_sentinel:
        arguments = b"%b, %b[0])," % (name, name) if validator.needs_two_arguments else name + b"),"
        return [*_fitted(draft, table, call, arguments), _ALIGNED + NOT_NULL + b");"]
    template = table.entries[0].spelling or draft.config.entry_template.encode() + b"<"
    sentinel = template + b"void>"
    if validator.takes_sentinel:
        lines = _fitted(draft, table, call, b"%b, %b)," % (name, sentinel))
    else:
        lines = [call + name + b") &&", _CONTINUED + b"%b[0] == %b," % (name, sentinel)]
    return [*lines, _ALIGNED + SENTINEL_FIRST + b");"]


def _fitted(draft: Draft, table: Table, call: bytes, arguments: bytes) -> list[bytes]:
    indent = len(draft.text.indent(table.start)) + draft.outcomes[table].indent_change
    if 0 < draft.config.get(LINE_LENGTH) < indent + len(call + arguments):
        return [call, _CONTINUED + arguments]
    return [call + arguments]


def _callee(draft: Draft, table: Table, validator: Choice) -> bytes:
    """Qualified, unless it is the only validator and its namespace is around the table."""
    is_around = draft.outcomes[table].namespace[: len(validator.namespace)] == validator.namespace
    if is_around and (validator.path == draft.path or not hand_made_validators(draft)):
        return VALIDATOR
    return b"::".join((b"", *filter(None, validator.namespace), VALIDATOR))


def replace_check(draft: Draft, table: Table, check: Span, validator: Choice) -> None:
    line_break = draft.text.newline + draft.text.indent(check.start)
    draft.replace(check.start, check.end, line_break.join(_lines(draft, table, validator)))
    draft.counts["checks_added"] += 1
