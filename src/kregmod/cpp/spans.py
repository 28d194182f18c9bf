"""Stretches of a file, by byte offsets."""

import re
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int

    def holds(self, offset: int) -> bool:
        return self.start <= offset < self.end


class Directive(NamedTuple):
    start: int
    end: int
    name: bytes
    body: bytes  # what follows the name, with comments and line splices blank

    @property
    def included(self) -> bytes:
        """What an #include names, with its quotes or angle brackets; empty for any other directive."""
        return self.body.strip() if self.name == b"include" else b""

    @property
    def body_start(self) -> int:
        return self.end - len(self.body)


def blank(buffer: bytearray, start: int, end: int) -> None:
    buffer[start:end] = b" " * (end - start)


def end_of(pattern: re.Pattern[bytes], data: bytes | bytearray, offset: int) -> int:
    """Where `pattern` stops matching, from `offset` on."""
    match = pattern.match(data, offset)
    return match.end() if match else offset


def position_in(data: bytes, offset: int) -> tuple[int, int]:
    """Line and column, from 1, in a file that could not be made a `Text`."""
    line = data.count(b"\n", 0, offset) + 1
    column = offset - data.rfind(b"\n", 0, offset)
    return line, column


def offsets_of(data: bytes, piece: bytes) -> list[int]:
    """Every place at which `piece` starts."""
    offsets = []
    offset = data.find(piece)
    while offset >= 0:
        offsets.append(offset)
        offset = data.find(piece, offset + 1)
    return offsets
