"""Layout that edits must make: `#if` wrappers."""

from __future__ import annotations

from collections.abc import Sequence

from kregmod.cpp.preprocessor import Branch
from kregmod.cpp.text import Text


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
