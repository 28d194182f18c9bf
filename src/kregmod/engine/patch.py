"""Unified diffs, built from the edits without a search for differences."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

from kregmod.engine.edits import Change, Edit, splice

_CONTEXT = 3
_NEEDS_QUOTES = re.compile(rb'["\\\x00-\x1f\x7f]')
_NO_NEWLINE = b"\n\\ No newline at end of file\n"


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


@dataclass
class _Group:
    """Whole lines, with all the edits that touch them."""

    start: int
    end: int
    edits: list[Edit]


def _groups(data: bytes, edits: Sequence[Edit]) -> list[_Group]:
    groups: list[_Group] = []
    for edit in edits:
        end = data.find(b"\n", edit.end) + 1 or len(data)
        if groups and (edit.start < groups[-1].end or groups[-1].end == len(data)):
            groups[-1].edits.append(edit)
            groups[-1].end = end
        else:
            start = data.rfind(b"\n", 0, edit.start) + 1
            groups.append(_Group(start, end, [edit]))
    return groups


def _runs(change: Change) -> Iterator[_Run]:
    data = change.before or b""
    line = 0
    position = 0
    for group in _groups(data, change.edits):
        line += data.count(b"\n", position, group.start)
        position = group.start
        old = _lines(data[group.start : group.end])
        new = _lines(splice(data, group.edits, group.start, group.end))
        if old != new:
            yield _without_equal_ends(line, old, new)


def _without_equal_ends(first: int, old: list[bytes], new: list[bytes]) -> _Run:
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    same = 0
    while same < min(len(old), len(new)) and old[same] == new[same]:
        same += 1
    return _Run(first + same, old[same:], new[same:])


def first_changed_line(change: Change) -> int:
    for run in _runs(change):
        return run.first + 1
    return 1


def _marked(mark: bytes, lines: list[bytes]) -> bytes:
    if not lines:
        return b""
    ending = b"" if lines[-1].endswith(b"\n") else _NO_NEWLINE
    return mark + mark.join(lines) + ending


def _runs_by_hunk(change: Change) -> list[list[_Run]]:
    hunks: list[list[_Run]] = []
    previous_end = 0
    for run in _runs(change):
        if not hunks or run.first - previous_end > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(run)
        previous_end = run.first + len(run.old)
    return hunks


def _hunks(change: Change) -> Iterator[bytes]:
    lines = _lines(change.before or b"")
    shift = 0
    for runs in _runs_by_hunk(change):
        first = max(runs[0].first - _CONTEXT, 0)
        position = first
        growth = 0
        body = []
        for run in runs:
            body.append(_marked(b" ", lines[position : run.first]))
            body.append(_marked(b"-", run.old))
            body.append(_marked(b"+", run.new))
            position = run.first + len(run.old)
            growth += len(run.new) - len(run.old)
        body.append(_marked(b" ", lines[position : position + _CONTEXT]))
        length = min(position + _CONTEXT, len(lines)) - first
        yield b"@@ -%b +%b @@\n" % (_range(first, length), _range(first + shift, length + growth))
        yield from body
        shift += growth


def _range(index: int, length: int) -> bytes:
    """Lines count from 1, but an empty range is named by the line before it."""
    return b"%d,%d" % (index + 1 if length else index, length)


def c_quote(name: bytes) -> bytes:
    """A name in the C-style quotes that git reads."""
    escaped = _NEEDS_QUOTES.sub(lambda match: b"\\%03o" % ord(match[0]), name)
    return b'"%b"' % escaped


def unified_diff(path: str, change: Change) -> bytes:
    old = b"a/" + os.fsencode(path)
    new = b"b/" + os.fsencode(path)
    if _NEEDS_QUOTES.search(old):
        old, new = c_quote(old), c_quote(new)
    tab = b"\t" if b" " in old else b""  # git's way of ending a name that holds a space
    if change.before is None:
        names = b"new file mode 100644\n--- /dev/null\n+++ " + new + tab
    elif change.deletes:
        names = b"deleted file mode 100644\n--- " + old + tab + b"\n+++ /dev/null"
    else:
        names = b"--- " + old + tab + b"\n+++ " + new + tab
    header = b"diff --git %b %b\n%b\n" % (old, new, names)
    return header + b"".join(_hunks(change))
