"""Byte-range edits, moves that carry the edits inside them, and the change that they make to one file."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from io import BytesIO
from itertools import accumulate, pairwise
from operator import attrgetter, itemgetter
from typing import NamedTuple

from kregmod.workspace.grouping import runs_of, shared_length
from kregmod.workspace.tree import HEADERS

_RANGE = itemgetter(0, 1)
_INDENTABLE_LINE = re.compile(rb"\n(?![\r\n#])")
_CONTEXT = 3
_NEEDS_QUOTES = re.compile(rb'["\\\x00-\x1f\x7f]')
_NO_NEWLINE = b"\n\\ No newline at end of file\n"


@dataclass
class Overlap(Exception):
    """Two edits claim the same bytes."""

    offset: int


class Moved(NamedTuple):
    """A range of the file, with the edits inside it, in which `old_indent` becomes `new_indent`."""

    start: int
    end: int
    old_indent: bytes = b""
    new_indent: bytes = b""


class Edit(NamedTuple):
    start: int
    end: int
    text: bytes


class Move(NamedTuple):
    """An insertion that holds moved ranges. Whoever moves a range also deletes it."""

    offset: int
    parts: tuple[bytes | Moved, ...]


def flatten(data: bytes, edits: Iterable[Edit], moves: Sequence[Move] = ()) -> list[Edit]:
    """Sorted edits that do not overlap, with the moves written out. Insertions at one offset keep their order."""
    inside, outside = _sort_into_ranges(edits, moves)
    deleted = sorted(edit for edit in outside if not edit.text)
    for move in moves:
        parts = [part if isinstance(part, bytes) else _render(data, part, inside[part]) for part in move.parts]
        outside.append(Edit(move.offset, move.offset, b"".join(parts)))
    outside.sort(key=_RANGE)
    return _ordered([_past_deletion(edit, deleted) for edit in outside])


def _sort_into_ranges(edits: Iterable[Edit], moves: Sequence[Move]) -> tuple[dict[Moved, list[Edit]], list[Edit]]:
    """The edits that travel with each moved range, and the others, such as its deletion."""
    inside: dict[Moved, list[Edit]] = {part: [] for move in moves for part in move.parts if isinstance(part, Moved)}
    ranges = sorted(inside)
    outside = []
    for edit in edits:
        index = bisect_right(ranges, (edit.start + 1,)) - 1
        if index >= 0 and edit.end <= ranges[index].end and edit[:2] != ranges[index][:2]:
            inside[ranges[index]].append(edit)
        else:
            outside.append(edit)
    return inside, outside


def _past_deletion(edit: Edit, deleted: list[Edit]) -> Edit:
    """New lines may aim at a line that another codemod deletes; they go where the deleted lines were."""
    if edit.start == edit.end and edit.text.endswith(b"\n") and (index := bisect_right(deleted, (edit.start,))):
        offset = max(deleted[index - 1].end, edit.end)
        return Edit(offset, offset, edit.text)
    return edit


def _ordered(edits: list[Edit]) -> list[Edit]:
    edits.sort(key=_RANGE)
    for earlier, later in pairwise(edits):
        if later.start < earlier.end:
            raise Overlap(later.start)
    return edits


def _render(data: bytes, moved: Moved, edits: list[Edit]) -> bytes:
    text = splice(data, _ordered(edits), moved.start, moved.end)
    if moved.old_indent == moved.new_indent:
        return text
    if not moved.old_indent:
        return _INDENTABLE_LINE.sub(b"\n" + moved.new_indent, text)
    return text.replace(b"\n" + moved.old_indent, b"\n" + moved.new_indent)


def splice(data: bytes, edits: Iterable[Edit], position: int = 0, stop: int | None = None) -> bytes:
    """`data[position:stop]` with sorted edits made."""
    pieces: list[bytes] = []
    for start, end, text in edits:
        pieces += (data[position:start], text)
        position = end
    pieces.append(data[position:stop])
    return b"".join(pieces)


class Stage(IntEnum):
    """The order of writing. A tree builds after any number of writes, since each file needs only earlier ones."""

    NEW_HEADER = 0
    SCRIPT = 1
    HEADER = 2
    SOURCE = 3
    NEW_SOURCE = 4
    # On the way back, what a file offers goes only after its users have let go of it.
    OLD_SOURCE = 5
    CLEARED_USER = 6
    CLEARED_HEADER = 7
    OLD_HEADER = 8


@dataclass(frozen=True)
class Change:
    path: str  # relative to the root of the tree, with /
    before: bytes | None  # None for a new file
    edits: Sequence[Edit]
    counts: Mapping[str, int]
    stage: Stage
    deletes: bool = False  # then `after` is empty

    @cached_property
    def after(self) -> bytes:
        return splice(self.before or b"", self.edits)

    @property
    def result(self) -> bytes | None:
        """None for a file that is deleted."""
        return None if self.deletes else self.after


def in_writing_order(changes: Iterable[Change]) -> tuple[Change, ...]:
    return tuple(sorted(changes, key=attrgetter("stage", "path")))


def deletion(path: str, data: bytes) -> Change:
    stage = Stage.OLD_HEADER if path.endswith(HEADERS) else Stage.OLD_SOURCE
    return Change(path, data, [Edit(0, len(data), b"")], {}, stage, deletes=True)


def line_edits(before: bytes, after: bytes) -> list[Edit]:
    """The edits that turn one text into another, by whole lines."""
    from difflib import SequenceMatcher

    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, old))]
    return [
        Edit(starts[first], starts[last], b"".join(new[start:stop]))
        for kind, first, last, start, stop in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    ]


class _Run(NamedTuple):
    """Old lines from index `first` on, and the lines that replace them."""

    first: int
    old: list[bytes]
    new: list[bytes]


def _lines(data: bytes) -> list[bytes]:
    return BytesIO(data).readlines()


def offset_before(edits: Sequence[Edit], offset: int) -> int:
    """Where a place of the edited text was; for one in new text, where that edit starts."""
    growth = 0
    for start, end, text in edits:
        if offset < start + growth:
            break
        if offset < start + growth + len(text):
            return start
        growth += len(text) - (end - start)
    return offset - growth


def _groups(data: bytes, edits: Sequence[Edit]) -> list[tuple[int, int, list[Edit]]]:
    """The start and end of some whole lines, with all the edits that touch them."""
    groups: list[tuple[int, int, list[Edit]]] = []
    for edit in edits:
        is_joined = groups and (edit.start < groups[-1][1] or groups[-1][1] == len(data))
        start, _, touching = groups.pop() if is_joined else (data.rfind(b"\n", 0, edit.start) + 1, 0, [])
        touching.append(edit)
        groups.append((start, data.find(b"\n", edit.end) + 1 or len(data), touching))
    return groups


def _runs(change: Change) -> Iterator[_Run]:
    data = change.before or b""
    line = position = 0
    for start, end, edits in _groups(data, change.edits):
        line += data.count(b"\n", position, start)
        position = start
        old, new = _lines(data[start:end]), _lines(splice(data, edits, start, end))
        if old != new:
            yield _without_equal_ends(line, old, new)


def _without_equal_ends(first: int, old: list[bytes], new: list[bytes]) -> _Run:
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    same = shared_length(old, new)
    return _Run(first + same, old[same:], new[same:])


def first_changed_line(change: Change) -> int:
    return next((run.first + 1 for run in _runs(change)), 1)


def _marked(mark: bytes, lines: list[bytes]) -> bytes:
    if not lines:
        return b""
    ending = b"" if lines[-1].endswith(b"\n") else _NO_NEWLINE
    return mark + mark.join(lines) + ending


def _hunks(change: Change) -> Iterator[bytes]:
    lines = _lines(change.before or b"")
    shift = 0
    for runs in runs_of(_runs(change), lambda last, run: run.first - last.first - len(last.old) <= 2 * _CONTEXT):
        first = position = max(runs[0].first - _CONTEXT, 0)
        growth = 0
        body: list[bytes] = []
        for start, old, new in runs:
            body += _marked(b" ", lines[position:start]), _marked(b"-", old), _marked(b"+", new)
            position = start + len(old)
            growth += len(new) - len(old)
        length = min(position + _CONTEXT, len(lines)) - first
        yield b"@@ -%b +%b @@\n" % (_range(first, length), _range(first + shift, length + growth))
        yield from body
        yield _marked(b" ", lines[position : position + _CONTEXT])
        shift += growth


def _range(index: int, length: int) -> bytes:
    """Lines count from 1, but an empty range is named by the line before it."""
    return b"%d,%d" % (index + 1 if length else index, length)


def c_quote(name: bytes) -> bytes:
    """A name in the C-style quotes that git reads."""
    escaped = _NEEDS_QUOTES.sub(lambda match: b"\\%03o" % ord(match[0]), name)
    return b'"%b"' % escaped


def unified_diff(path: str, change: Change) -> bytes:
    old, new = (side + os.fsencode(path) for side in (b"a/", b"b/"))
    if _NEEDS_QUOTES.search(old):
        old, new = c_quote(old), c_quote(new)
    tab = b"\t" if b" " in old else b""  # git's way of ending a name that holds a space
    if change.before is None:
        names = b"new file mode 100644\n--- /dev/null\n+++ " + new + tab
    elif change.deletes:
        names = b"deleted file mode 100644\n--- %b\n+++ /dev/null" % (old + tab)
    else:
        names = b"--- %b\n+++ %b" % (old + tab, new + tab)
    return b"diff --git %b %b\n%b\n" % (old, new, names) + b"".join(_hunks(change))
