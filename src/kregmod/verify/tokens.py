"""C++ as tokens, so that layout and comments do not count."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from kregmod.cpp.preprocessor import CONDITIONAL, OPENING, condition_of
from kregmod.cpp.text import WORD, Directive, Span, Text

_TOKEN = re.compile(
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
_FUNCTION_LIKE = re.compile(rb"\s*\w+\(")


class Token(NamedTuple):
    text: bytes
    offset: int


def code_tokens(text: Text, span: Span, code: bytes | None = None) -> list[Token]:
    """The tokens of a span, without directives. `code` is the masked text, if more of it is to be blank."""
    return _tokens(text, (code or text.code)[span.start : span.end], span.start)


def _tokens(text: Text, masked: bytes, origin: int) -> list[Token]:
    found = []
    for match in _TOKEN.finditer(masked):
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


def directive_token(text: Text, directive: Directive) -> Token:
    """A whole directive as one token. `#ifdef A` and `#if defined(A)` give the same."""
    if directive.name in (b"else", b"endif"):
        return Token(b"#" + directive.name, directive.start)
    if directive.name in CONDITIONAL:
        keyword = b"#if" if directive.name in OPENING else b"#elif"
        condition = b" ".join(_TOKEN.findall(condition_of(directive).encode())).split()
        return Token(b" ".join([keyword, *condition]), directive.start)
    parts = texts(_tokens(text, directive.body, directive.body_start))
    if directive.name == b"define" and _FUNCTION_LIKE.match(directive.body):
        parts[:2] = [parts[0] + b"("]
    return Token(b" ".join([b"#" + directive.name, *parts]), directive.start)


def texts(tokens: Iterable[Token]) -> list[bytes]:
    return [token.text for token in tokens]


def has_directives(tokens: Iterable[Token]) -> bool:
    return any(token.text.startswith(b"#") for token in tokens)


def words(tokens: Iterable[Token]) -> set[bytes]:
    """The identifiers among some tokens, and in their directives."""
    found: set[bytes] = set()
    for token in tokens:
        if token.text.startswith(b"#") or WORD.fullmatch(token.text):
            found.update(WORD.findall(token.text))
    return found
