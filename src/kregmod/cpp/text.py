"""A file's bytes, and a copy of equal length in which comments, directives and string contents are blank."""

from __future__ import annotations

import re
from bisect import bisect_left
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from kregmod.cpp.limits import MAX_FILE_BYTES, Unreadable
from kregmod.cpp.masking import STRING as STRING
from kregmod.cpp.masking import Masker
from kregmod.cpp.spans import Directive as Directive
from kregmod.cpp.spans import Span as Span
from kregmod.cpp.spans import blank as blank
from kregmod.cpp.spans import end_of as end_of
from kregmod.cpp.spans import offsets_of

WORD = re.compile(rb"[A-Za-z_]\w*")
WORD_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
SPACES = b" \t\r\n\f\v"
UTF16_MARKS = (BOM_UTF16_LE, BOM_UTF16_BE)
_CONFLICT = re.compile(rb"<<<<<<<+(?: .*)?\r?\n")  # `<<<<<<< HEAD`
_LONE_RETURN = re.compile(rb"\r(?!\r*\n|\Z)")
# `::a::b::`, at the end of the text.
_QUALIFIER = re.compile(
    rb"""
    (?: :: \s* )?
    (?: \b\w+ \s* :: \s* )*
    \Z
    """,
    re.VERBOSE,
)
_SPLICE_AFTER_BLANKS = re.compile(rb"\\[ \t\f\v]+\r?\n")
# A splice inside a word or a sign, or between a macro's name and its parameters.
_SPLIT_TOKEN = re.compile(
    rb"""
    \\ (?: (?<=\w\\) \r?\n [\w"\\] | (?<=\#\\) \r?\n [\w\#] | (?<=/\\) \r?\n [/*]
         | (?<=\*\\) \r?\n (?P<comment_end>/) | (?<=:\\) \r?\n : | (?<=\w\\) \r?\n (?P<parameters>\() )
    """,
    re.VERBOSE,
)
_DIGRAPH = re.compile(rb"%(?:[:>]|(?<=<%))")
_BLANKS = re.compile(rb"[ \t]*")
_SPACE = re.compile(rb"\s*")
_LOOK_BACK = 256
_SEARCHES_BEFORE_INDEXING = 24


def show(text: bytes) -> str:
    """Source text for a message, on one line."""
    return b" ".join(text.split()).decode(errors="replace")


def squeeze(text: bytes) -> bytes:
    return text.translate(None, SPACES)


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
        starts_line = start == 0 or data[start - 1] == ord("\n")
        if starts_line and _CONFLICT.match(data, start):
            is_closed = data.find(b"\n>>>>>>>", start) >= 0
            return start if is_closed else None
        start = data.find(b"<<<<<<<", start + 7)
    return None


class Text:
    """`code` has the offsets of `data`, so what is found in one can be read from the other."""

    def __init__(self, data: bytes) -> None:
        _reject_unreadable(data)
        self.data = data
        self.start = len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0
        masker = Masker(data, self.start)
        self.comments: list[Span] = masker.comments
        self.directives: list[Directive] = masker.directives
        self.code = bytes(masker.masked)
        _reject_rare_spellings(self)

    @cached_property
    def newline(self) -> bytes:
        sample = self.data[:65536]
        return b"\r\n" if 2 * sample.count(b"\r\n") > sample.count(b"\n") else b"\n"

    def line_start(self, offset: int) -> int:
        newline = self.data.rfind(b"\n", 0, offset)
        if newline < 0:
            return min(self.start, offset)
        return newline + 1

    def next_line(self, offset: int) -> int:
        newline = self.data.find(b"\n", offset)
        if newline < 0:
            return len(self.data)
        return newline + 1

    def line_end(self, offset: int) -> int:
        """Where the line ends, before its line ending."""
        newline = self.data.find(b"\n", offset)
        if newline < 0:
            return len(self.data)
        if newline > offset and self.data[newline - 1] == ord("\r"):
            return newline - 1
        return newline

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
            kept = self.code[start:offset].rstrip()
            if kept:
                return start + len(kept)
            offset = start
        return 0

    def qualifier_before(self, offset: int) -> bytes:
        """The `a::b::` before a name, without white space."""
        before = self.code[max(offset - _LOOK_BACK, 0) : offset]
        if not before.rstrip().endswith(b"::"):
            return b""
        match = _QUALIFIER.search(before)
        return squeeze(match[0]) if match else b""

    def comments_in(self, start: int, end: int) -> list[Span]:
        first = bisect_left(self.comments, (start,))
        last = bisect_left(self.comments, (end,))
        return self.comments[first:last]

    def is_in_comment(self, offset: int) -> bool:
        index = bisect_left(self.comments, (offset + 1,))
        return index > 0 and self.comments[index - 1].holds(offset)

    def directives_in(self, start: int, end: int) -> list[Directive]:
        first = bisect_left(self.directives, (start,))
        last = bisect_left(self.directives, (end,))
        return self.directives[first:last]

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
        line = bisect_left(self._newlines, offset) + 1
        column = offset - self.line_start(offset) + 1
        return line, column

    @cached_property
    def _newlines(self) -> list[int]:
        return offsets_of(self.data, b"\n")


def _reject_unreadable(data: bytes) -> None:
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable("limit-exceeded", 0, f"the file is larger than {MAX_FILE_BYTES >> 20} MB")
    if data.startswith(UTF16_MARKS) or b"\0" in data[:1024]:
        raise Unreadable("unsupported-encoding", 0, "the file is UTF-16 or UTF-32, or holds NUL bytes")
    lone = _LONE_RETURN.search(data) if b"\r" in data else None
    if lone:
        raise Unreadable("unsupported-encoding", lone.start(), "a line ends in a lone carriage return")
    marker = conflict_marker(data)
    if marker is not None:
        raise Unreadable("conflict-markers", marker, "the file holds an unresolved merge conflict")


class Words:
    """Where each identifier stands. A few names are searched for; many are looked up in an index."""

    def __init__(self, code: bytes) -> None:
        self._code = code
        self._found: dict[bytes, list[int]] = {}
        self._indexed = False

    def offsets(self, word: bytes, within: Span | None = None) -> list[int]:
        if word not in self._found and not self._indexed:
            if len(self._found) < _SEARCHES_BEFORE_INDEXING:
                self._search(word)
            else:
                self._index()
        offsets = self._found.get(word, [])
        if within is None:
            return offsets
        first = bisect_left(offsets, within.start)
        last = bisect_left(offsets, within.end)
        return offsets[first:last]

    def _search(self, word: bytes) -> None:
        offsets = []
        for span in words_with(self._code, word):
            if span.end - span.start == len(word):
                offsets.append(span.start)
        self._found[word] = offsets

    def _index(self) -> None:
        self._found = defaultdict(list)
        for match in WORD.finditer(self._code):
            self._found[match[0]].append(match.start())
        self._indexed = True


def _reject_rare_spellings(text: Text) -> None:
    """Compilers read these, but no real tree has them where it matters."""
    data = text.data
    if splice := _SPLICE_AFTER_BLANKS.search(data):
        raise Unreadable("unparsable", splice.start(), "blanks follow this backslash, which still joins the next line")
    for splice in _SPLIT_TOKEN.finditer(data):
        words = data[text.line_start(splice.start()) : splice.start()].replace(b"#", b" ").split()
        if splice["parameters"] and (len(words) != 2 or words[0] != b"define"):
            continue
        if splice["comment_end"] or not text.is_in_comment(splice.start()):
            raise Unreadable("unparsable", splice.start(), "this backslash joins two halves of a token")
    if digraph := _DIGRAPH.search(text.code):
        raise Unreadable("unparsable", digraph.start(), "this digraph stands for a # or a brace")
    for offset in offsets_of(data, b"pop_macro"):
        head = squeeze(data[text.line_start(offset) : offset])
        if b"_Pragma(" in head or b"__pragma(" in head:
            raise Unreadable("unparsable", offset, "this restores a macro, and is no directive")
