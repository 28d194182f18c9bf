"""Blanks comments, directives and the contents of literals, and keeps every offset."""

import re

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.spans import Directive, Span, blank, end_of

# `// text`, with any lines that a backslash joins to it.
_LINE_COMMENT = rb"""(?x:
    // (?: [^\\\r\n]++ | \\ (?:\r?\n)? | \r(?!\n) )*
)"""
# `"a \"b\""`. As for a compiler, an open one runs to the end of its line.
STRING = rb"""(?x:
    " (?: [^"\\\r\n]++ | \\ \r? [\s\S] )* "?
)"""
# `'a'`, `'\n'`. An open one, as in the prose of an `#if 0` block, runs to the end of its line too.
_CHARACTER = rb"""(?x:
    ' (?: [^'\\\r\n]++ | \\ \r? [\s\S] )* '?
)"""
# Turns the first byte of whatever may need masking into `/`, since one byte is searched for much faster than a set.
_TOKEN_STARTS = bytes.maketrans(b"\"'#", b"///")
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
_NOT_CODE = re.compile(
    rb"%b | /\*[\s\S]*?\*/ | %b | (?<!\d)%b | %b" % (_LINE_COMMENT, STRING, _CHARACTER, rb"\\(?=\r?\n)"), re.X
)
PLAIN_STRING = re.compile(rb'"\w+"')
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


class Masker:
    """Reads `data` from `start` on. Each `_mask_...` method returns the offset at which reading goes on."""

    def __init__(self, data: bytes, start: int) -> None:
        self._data = data
        self._starts = data.translate(_TOKEN_STARTS)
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
        if _NUMBER_BEFORE.search(self._data, max(start - _LONGEST_NUMBER, 0), start):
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
        if self._data[quote - 1 : quote] != b"R":
            return None
        if not _RAW_PREFIX.search(self._data, max(quote - len(b"u8R"), 0), quote):
            return None
        return _RAW_OPENING.match(self._data, quote)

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
    return _NOT_CODE.sub(_masked_piece, text)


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
