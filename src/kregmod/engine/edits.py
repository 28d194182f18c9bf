"""Byte-range edits, and moves that carry the edits inside them."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Overlap(Exception):
    """Two edits claim the same bytes."""

    def __init__(self, offset: int) -> None:
        super().__init__(offset)
        self.offset = offset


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
    ranges = sorted(part for move in moves for part in move.parts if isinstance(part, Moved))
    starts = [moved.start for moved in ranges]
    inside: dict[Moved, list[Edit]] = {moved: [] for moved in ranges}
    outside = []
    for edit in edits:
        index = bisect_right(starts, edit[0]) - 1
        if index >= 0 and edit[1] <= ranges[index].end and edit[:2] != ranges[index][:2]:
            inside[ranges[index]].append(edit)
        else:
            outside.append(edit)
    deleted = sorted(edit for edit in outside if not edit.text)
    for offset, parts in moves:
        texts = (part if isinstance(part, bytes) else _render(data, part, inside[part]) for part in parts)
        outside.append(Edit(offset, offset, b"".join(texts)))
    return _ordered([_past_deletion(edit, deleted) for edit in sorted(outside, key=lambda edit: edit[:2])])


def _past_deletion(edit: Edit, deleted: list[Edit]) -> Edit:
    """New lines may aim at a line that another codemod deletes; they go where the deleted lines were."""
    if edit.start == edit.end and edit.text.endswith(b"\n") and (index := bisect_right(deleted, (edit.start,))):
        end = max(deleted[index - 1].end, edit.end)
        return Edit(end, end, edit.text)
    return edit


def _ordered(edits: list[Edit]) -> list[Edit]:
    edits.sort(key=lambda edit: edit[:2])
    position = 0
    for start, end, _ in edits:
        if start < position:
            raise Overlap(start)
        position = end
    return edits


def _render(data: bytes, moved: Moved, edits: list[Edit]) -> bytes:
    text = splice(data, _ordered(edits), moved.start, moved.end)
    if moved.old_indent == moved.new_indent:
        return text
    if not moved.old_indent:
        return re.sub(rb"\n(?![\r\n#])", b"\n" + moved.new_indent, text)
    return text.replace(b"\n" + moved.old_indent, b"\n" + moved.new_indent)


def splice(data: bytes, edits: Iterable[Edit], position: int = 0, stop: int | None = None) -> bytes:
    pieces: list[bytes] = []
    for start, end, text in edits:
        pieces += (data[position:start], text)
        position = end
    pieces.append(data[position:stop])
    return b"".join(pieces)
