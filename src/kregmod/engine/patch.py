"""Unified diffs, built from the edits without a search for differences."""

import os
import re
from collections.abc import Iterator
from io import BytesIO
from itertools import accumulate
from typing import NamedTuple

from kregmod.engine.change import Change
from kregmod.engine.edits import Edit, splice

_CONTEXT = 3
_NO_NEWLINE = b"\n\\ No newline at end of file\n"


class _Run(NamedTuple):
    """Old lines from index `first` on, and the lines that replace them."""

    first: int
    old: list[bytes]
    new: list[bytes]


def _lines(data: bytes) -> list[bytes]:
    return BytesIO(data).readlines()


def line_edits(before: bytes, after: bytes) -> list[Edit]:
    """Edits for a rewrite that gives only its result."""
    old, new = _lines(before), _lines(after)
    offsets = [0, *accumulate(map(len, old))]
    if len(old) == len(new):
        return [Edit(offsets[index], offsets[index + 1], line) for index, line in enumerate(new) if line != old[index]]
    from difflib import SequenceMatcher

    return [
        Edit(offsets[first], offsets[last], b"".join(new[new_first:new_last]))
        for tag, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]


def _runs(change: Change) -> Iterator[_Run]:
    data = change.before or b""
    groups: list[tuple[int, int, list[Edit]]] = []
    for edit in change.edits:
        end = data.find(b"\n", edit.end) + 1 or len(data)
        if groups and (edit.start < groups[-1][1] or groups[-1][1] == len(data)):
            groups[-1][2].append(edit)
            groups[-1] = (groups[-1][0], end, groups[-1][2])
        else:
            groups.append((data.rfind(b"\n", 0, edit.start) + 1, end, [edit]))
    line = position = 0
    for start, end, edits in groups:
        line += data.count(b"\n", position, start)
        position = start
        old, new = _lines(data[start:end]), _lines(splice(data, edits, start, end))
        while old and new and old[-1] == new[-1]:
            del old[-1], new[-1]
        same = next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
        same = min(len(old), len(new)) if same is None else same
        if old != new:
            yield _Run(line + same, old[same:], new[same:])


def first_changed_line(change: Change) -> int:
    return next((run.first + 1 for run in _runs(change)), 1)


def _marked(mark: bytes, lines: list[bytes]) -> bytes:
    if not lines:
        return b""
    return mark + mark.join(lines) + (b"" if lines[-1].endswith(b"\n") else _NO_NEWLINE)


def _hunks(change: Change) -> Iterator[bytes]:
    lines = _lines(change.before or b"")
    hunks: list[list[_Run]] = []
    for run in _runs(change):
        if hunks and run.first - hunks[-1][-1].first - len(hunks[-1][-1].old) <= 2 * _CONTEXT:
            hunks[-1].append(run)
        else:
            hunks.append([run])
    shift = 0
    for runs in hunks:
        first = position = max(runs[0].first - _CONTEXT, 0)
        body: list[bytes] = []
        for run in runs:
            body += (_marked(b" ", lines[position : run.first]), _marked(b"-", run.old), _marked(b"+", run.new))
            position = run.first + len(run.old)
        body.append(_marked(b" ", lines[position : position + _CONTEXT]))
        old_length = min(position + _CONTEXT, len(lines)) - first
        new_length = old_length + sum(len(run.new) - len(run.old) for run in runs)
        ranges = (first + bool(old_length), old_length, first + shift + bool(new_length), new_length)
        yield b"@@ -%d,%d +%d,%d @@\n" % ranges + b"".join(body)
        shift += new_length - old_length


def c_quote(name: bytes) -> bytes:
    """A name in the C-style quotes that git reads."""
    return b'"%b"' % re.sub(rb'["\\\x00-\x1f\x7f]', lambda byte: b"\\%03o" % byte[0][0], name)


def unified_diff(path: str, change: Change) -> bytes:
    old, new = (side + os.fsencode(path) for side in (b"a/", b"b/"))
    if re.search(rb'["\\\x00-\x1f\x7f]', old):
        old, new = c_quote(old), c_quote(new)
    tab = b"\t" if b" " in old else b""  # git's way of ending a name that holds a space
    origin = b"new file mode 100644\n--- /dev/null" if change.before is None else b"--- " + old + tab
    return b"diff --git %b %b\n%b\n+++ %b\n" % (old, new, origin, new + tab) + b"".join(_hunks(change))
