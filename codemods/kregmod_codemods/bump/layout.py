"""Copies a call with other arguments, and lays it out as clang-format would."""

from __future__ import annotations

import re
from typing import NamedTuple

from kregmod.cpp.spans import Span
from kregmod.cpp.text import Text
from kregmod.cpp.tokens import level_end, list_items
from kregmod.engine.edits import Edit, splice

_CALL = re.compile(rb"[\s;]*(\w+)\s*(?=\()")


class WrittenCall(NamedTuple):
    name: Span
    arguments: list[Span]  # without the white space around them
    end: int  # after a `;` that follows at once


def macro_call_at(code: bytes, start: int) -> WrittenCall | None:
    """`code` has no line splices."""
    found = _CALL.match(code, start)
    if not found:
        return None
    end = level_end(code, found.end() + 1)
    arguments = []
    for first, last in list_items(code, found.end() + 1, end, b"()"):
        text = code[first:last]
        arguments.append(Span(last - len(text.lstrip()), first + len(text.rstrip())))
    return WrittenCall(Span(*found.span(1)), arguments, end + 1 + code.startswith(b";", end + 1))


def copied(text: Text, call: WrittenCall, name: bytes, place: int, argument: bytes) -> bytes:
    """The call under another name, with another text for one argument. Lines that hang on its bracket move along."""
    edits = [Edit(*call.name, name), Edit(*call.arguments[place], argument)]
    first, *others = splice(text.data, edits, call.name.start, call.end).split(b"\n")
    column = call.arguments[0].start - text.line_start(call.name.start)
    if text.line_start(call.arguments[0].start) == text.line_start(call.name.start):
        shifted = b" " * (column + len(name) - (call.name.end - call.name.start))
        others = [shifted + line[column:] if line.startswith(b" " * column) else line for line in others]
    return b"\n".join([first, *others])


def with_aligned_splices(define: bytes, newline: bytes) -> bytes:
    """A `#define` with its backslashes in one column."""
    *lines, last = [line.rstrip().removesuffix(b"\\").rstrip() for line in define.split(b"\n")]
    width = max(map(len, [*lines, last]))
    return newline.join([*(line.ljust(width) + b" \\" for line in lines), last])
