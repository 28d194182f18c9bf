"""clang-format indents a comment in a table like the entry below it, but like the table's head above a directive."""

from __future__ import annotations

from kregmod.cpp.text import Text
from kregmod.engine.draft import Draft
from kregmod.engine.edits import Edit
from kregmod.kernels.model import Table

_INDENT = b"    "


def entry_indent(text: Text, table: Table, offset: int) -> bytes:
    """That of the nearest entry which starts a line."""
    for entry in sorted(table.entries, key=lambda entry: abs(entry.start - offset)):
        if text.starts_line(entry.start):
            return text.indent(entry.start)
    return text.indent(table.start) + _INDENT


def reindent_comments(draft: Draft, tables: list[Table]) -> None:
    """For the comments that the edits so far put above a directive, or no longer above one."""
    old = draft.text
    edits = draft.edits()
    new = Text(draft.result())
    for table in tables:
        for comment in old.comments_in(*table.initializer):
            start = _moved(comment.start, edits)
            if start is None or not old.starts_line(comment.start):
                continue
            is_above = _is_above_directive(new, start)
            if is_above != _is_above_directive(old, comment.start):
                indent = old.indent(table.start) if is_above else entry_indent(old, table, comment.start)
                draft.replace(old.line_start(comment.start), comment.start, indent)


def _is_above_directive(text: Text, offset: int) -> bool:
    return bool(text.directives_in(offset, text.next_code(offset)))


def _moved(offset: int, edits: list[Edit]) -> int | None:
    """Where a byte is after the edits; None if they take it away."""
    shift = 0
    for start, end, written in edits:
        if start <= offset < end:
            return None
        if end <= offset:
            shift += len(written) - (end - start)
    return offset + shift
