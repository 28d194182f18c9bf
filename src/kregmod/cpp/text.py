"""A file's bytes, and a copy of equal length in which comments, directives and string contents are blank."""

import re
from bisect import bisect_left, bisect_right
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.limits import MAX_FILE_BYTES, Unreadable

WORD = re.compile(rb"[A-Za-z_]\w*")
WORD_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
SPACES = b" \t\r\n\f\v"
UTF16_MARKS = (BOM_UTF16_LE, BOM_UTF16_BE)

_LINE_COMMENT = rb"//(?:[^\\\r\n]++|\\(?:\r?\n)?|\r(?!\n))*"
STRING = rb'"(?:[^"\\\r\n]++|\\\r?[\s\S])*"?'  # as for a compiler, an open one runs to the end of its line
_CHARACTER = rb"'(?:[^'\\\n]|\\.){1,16}'"
_TOKEN = re.compile(rb"%b|/\*|%b|%b|#" % (_LINE_COMMENT, STRING, _CHARACTER))
_DIRECTIVE = re.compile(
    rb"#(?:[^\\\r\n/\"']++|\\(?:\r?\n)?|/\*[\s\S]*?(?:\*/|\Z)|%b|%b|%b|[/\"'])*" % (_LINE_COMMENT, STRING, _CHARACTER)
)
_DIRECTIVE_NAME = re.compile(rb"#\s*(\w*)")
_SPLICE = re.compile(rb"\\(?=\r?\n)")
_RAW_PREFIX = re.compile(rb"(?<!\w)(?:u8|[uUL])?R\Z")
_RAW_OPENING = re.compile(rb'"([^\s()\\]{0,16})\(')
_NUMBER_BEFORE = re.compile(rb"(?<![\w'])\d[\w'.]*\Z")
_CONFLICT = re.compile(rb"<<<<<<<+(?: .*)?\r?\n")
_QUALIFIER = re.compile(rb"(?:::\s*)?(?:\b\w+\s*::\s*)*\Z")
_BLANKS = re.compile(rb"[ \t]*")
_SPACE = re.compile(rb"\s*")
_LOOK_BACK = 256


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
    def body_start(self) -> int:
        return self.end - len(self.body)


def show(text: bytes) -> str:
    """Source text for a message, on one line."""
    return b" ".join(text.split()).decode(errors="replace")


def squeeze(text: bytes) -> bytes:
    return text.translate(None, SPACES)


def blank(buffer: bytearray, start: int, end: int) -> None:
    buffer[start:end] = b" " * (end - start)


def words_with(code: bytes, piece: bytes) -> Iterator[Span]:
    """Every identifier in `code` that contains `piece`."""
    start = code.find(piece)
    while start >= 0:
        end = start + len(piece)
        while start and code[start - 1] in WORD_BYTES:
            start -= 1
        while end < len(code) and code[end] in WORD_BYTES:
            end += 1
        yield Span(start, end)
        start = code.find(piece, end)


def conflict_marker(data: bytes) -> int | None:
    """The offset of the first marker that an unfinished merge left."""
    start = data.find(b"<<<<<<<")
    while start >= 0:
        if (start == 0 or data[start - 1] == ord("\n")) and _CONFLICT.match(data, start):
            return start if data.find(b"\n>>>>>>>", start) >= 0 else None
        start = data.find(b"<<<<<<<", start + 7)
    return None


class Text:
    """`code` has the offsets of `data`, so what is found in one can be read from the other."""

    def __init__(self, data: bytes) -> None:
        _reject_unreadable(data)
        self.data = data
        self.start = len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0
        self.comments: list[Span] = []
        self.directives: list[Directive] = []
        masked = bytearray(data)
        blank(masked, 0, self.start)
        self._mask(masked, self.start, len(data), in_directive=False)
        self.code = bytes(masked)

    def _mask(self, masked: bytearray, position: int, stop: int, *, in_directive: bool) -> None:
        data = self.data
        while match := _TOKEN.search(data, position, stop):
            start, position = match.span()
            first = data[start]
            if first == ord("/"):
                if data[start + 1] == ord("*"):
                    position = data.find(b"*/", position, stop) + 2
                    if position < 2:
                        raise Unreadable("unparsable", start, "this comment never ends")
                self.comments.append(Span(start, position))
                masked[start:position] = b" " * (position - start)
            elif first == ord("#"):
                before = masked[max(start - _LOOK_BACK, 0) : start].rstrip(b" \t\f\v")
                if not in_directive and (not before or before.endswith(b"\n")):
                    position = self._mask_directive(masked, start)
                elif not in_directive and before.endswith((b";", b"{", b"}")):  # a new line would make it a directive
                    raise Unreadable("unparsable", start, "this # does not start its line")
            elif first == ord("'"):
                if _NUMBER_BEFORE.search(data, max(start - 40, 0), start):  # 1'000
                    position = start + 1
                else:
                    masked[start + 1 : position - 1] = b"x".ljust(position - start - 2)
            elif data[start - 1] == ord("R") and (opening := self._raw_opening(start)):
                closing = b")" + opening[1] + b'"'
                position = data.find(closing, opening.end(), stop) + len(closing)
                if position < len(closing):
                    raise Unreadable("unparsable", start, "this raw string never ends")
                masked[start - 1 : position - 1] = b' "'.ljust(position - start)
            elif not in_directive:
                blank(masked, start + 1, max(position - (data[position - 1] == first), start + 1))

    def _raw_opening(self, quote: int) -> re.Match[bytes] | None:
        return _RAW_PREFIX.search(self.data, max(quote - 3, 0), quote) and _RAW_OPENING.match(self.data, quote)

    def _mask_directive(self, masked: bytearray, start: int) -> int:
        end = end_of(_DIRECTIVE, self.data, start)
        self._mask(masked, start + 1, end, in_directive=True)
        line = _SPLICE.sub(b" ", bytes(masked[start:end]))
        name_end = end_of(_DIRECTIVE_NAME, line, 0)
        self.directives.append(Directive(start, end, line[1:name_end].strip(), line[name_end:]))
        blank(masked, start, end)
        return end

    @cached_property
    def newline(self) -> bytes:
        sample = self.data[:65536]
        return b"\r\n" if 2 * sample.count(b"\r\n") > sample.count(b"\n") else b"\n"

    def line_start(self, offset: int) -> int:
        return self.data.rfind(b"\n", 0, offset) + 1 or min(self.start, offset)

    def next_line(self, offset: int) -> int:
        return self.data.find(b"\n", offset) + 1 or len(self.data)

    def line_end(self, offset: int) -> int:
        """Where the line ends, before its line ending."""
        end = self.data.find(b"\n", offset)
        return len(self.data) if end < 0 else end - (end > offset and self.data[end - 1] == ord("\r"))

    def indent(self, offset: int) -> bytes:
        start = self.line_start(offset)
        return self.data[start : end_of(_BLANKS, self.data, start)]

    def starts_line(self, offset: int) -> bool:
        return end_of(_BLANKS, self.data, self.line_start(offset)) >= offset

    def ends_line(self, offset: int) -> bool:
        end = end_of(_BLANKS, self.data, offset)
        return self.data[end : end + 1] in (b"", b"\r", b"\n")

    def next_code(self, offset: int) -> int:
        """The offset of the first code at or after `offset`."""
        return end_of(_SPACE, self.code, offset)

    def previous_code(self, offset: int) -> int:
        """The offset just past the last code before `offset`."""
        while offset > 0:
            start = max(offset - _LOOK_BACK, 0)
            if kept := len(self.code[start:offset].rstrip()):
                return start + kept
            offset = start
        return 0

    def qualifier_before(self, offset: int) -> bytes:
        """The `a::b::` before a name, without white space."""
        before = self.code[max(offset - _LOOK_BACK, 0) : offset]
        match = _QUALIFIER.search(before) if before.rstrip().endswith(b"::") else None
        return squeeze(match[0]) if match else b""

    def comments_in(self, start: int, end: int) -> list[Span]:
        return self.comments[bisect_left(self.comments, (start,)) : bisect_left(self.comments, (end,))]

    def directives_in(self, start: int, end: int) -> list[Directive]:
        return self.directives[bisect_left(self.directives, (start,)) : bisect_left(self.directives, (end,))]

    def lead_start(self, offset: int) -> int:
        """Where the comments start that stand directly above `offset`, on lines of their own."""
        index = bisect_left(self.comments, (offset,))
        while index:
            index -= 1
            start, end = self.comments[index]
            if offset - end > _LOOK_BACK:
                break
            gap = self.data[end:offset]
            if gap.strip() or gap.count(b"\n") > 1 or not self.starts_line(start):
                break
            offset = start
        return offset

    def trail_end(self, offset: int) -> int:
        """Where the comments end that follow `offset` on its line."""
        index = bisect_left(self.comments, (offset,))
        while index < len(self.comments) and end_of(_BLANKS, self.data, offset) == self.comments[index].start:
            offset = self.comments[index].end
            index += 1
        return offset

    def position(self, offset: int) -> tuple[int, int]:
        """Line and column (in bytes), from 1."""
        return bisect_right(self._line_starts, offset), offset - self.line_start(offset) + 1

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(rb"\n", self.data))]


def end_of(pattern: re.Pattern[bytes], data: bytes | bytearray, offset: int) -> int:
    """Where `pattern` stops matching, from `offset` on."""
    match = pattern.match(data, offset)
    return match.end() if match else offset


def _reject_unreadable(data: bytes) -> None:
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable("limit-exceeded", 0, f"the file is larger than {MAX_FILE_BYTES >> 20} MB")
    if data.startswith(UTF16_MARKS) or b"\0" in data[:1024]:
        raise Unreadable("unsupported-encoding", 0, "the file is UTF-16 or UTF-32, or holds NUL bytes")
    if b"\r" in data and (lone := re.search(rb"\r(?!\r*\n|\Z)", data)):
        raise Unreadable("unsupported-encoding", lone.start(), "a line ends in a lone carriage return")
    if (marker := conflict_marker(data)) is not None:
        raise Unreadable("conflict-markers", marker, "the file holds an unresolved merge conflict")
