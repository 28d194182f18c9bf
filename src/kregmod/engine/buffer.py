"""Collects the edits to one file. All are at the offsets of the file as it was read."""

from __future__ import annotations

from collections.abc import Iterable

from kregmod.engine.edits import Edit, Move, Moved, flatten, splice
from kregmod.engine.tidy import deletions
from kregmod.kernels.source import Source


class EditBuffer:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self._leading: list[Edit] = []
        self._edits: list[Edit] = []
        self._moves: list[Move] = []
        self._deleted: list[tuple[int, int]] = []
        self.padding: dict[int, bytes] = {}  # by the start of the line, for comments that were moved to the right

    def replace(self, start: int, end: int, text: bytes) -> None:
        self._edits.append(Edit(start, end, text))

    def insert(self, offset: int, text: bytes) -> None:
        self._edits.append(Edit(offset, offset, text))

    def insert_lines(self, offset: int, lines: Iterable[bytes], *, first: bool = False) -> None:
        """Puts whole lines at the start of a line, with the file's line ending; `first`, above others put there."""
        text = b""
        for line in lines:
            text += self._in_column(offset, line) + self.text.newline
        edits = self._leading if first else self._edits
        edits.append(Edit(offset, offset, text))

    def _in_column(self, offset: int, line: bytes) -> bytes:
        """A line that is aligned with the comment below it moves with that."""
        if offset not in self.padding:
            return line
        indent = self.text.indent(offset)
        return line.replace(indent, indent + self.padding[offset]) if line.startswith(indent) else line

    def move(self, offset: int, parts: Iterable[bytes | Moved]) -> None:
        """Inserts new text and ranges of the file, which carry their edits along. Delete each range too."""
        self._moves.append(Move(offset, tuple(parts)))

    def delete(self, start: int, end: int) -> None:
        """Deletes a span, and its lines if nothing else is on them."""
        self._deleted.append((start, end))

    def edits(self) -> list[Edit]:
        """In order, with the moves written out. Raises `Overlap` if two claim the same bytes."""
        edits = [*self._leading, *self._edits, *deletions(self.source, self._deleted)]
        return flatten(self.text.data, edits, self._moves)

    def result(self) -> bytes:
        """The file with the edits so far."""
        return splice(self.text.data, self.edits())
