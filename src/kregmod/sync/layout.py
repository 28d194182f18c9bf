"""Wraps a new row as its neighbours are wrapped."""

from __future__ import annotations

from kregmod.cpp.text import Text
from kregmod.sync.spelling import Call
from kregmod.sync.spots import Row

_COLUMNS = 120
_CONTINUATION = b"    "
_LONG_ROWS_ASKED = 10
_NEARBY = 40  # rows
_A_LITTLE = 4  # columns
_RARELY = 4  # long lines for each wrapped one


def laid_out(call: Call, indent: bytes, text: Text, neighbours: list[Row]) -> list[bytes]:
    """The lines of a call. One that is too long is wrapped, unless the nearest long rows rarely are."""
    line = indent + call.on_one_line()
    if _width(line) <= _COLUMNS:
        return [line]
    wrapped, unwrapped = _long_rows(text, neighbours, _width(line))
    if len(unwrapped) > _RARELY * len(wrapped):
        return [line]
    opening = b"%b%b(" % (indent, call.head)
    pieces = [argument + b"," for argument in call.arguments[:-1]]
    pieces.append(b"%b)%b" % (call.arguments[-1], call.tail))
    aligned = _filled(opening, indent + b" " * (len(call.head) + 1), pieces)
    breaks_at_once = bool(wrapped) and text.data[wrapped[0].start : text.line_end(wrapped[0].start)].endswith(b"(")
    if not breaks_at_once and max(map(_width, aligned)) <= _COLUMNS:
        return aligned
    return [opening, *_filled(indent + _CONTINUATION, indent + _CONTINUATION, pieces)]


def _long_rows(text: Text, neighbours: list[Row], width: int) -> tuple[list[Row], list[Row]]:
    """The nearest rows that are wrapped, and those that run past the limit."""
    wraps_at_all = any(text.line_end(row.start) < row.end for row in neighbours[:_NEARBY])
    # Where lines are wrapped, one that is a little too long does not excuse one that is far too long.
    least = max(width - _A_LITTLE, _COLUMNS) if wraps_at_all else _COLUMNS
    wrapped, unwrapped = [], []
    for row in neighbours:
        if text.line_end(row.start) < row.end:
            wrapped.append(row)
        elif text.starts_line(row.start) and _width(text.data[text.line_start(row.start) : row.end]) >= least:
            unwrapped.append(row)
        if len(wrapped) + len(unwrapped) == _LONG_ROWS_ASKED:
            break
    return wrapped, unwrapped


def _filled(first: bytes, continuation: bytes, pieces: list[bytes]) -> list[bytes]:
    lines = [first + pieces[0]]
    for piece in pieces[1:]:
        if _width(lines[-1]) + 1 + len(piece) <= _COLUMNS:
            lines[-1] += b" " + piece
        else:
            lines.append(continuation + piece)
    return lines


def _width(line: bytes) -> int:
    return len(line.expandtabs(4))
