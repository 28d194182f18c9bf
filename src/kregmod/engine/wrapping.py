"""Rewraps an entry that an insertion would push past the line length.

It breaks after the macro's `(`, which ONNX Runtime's reducer reads and clang-format keeps at `ColumnLimit: 0`.
"""

from __future__ import annotations

import re

from kregmod.cpp.text import Text
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Entry, Table

# MACRO(kEp, kOnnxDomain, 13, Abs)>
_CALL = re.compile(rb"\w+\((?P<arguments>[\w\s,]+)\)>")
_CONTINUATION = b"    "
_TAB_WIDTH = 4


def rewrap(draft: Draft, table: Table, entry: Entry, growth: int, limit: int) -> bool:
    """Whether it did, for an entry that gains `growth` columns at its site."""
    text = draft.text
    start, end = text.line_start(entry.start), text.line_end(entry.end)
    shift = draft.outcomes[table].indent_change
    if end - start + growth + shift <= limit and b"\t" not in text.data[start:end]:  # most entries
        return False
    lines = text.data[start:end].splitlines()
    widest = max(map(_width, lines))
    if not widest <= limit < widest + growth + shift:
        return False
    call = _CALL.fullmatch(text.data, entry.site, entry.end)
    if not call or not _stands_alone(text, entry):
        return False
    is_broken_already = text.ends_line(call.start("arguments"))
    if is_broken_already:
        return False
    head = text.data[start : call.start("arguments")]
    if b"\n" in head or _width(head) + growth + shift > limit:
        return False
    indent = text.indent(entry.start)
    indent += b"\t" if indent.endswith(b"\t") else _CONTINUATION
    arguments = [argument.strip() for argument in call["arguments"].split(b",")]
    rows = _fill(arguments, text.data[call.end("arguments") : end], limit - shift - _width(indent))
    if rows is None:
        return False
    line_break = text.newline + indent
    draft.replace(*call.span("arguments"), line_break + line_break.join(rows))
    return True


def _width(line: bytes) -> int:
    return len(line.expandtabs(_TAB_WIDTH))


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


def _fill(arguments: list[bytes], tail: bytes, room: int) -> list[bytes] | None:
    """The arguments in as few rows as they fit, with the tail after the last; None if one does not fit at all."""
    words = [argument + b"," for argument in arguments[:-1]]
    words.append(arguments[-1] + tail)
    rows = [words[0]]
    for word in words[1:]:
        if len(rows[-1]) + 1 + len(word) <= room:
            rows[-1] += b" " + word
        else:
            rows.append(word)
    if max(map(len, rows)) > room:
        return None
    rows[-1] = rows[-1].removesuffix(tail)
    return rows
