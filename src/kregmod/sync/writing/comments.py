"""Keeps the comments around new and removed rows where clang-format wants them."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate

from kregmod.cpp.text import Text
from kregmod.engine.draft import Draft
from kregmod.engine.edits import Edit
from kregmod.kernels.model import Table
from kregmod.sync.writing.listing import nearest

_INDENT = b"    "
_BEFORE_A_COMMENT = 2  # blanks


def entry_indent(text: Text, table: Table, offset: int) -> bytes:
    """That of the nearest entry which starts a line."""
    for entry in nearest(table.entries, offset):
        if text.starts_line(entry.start):
            return text.indent(entry.start)
    return text.indent(table.start) + _INDENT


def reindent_comments(draft: Draft, tables: list[Table]) -> None:
    """A comment in a table is indented like the entry below it, but like the table's head above a directive."""
    old = draft.text
    shifts = _Shifts(draft.edits())
    new = Text(draft.result())
    for table in tables:
        for comment in old.comments_in(*table.initializer):
            start = shifts.of(comment.start)
            if start is None or not old.starts_line(comment.start):
                continue
            is_above = _is_above_directive(new, start)
            if is_above != _is_above_directive(old, comment.start):
                indent = old.indent(table.start) if is_above else entry_indent(old, table, comment.start)
                draft.replace(old.line_start(comment.start), comment.start, indent)


def realign_comments(draft: Draft) -> None:
    """Comments at the ends of adjacent lines share a column. Those that were not so aligned stay as they are."""
    old = draft.text
    shifts = _Shifts(draft.edits())
    before = _paddings(old)
    after = _paddings(Text(draft.result()))
    for start, padding in before.items():
        moved = shifts.of(start)
        if moved is None or after.get(moved, padding) == padding:
            continue
        blanks = start - padding
        is_aligned = old.data[blanks:start].isspace() and not old.data[blanks - 1 : blanks].isspace()
        if is_aligned and shifts.of(blanks) is not None:
            draft.replace(blanks, start, b" " * after[moved])


def _paddings(text: Text) -> dict[int, int]:
    """For each comment after code, by its start, the number of blanks that aligns it with its neighbours."""
    groups: list[dict[int, int]] = []
    following_line = -1
    for start, end in text.comments:
        line = text.line_start(start)
        if not text.data.startswith(b"//", start) or not text.code[line:start].strip():
            continue
        if line != following_line:
            groups.append({})
        groups[-1][start] = len(text.data[line:start].rstrip())
        following_line = text.next_line(end)
    paddings = {}
    for widths in groups:
        column = max(widths.values()) + _BEFORE_A_COMMENT
        for start, width in widths.items():
            paddings[start] = column - width
    return paddings


def _is_above_directive(text: Text, offset: int) -> bool:
    return bool(text.directives_in(offset, text.next_code(offset)))


class _Shifts:
    """Where the bytes of a file are after some edits."""

    def __init__(self, edits: list[Edit]) -> None:
        self._edits = edits
        self._growth = [0, *accumulate(len(text) - (end - start) for start, end, text in edits)]

    def of(self, offset: int) -> int | None:
        """None if the edits take it away."""
        done = bisect_right(self._edits, offset, key=lambda edit: edit.end)
        is_taken = done < len(self._edits) and self._edits[done].start <= offset
        return None if is_taken else offset + self._growth[done]
