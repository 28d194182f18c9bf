"""The `static_assert` that follows a table."""

from __future__ import annotations

from kregmod.plugin import Draft, Table
from kregmod_codemods.shared import LINE_LENGTH
from kregmod_codemods.validate_tables.choice import VALIDATOR, Choice
from kregmod_codemods.validate_tables.header import hand_made_validators

_OPENING = b"static_assert("
_ALIGNED = b" " * len(_OPENING)
_CONTINUED = _ALIGNED + b"    "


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
        return [*_fitted(draft, table, call, name + b"),"), _ALIGNED + b'"No entry may be null.");']
    template = table.entries[0].spelling or draft.config.entry_template.encode() + b"<"
    sentinel = template + b"void>"
    if validator.takes_sentinel:
        lines = _fitted(draft, table, call, b"%b, %b)," % (name, sentinel))
    else:
        lines = [call + name + b") &&", _CONTINUED + b"%b[0] == %b," % (name, sentinel)]
    return [*lines, _ALIGNED + b'"The disabled entry must come first, and no entry may be null.");']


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
