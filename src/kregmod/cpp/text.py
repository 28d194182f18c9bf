"""A file's bytes, and a copy of equal length in which comments, directives and string contents are blank."""

import re
from array import array
from bisect import bisect_left
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from kregmod.messages import Position
from kregmod.workspace.grouping import by_key

MAX_FILE_BYTES = 16 * 1024 * 1024
MAX_PARSED_BYTES = 512 * 1024  # one function or class, without the entries of its tables
MAX_NESTING = 200  # braces, #if levels, and branches of one #if
MAX_EXPANSION_DEPTH = 32
MAX_EXPANSION_BYTES = 8 * 1024 * 1024  # all the macro expansions of one file together
# `// text`, with any lines that a backslash joins to it.
_LINE_COMMENT = rb"""(?x:
    // (?: [^\\\r\n]++ | \\ (?:\r?\n)? | \r(?!\n) )*
)"""
# `/* text */`. It cannot run on to the end of a later comment, and take the code between them for its own.
BLOCK_COMMENT = rb"/\*[^*]*+(?:\*(?!/)[^*]*+)*\*/"
# `"a \"b\""`. As for a compiler, an open one runs to the end of its line.
STRING = rb"""(?x:
    " (?: [^"\\\r\n]++ | \\ \r? [\s\S] )* "?
)"""
# `'a'`, `'\n'`. An open one, as in the prose of an `#if 0` block, runs to the end of its line too.
_CHARACTER = rb"""(?x:
    ' (?: [^'\\\r\n]++ | \\ \r? [\s\S] )* '?
)"""
# A line comment, a string, a character, `/*` or `#`.
_TOKEN = re.compile(rb"%b | %b | %b | /\* | \#" % (_LINE_COMMENT, STRING, _CHARACTER), re.VERBOSE)
# `#define A "b" /* c */ // d`
_DIRECTIVE = re.compile(
    rb"""
    \#
    (?: [^\\\r\n/"']++                # plain text
      | \\ (?:\r?\n)?                 # a backslash, which may join the next line
      | /\* [\s\S]*? (?: \*/ | \Z )   # a block comment, which may span lines
      | (?<=\d) '                     # a separator of digits
      | %b | %b | %b                  # a line comment, a string, a character
      | [/"']
    )*
    """
    % (_LINE_COMMENT, STRING, _CHARACTER),
    re.VERBOSE,
)
_NOT_CODE = re.compile(rb"%b | /\*[\s\S]*?\*/ | %b | (?<!\d)%b" % (_LINE_COMMENT, STRING, _CHARACTER), re.X)
PLAIN_STRING = re.compile(rb'"[\w.]+"')  # the name of an operator, a type variable or a domain
_DIRECTIVE_NAME = re.compile(rb"#\s*(\w*)")
_SPLICE = re.compile(rb"\\(?=\r?\n)")
_RAW_PREFIX = re.compile(rb"(?<!\w)(?:u8|[uUL])?R\Z")  # `u8R`
_RAW_OPENING = re.compile(rb'"([^\s()\\]{0,16})\(')  # `"tag(`
_NUMBER_BEFORE = re.compile(rb"(?<![\w'])\d[\w'.]*\Z")  # the `1` of `1'000`
_LONGEST_NUMBER = 40
_LONGEST_INDENT = 256
_SLASH = ord("/")
_STAR = ord("*")
_APOSTROPHE = ord("'")
_QUOTE = ord('"')
WORD = re.compile(rb"[A-Za-z_]\w*")
WORD_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
OPENING = frozenset({b"if", b"ifdef", b"ifndef"})
CONTINUING = frozenset({b"elif", b"elifdef", b"elifndef", b"else"})
CONDITIONAL = OPENING | CONTINUING | {b"endif"}
SPACES = b" \t\r\n\f\v"
UTF16_MARKS = (BOM_UTF16_LE, BOM_UTF16_BE)
_CONFLICT = re.compile(rb"(?m)^<<<<<<<+(?: .*)?\r?\n(?=(?s:.*)^>>>>>>>)")  # `<<<<<<< HEAD`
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
BLANKS = re.compile(rb"[ \t]*")
ADJACENT = re.compile(rb"[^\S\n]*(?:\n[^\S\n]*)?")  # blanks, with one line break at most
_SPACE = re.compile(rb"\s*")
_LOOK_BACK = 256
_SEARCHES_BEFORE_INDEXING = 24


@dataclass(eq=False)
class Unreadable(Exception):
    """The file, or one table, cannot be modelled. `code` is the message code to report."""

    code: str
    offset: int
    cause: str
    path: str = ""  # if it is another file than the one that is being read


def cause_of(error: Exception) -> str:
    return error.cause if isinstance(error, Unreadable) else str(error)


class Span(NamedTuple):
    start: int
    end: int

    def holds(self, offset: int) -> bool:
        return self.start <= offset < self.end

    def of(self, data: bytes) -> bytes:
        return data[self.start : self.end]


Placed = TypeVar("Placed", bound=tuple[Any, ...])


def starting_in(items: list[Placed], start: int, end: int) -> list[Placed]:
    """Of sorted spans, or of other records whose first field is their start."""
    return items[bisect_left(items, (start,)) : bisect_left(items, (end,))]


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

    @property
    def macro(self) -> bytes:
        """What a #define or an #undef names; empty for any other directive."""
        name = WORD.search(self.body)
        return name[0] if name and self.name in (b"define", b"undef") else b""


def blank(buffer: bytearray, start: int, end: int) -> None:
    buffer[start:end] = b" " * (end - start)


def blanked(code: bytes, spans: Iterable[tuple[int, int]]) -> bytes:
    buffer = bytearray(code)
    for span in spans:
        blank(buffer, *span)
    return bytes(buffer)


def end_of(pattern: re.Pattern[bytes], data: bytes | bytearray, offset: int) -> int:
    """Where `pattern` stops matching, from `offset` on."""
    match = pattern.match(data, offset)
    return match.end() if match else offset


def search_before(pattern: re.Pattern[bytes], code: bytes, offset: int, reach: int) -> re.Match[bytes] | None:
    """In the last `reach` bytes before an offset."""
    return pattern.search(code, max(offset - reach, 0), offset)


def position_in(data: bytes, offset: int) -> Position:
    """Line and column, from 1, in a file that could not be made a `Text`."""
    return data.count(b"\n", 0, offset) + 1, offset - data.rfind(b"\n", 0, offset)


def word_offsets(code: bytes, word: bytes) -> list[int]:
    """Where an identifier stands."""
    return [start for start, end in words_with(code, word) if end - start == len(word)]


def offsets_of(data: bytes, piece: bytes) -> list[int]:
    """Every place at which `piece` starts."""
    offsets = []
    offset = data.find(piece)
    while offset >= 0:
        offsets.append(offset)
        offset = data.find(piece, offset + 1)
    return offsets


class Masker:
    """Reads `data` from `start` on. Each `_mask_...` method returns the offset at which reading goes on."""

    def __init__(self, data: bytes, start: int) -> None:
        self._data = data
        # Whatever may need masking starts with `/` here, since one byte is searched for much faster than a set.
        self._starts = data.replace(b'"', b"/").replace(b"'", b"/").replace(b"#", b"/")
        self.masked = bytearray(data)
        self.comments: list[Span] = []
        self.directives: list[Directive] = []
        blank(self.masked, 0, start)
        self._mask(start, len(data), in_directive=False)

    def _mask(self, position: int, stop: int, *, in_directive: bool) -> None:
        data = self._data
        while (start := self._starts.find(_SLASH, position, stop)) >= 0:
            token = _TOKEN.match(data, start, stop)
            first = data[start]
            if token is None:
                position = start + 1
            elif first == _SLASH:
                position = self._mask_comment(start, token.end(), stop)
            elif first == _APOSTROPHE:
                position = self._mask_character(start, token.end())
            elif first == _QUOTE:
                position = self._mask_string(start, token.end(), stop, in_directive=in_directive)
            elif not in_directive and self._starts_directive(start):
                position = self._mask_directive(start)
            else:
                position = start + 1

    def _mask_comment(self, start: int, end: int, stop: int) -> int:
        if self._data[start + 1] == _STAR:
            closing = self._data.find(b"*/", end, stop)
            if closing < 0:
                raise Unreadable("unparsable", start, "this comment never ends")
            end = closing + 2
        self.comments.append(Span(start, end))
        blank(self.masked, start, end)
        return end

    def _mask_character(self, start: int, end: int) -> int:
        if search_before(_NUMBER_BEFORE, self._data, start, _LONGEST_NUMBER):
            return start + 1
        if end - start > 2 and self._data[end - 1] == _APOSTROPHE:
            self.masked[start + 1 : end - 1] = b"x".ljust(end - start - 2)
        else:
            blank(self.masked, start, end)
        return end

    def _mask_string(self, start: int, end: int, stop: int, *, in_directive: bool) -> int:
        opening = self._raw_opening(start)
        if opening and in_directive and not self._data.endswith(b')%b"' % opening[1], start, end):
            raise Unreadable("unparsable", start, "this raw string in a directive has a quote or a line break in it")
        if opening:
            return self._mask_raw_string(opening, stop)
        if not in_directive:  # the name in an #include must stay
            is_closed = end > start + 1 and self._data[end - 1] == _QUOTE
            blank(self.masked, start + 1, end - 1 if is_closed else end)
        return end

    def _raw_opening(self, quote: int) -> re.Match[bytes] | None:
        is_raw = self._data.endswith(b"R", 0, quote) and _RAW_PREFIX.search(
            self._data, max(quote - len(b"u8R"), 0), quote
        )
        return _RAW_OPENING.match(self._data, quote) if is_raw else None

    def _mask_raw_string(self, opening: re.Match[bytes], stop: int) -> int:
        """Leaves an ordinary blank string."""
        start = opening.start()
        closing = b")" + opening[1] + b'"'
        closing_start = self._data.find(closing, opening.end(), stop)
        if closing_start < 0:
            raise Unreadable("unparsable", start, "this raw string never ends")
        end = closing_start + len(closing)
        self.masked[start - 1 : end - 1] = b' "'.ljust(end - start)
        return end

    def _starts_directive(self, start: int) -> bool:
        before = self.masked[max(start - _LONGEST_INDENT, 0) : start].rstrip(b" \t\f\v")
        if before.endswith((b";", b"{", b"}")):  # a new line would make it a directive
            raise Unreadable("unparsable", start, "this # does not start its line")
        return not before or before.endswith(b"\n")

    def _mask_directive(self, start: int) -> int:
        end = end_of(_DIRECTIVE, self._data, start)
        self._mask(start + 1, end, in_directive=True)
        line = _SPLICE.sub(b" ", bytes(self.masked[start:end]))
        name_end = end_of(_DIRECTIVE_NAME, line, 0)
        name = line[1:name_end].strip()
        self.directives.append(Directive(start, end, name, line[name_end:]))
        blank(self.masked, start, end)
        return end


def masked_macro(text: bytes) -> bytes:
    """The text of a #define without comments, splices and the contents of literals. A string of one word stays."""
    return _SPLICE.sub(b" ", _NOT_CODE.sub(_masked_piece, text))


def _masked_piece(match: re.Match[bytes]) -> bytes:
    piece = match[0]
    if PLAIN_STRING.fullmatch(piece):
        return piece
    stand_in = {_QUOTE: b'""', _APOSTROPHE: b"'x'"}.get(piece[0], b"")
    return stand_in.ljust(len(piece))[: len(piece)]


def with_plain_strings(code: bytes, data: bytes) -> bytes:
    """Masked code with its strings of one word, such as `"T"`, put back."""

    def restored(string: re.Match[bytes]) -> bytes:
        written = data[string.start() : string.end()]
        return written if PLAIN_STRING.fullmatch(written) else string[0]

    return re.sub(rb'" *"', restored, code)


def show(text: bytes) -> str:
    """Source text for a message, on one line."""
    return one_line(text).decode(errors="replace")


def one_line(text: bytes) -> bytes:
    """With single spaces. Masked code is mostly blank, so this also makes it quicker to search."""
    return b" ".join(text.split())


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


class Text:
    """`code` has the offsets of `data`, so what is found in one can be read from the other."""

    def __init__(self, data: bytes) -> None:
        _reject_unreadable(data)
        self.data = data
        self.start = len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0
        masker = Masker(data, self.start)
        self.comments = masker.comments
        self.directives = masker.directives
        self.code = bytes(masker.masked)
        _reject_rare_spellings(self)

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
        newline = self.data.find(b"\n", offset)
        return len(self.data) if newline < 0 else newline - self.data.endswith(b"\r", offset, newline)

    def has_own_lines(self, start: int, end: int) -> bool:
        return self.starts_line(start) and self.ends_line(end)

    def indent(self, offset: int) -> bytes:
        start = self.line_start(offset)
        return self.data[start : end_of(BLANKS, self.data, start)]

    def starts_line(self, offset: int) -> bool:
        """Whether only blanks stand before the offset on its line."""
        return end_of(BLANKS, self.data, self.line_start(offset)) >= offset

    def ends_line(self, offset: int) -> bool:
        """Whether only blanks follow the offset on its line."""
        end = end_of(BLANKS, self.data, offset)
        return self.data[end : end + 1] in (b"", b"\r", b"\n")

    def next_code(self, offset: int) -> int:
        """The offset of the first code at or after `offset`."""
        return end_of(_SPACE, self.code, offset)

    def previous_code(self, offset: int) -> int:
        """The offset just past the last code before `offset`."""
        while offset > 0:
            start = max(offset - _LOOK_BACK, 0)
            if kept := self.code[start:offset].rstrip():
                return start + len(kept)
            offset = start
        return 0

    def before_blanks(self, offset: int) -> int:
        """Where the blanks start that end at `offset`."""
        start = self.line_start(offset)
        return start + len(self.data[start:offset].rstrip(b" \t"))

    def qualifier_before(self, offset: int) -> bytes:
        """The `a::b::` before a name, without white space."""
        before = self.code[max(offset - _LOOK_BACK, 0) : offset]
        match = _QUALIFIER.search(before) if before.rstrip().endswith(b"::") else None
        return squeeze(match[0]) if match else b""

    def comes_after(self, offset: int, signs: bytes | tuple[bytes, ...] = (b";", b"{", b"}")) -> bool:
        """Whether the code before an offset ends in one of the signs; by default, those that end a statement."""
        return self.code.endswith(signs, 0, self.previous_code(offset))

    def comments_in(self, start: int, end: int) -> list[Span]:
        """Those that start in the range."""
        return starting_in(self.comments, start, end)

    def is_in_comment(self, offset: int) -> bool:
        index = bisect_left(self.comments, (offset + 1,))
        return index > 0 and self.comments[index - 1].holds(offset)

    def directives_in(self, start: int, end: int) -> list[Directive]:
        """Those that start in the range."""
        return starting_in(self.directives, start, end)

    def lead_start(self, offset: int) -> int:
        """Where the comments start that stand directly above `offset`, on lines of their own."""
        for index in reversed(range(bisect_left(self.comments, (offset,)))):
            start, end = self.comments[index]
            if not ADJACENT.fullmatch(self.data, min(end, offset), offset) or not self.starts_line(start):
                break
            offset = start
        return offset

    def trail_end(self, offset: int) -> int:
        """Where the comments end that follow `offset` on its line."""
        index = bisect_left(self.comments, (offset,))
        while index < len(self.comments) and end_of(BLANKS, self.data, offset) == self.comments[index].start:
            offset = self.comments[index].end
            index += 1
        return offset

    def position(self, offset: int) -> Position:
        """Line and column (in bytes), from 1."""
        return self.line(offset), offset - self.line_start(offset) + 1

    def line(self, offset: int) -> int:
        return bisect_left(self._newlines, offset) + 1

    @cached_property
    def _newlines(self) -> Sequence[int]:
        return array("I", offsets_of(self.data, b"\n"))

    def unconditional_in(self, start: int, end: int) -> list[Directive]:
        """The directives that start in the range, other than #if, #else and their like."""
        return [directive for directive in self.directives_in(start, end) if directive.name not in CONDITIONAL]


def _reject_unreadable(data: bytes) -> None:
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable("limit-exceeded", 0, f"the file is larger than {MAX_FILE_BYTES >> 20} MB")
    if data.startswith(UTF16_MARKS) or b"\0" in data[:1024]:
        raise Unreadable("unsupported-encoding", 0, "the file is UTF-16 or UTF-32, or holds NUL bytes")
    if lone := b"\r" in data and _LONE_RETURN.search(data):
        raise Unreadable("unsupported-encoding", lone.start(), "a line ends in a lone carriage return")
    if b"\n>>>>>>>" in data and (marker := _CONFLICT.search(data)):
        raise Unreadable("conflict-markers", marker.start(), "the file holds an unresolved merge conflict")


class Words:
    """Where each identifier stands. A few names are searched for; many are looked up in an index."""

    def __init__(self, code: bytes) -> None:
        self._code = code
        self._found: dict[bytes, list[int]] = {}

    def offsets(self, word: bytes, within: Span | None = None) -> list[int]:
        if word not in self._found:
            is_few = len(self._found) < _SEARCHES_BEFORE_INDEXING
            self._found[word] = word_offsets(self._code, word) if is_few else self._index[word]
        offsets = self._found[word]
        return offsets[bisect_left(offsets, within.start) : bisect_left(offsets, within.end)] if within else offsets

    @cached_property
    def _index(self) -> dict[bytes, list[int]]:
        return by_key((word[0], word.start()) for word in WORD.finditer(self._code))


def matches_from(start: bytes, pattern: re.Pattern[bytes], data: bytes) -> Iterator[re.Match[bytes]]:
    """Of a pattern with a fixed start, which `find` gets to far quicker than `finditer`. They may overlap."""
    return filter(None, map(partial(pattern.match, data), offsets_of(data, start)))


def _reject_rare_spellings(text: Text) -> None:
    """Compilers read these, but no real tree has them where it matters."""
    data = text.data
    for splice in matches_from(b"\\", _SPLICE_AFTER_BLANKS, data):
        raise Unreadable("unparsable", splice.start(), "blanks follow this backslash, which still joins the next line")
    for splice in matches_from(b"\\", _SPLIT_TOKEN, data):
        words = data[text.line_start(splice.start()) : splice.start()].replace(b"#", b" ").split()
        if splice["parameters"] and (len(words) != 2 or words[0] != b"define"):
            continue
        if splice["comment_end"] or not text.is_in_comment(splice.start()):
            raise Unreadable("unparsable", splice.start(), "this backslash joins two halves of a token")
    for digraph in matches_from(b"%", _DIGRAPH, text.code):
        raise Unreadable("unparsable", digraph.start(), "this digraph stands for a # or a brace")
    for offset in offsets_of(data, b"pop_macro"):
        head = squeeze(data[text.line_start(offset) : offset])
        if b"_Pragma(" in head or b"__pragma(" in head:
            raise Unreadable("unparsable", offset, "this restores a macro, and is no directive")
