"""The one tokeniser and the one bracket counter, for code in which comments and strings are masked."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from kregmod.cpp.text import WORD, Span, Text, Unreadable

TOKEN = re.compile(
    rb"""
      \s+                                          # no token, but quicker to step over as one match
    | \w*"(?:[^"\\\n]|\\.)*"\w*                    # u8"text"sv
    | \d[\w'.]*                                    # 1'000.5f
    | \w*'x\ *'                                    # a character, which is masked
    | \w+
    | <=> | ->\*? | \.\.\. | \.\* | :: | \#\#
    | \+\+ | -- | && | \|\| | <<=? | >>=? | [-+*/%&|^!=<>]=
    | \S
    """,
    re.VERBOSE,
)
ALL_BRACKETS = b"()[]{}<>"
_BRACKET = re.compile(rb"[()]")
_OPENING = re.compile(rb"\s*\(")


class Token(NamedTuple):
    text: bytes
    offset: int


def split_tokens(code: bytes) -> list[bytes]:
    return [token for token in TOKEN.findall(code) if not token.isspace()]


def code_tokens(text: Text, span: Span, code: bytes | None = None) -> list[Token]:
    """The tokens of a span, without directives. `code` is the masked text, if more of it is to be blank."""
    return tokens_at(text, (code or text.code)[span.start : span.end], span.start)


def tokens_at(text: Text, masked: bytes, origin: int) -> list[Token]:
    found = []
    for match in TOKEN.finditer(masked):
        spelling = match[0]
        if spelling[:1].isspace():
            continue
        offset = origin + match.start()
        if b'"' in spelling or b"'" in spelling:
            raw = text.data[offset - 1 : offset] == b"R"
            start = offset - 1 if raw else offset
            spelling = text.data[start : origin + match.end()].replace(b"\r\n", b"\n")
        found.append(Token(spelling, offset))
    return found


def texts(tokens: Iterable[Token]) -> list[bytes]:
    return [token.text for token in tokens]


def words(tokens: Iterable[Token]) -> set[bytes]:
    """The identifiers among some tokens, and in their directives."""
    found: set[bytes] = set()
    for token in tokens:
        if token.text.startswith(b"#") or WORD.fullmatch(token.text):
            found.update(WORD.findall(token.text))
    return found


@cache
def _signs(brackets: bytes) -> re.Pattern[bytes]:
    return re.compile(b"[,;%b]" % re.escape(brackets))


def punctuation(code: bytes, start: int, end: int, brackets: bytes = b"()") -> Iterator[tuple[int, bytes, int]]:
    """The offset of each bracket, `,` and `;`, that sign, and how many brackets opened since `start` are around it.

    The depth is -1 for the bracket that closes the level of `start`. `brackets` lists pairs.
    """
    depth = 0
    opening, closing = brackets[::2], brackets[1::2]
    for mark in _signs(brackets).finditer(code, start, end):
        sign = mark[0]
        if sign in closing:
            depth -= 1
        yield mark.start(), sign, depth
        if sign in opening:
            depth += 1


def level_end(code: bytes, start: int, brackets: bytes = b"()") -> int:
    """Where the brackets around `start` close; the end of the code if they never do."""
    for offset, _, depth in punctuation(code, start, len(code), brackets):
        if depth < 0:
            return offset
    return len(code)


def list_items(code: bytes, start: int, end: int, brackets: bytes = ALL_BRACKETS) -> Iterator[Span]:
    """What the commas outside any bracket divide."""
    for offset, sign, depth in punctuation(code, start, end, brackets):
        if sign == b"," and depth <= 0:
            yield Span(start, offset)
            start = offset + 1
    yield Span(start, end)


class Arguments(NamedTuple):
    arguments: list[bytes]
    end: int


def call_arguments(code: bytes, offset: int) -> Arguments | None:
    """The arguments of the call whose `(` is next after `offset`, as a macro sees them, and the end of the call."""
    opening = _OPENING.match(code, offset)
    if opening is None:
        return None
    arguments = [b""]
    position, depth = opening.end(), 0
    for bracket in _BRACKET.finditer(code, position):
        if depth == 0:
            first, *others = code[position : bracket.start()].split(b",")
            arguments[-1] += first
            arguments += others
            position = bracket.start()
        depth += 1 if bracket[0] == b"(" else -1
        if depth < 0:
            return Arguments([argument.strip() for argument in arguments], bracket.end())
        if depth == 0:
            arguments[-1] += code[position : bracket.end()]
            position = bracket.end()
    raise Unreadable("unparsable", offset, "this ( is never closed")
