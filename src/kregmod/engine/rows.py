"""The one writer of rows: entries and declarations, wrapped at `line-length`, and the #if lines around them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kregmod.cpp.preprocessor import Branch
from kregmod.cpp.text import Text, squeeze
from kregmod.kernels.source import Source
from kregmod.workspace.setting import Setting

LINE_LENGTH = Setting("line-length", 120, r"\d+", "a number of columns, or 0 for no limit")
_CONTINUATION = b"    "
_TAB_WIDTH = 4


class RowText(NamedTuple):
    """Text of the form `head(arguments)tail`."""

    head: bytes
    arguments: list[bytes]
    tail: bytes = b""

    def on_one_line(self) -> bytes:
        return b"%b(%b)%b" % (self.head, b", ".join(self.arguments), self.tail)

    def between(self, before: bytes, after: bytes) -> RowText:
        return RowText(before + self.head, self.arguments, self.tail + after)


def declaration_text(keyword: bytes, name: bytes) -> RowText:
    """For a name such as `CLASS_NAME(a, b)`."""
    macro, _, arguments = squeeze(name).partition(b"(")
    return RowText(macro, arguments.removesuffix(b")").split(b",")).between(keyword + b" ", b";")


def width(line: bytes) -> int:
    return len(line.expandtabs(_TAB_WIDTH))


def row_lines(row: RowText, indent: bytes, limit: int, *, may_align: bool = False) -> list[bytes]:
    """On one line if that fits; else with the arguments aligned, if that may be and fits; else broken at once."""
    line = indent + row.on_one_line()
    if not limit or width(line) <= limit:
        return [line]
    if may_align:
        aligned = _filled(row, b"%b%b(" % (indent, row.head), indent + b" " * (len(row.head) + 1), limit)
        if max(map(width, aligned)) <= limit:
            return aligned
    return broken_lines(row, indent, limit)


def broken_lines(row: RowText, indent: bytes, limit: int) -> list[bytes]:
    """It breaks after the `(`, which ONNX Runtime's reducer reads and clang-format keeps at `ColumnLimit: 0`."""
    continuation = indent + (b"\t" if indent.endswith(b"\t") else _CONTINUATION)
    return [b"%b%b(" % (indent, row.head), *_filled(row, continuation, continuation, limit)]


def _filled(row: RowText, first: bytes, continuation: bytes, limit: int) -> list[bytes]:
    pieces = [argument + b"," for argument in row.arguments[:-1]]
    pieces.append(b"%b)%b" % (row.arguments[-1], row.tail))
    lines = [first + pieces[0]]
    for piece in pieces[1:]:
        if width(lines[-1]) + 1 + len(piece) <= limit:
            lines[-1] += b" " + piece
        else:
            lines.append(continuation + piece)
    return lines


def guard_transition(text: Text, old: Sequence[Branch], new: Sequence[Branch]) -> list[bytes]:
    """The directive lines that lead from inside the branches `old` to inside `new`."""
    shorter = min(len(old), len(new))
    same = 0
    while same < shorter and old[same] == new[same]:
        same += 1
    closed, opened = list(old[same:]), list(new[same:])
    if same < shorter and opened[0][: len(closed[0])] == closed[0]:  # a later branch of the same #if
        passed = closed.pop(0)
        opened[0] = opened[0][len(passed) :]
    lines = []
    for branch in reversed(closed):
        lines.append(text.indent(branch[0].start) + b"#endif")
    for branch in opened:
        for directive in branch:
            lines.append(text.indent(directive.start) + text.data[directive.start : directive.end])
    return lines


def bare_branches(source: Source, offset: int) -> list[Branch]:
    """The `#if` branches around a place, without the comments at the ends of their lines, for writing them again."""
    branches = []
    for branch in source.preprocessor.branches_at(offset):
        directives = []
        for directive in branch:
            body = directive.body.rstrip()
            directives.append(directive._replace(end=directive.body_start + len(body), body=body))
        branches.append(tuple(directives))
    return branches
