"""Rewraps an entry that an insertion would push past the line length.

It breaks after the macro's `(`, which ONNX Runtime's reducer reads and clang-format keeps at `ColumnLimit: 0`.
"""

from __future__ import annotations

import re

from kregmod.cpp.text import Text
from kregmod.engine.draft import Draft
from kregmod.engine.rows import RowText, broken_lines, width
from kregmod.kernels.model import Entry, Table

# MACRO(kEp, kOnnxDomain, 13, Abs)>
_CALL = re.compile(rb"\w+\((?P<arguments>[\w\s,]+)\)>")


def rewrap(draft: Draft, table: Table, entry: Entry, growth: int, limit: int) -> bool:
    """Whether it did, for an entry that gains `growth` columns at its site."""
    text = draft.text
    start, end = text.line_start(entry.start), text.line_end(entry.end)
    shift = draft.outcomes[table].indent_change
    if end - start + growth + shift <= limit and b"\t" not in text.data[start:end]:  # most entries
        return False
    lines = text.data[start:end].splitlines()
    widest = max(map(width, lines))
    if not widest <= limit < widest + growth + shift:
        return False
    call = _CALL.fullmatch(text.data, entry.site, entry.end)
    if not call or not _stands_alone(text, entry):
        return False
    is_broken_already = text.ends_line(call.start("arguments"))
    if is_broken_already:
        return False
    head = text.data[start : call.start("arguments")]
    if b"\n" in head or width(head) + growth + shift > limit:
        return False
    arguments = [argument.strip() for argument in call["arguments"].split(b",")]
    tail = text.data[call.end("arguments") + 1 : end]
    _, *rows = broken_lines(RowText(b"", arguments, tail), text.indent(entry.start), limit - shift)
    if max(map(width, rows)) + shift > limit:
        return False
    draft.replace(*call.span("arguments"), text.newline.join([b"", *rows]).removesuffix(b")" + tail))
    return True


def _stands_alone(text: Text, entry: Entry) -> bool:
    """Whether it has its lines to itself, with no comment that is aligned to that of a neighbour."""
    end = text.line_end(entry.end)
    if not text.starts_line(entry.start) or text.code[entry.end : end].strip() not in (b",", b"", b"};", b",};"):
        return False
    if not text.comments_in(entry.end, end):
        return True
    line_above = text.line_start(text.line_start(entry.start) - 1)
    end_of_line_below = text.line_end(text.next_line(end))
    trailing_comments = 0
    for comment in text.comments_in(line_above, end_of_line_below):
        if text.ends_line(comment.end) and not text.starts_line(comment.start):
            trailing_comments += 1
    return trailing_comments == 1
