"""Whether the braces of a file may not show its scopes, because a macro or an included file opens or closes one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import WORD, Text

# For macros from outside the tree, only the name can tell: `ACME_BEGIN_NAMESPACE`, `NS_END`.
_SCOPE_WORDS = frozenset({b"BEGIN", b"OPEN", b"START", b"ENTER", b"END", b"CLOSE", b"LEAVE", b"EXIT"})
_HEAD_WORDS = frozenset({b"static", b"inline", b"extern", b"constexpr", b"__attribute__", b"__declspec"})
_DEEPEST_HEAD = 4
# `TEMPLATE_HEAD(T)`, at the end of the text
_LAST_CALL = re.compile(
    rb"""
    \b (\w+) \s*
    (?: \( (?: [^()] | \([^()]*\) )* \) \s* )?     # arguments, with one level of brackets inside
    \Z
    """,
    re.VERBOSE,
)
_LONGEST_CALL = 400


def last_call(code: bytes) -> bytes:
    """The word at the end of the code, which may have arguments; empty if there is none."""
    call = _LAST_CALL.search(code[-_LONGEST_CALL:])
    return call[1] if call else b""


def has_odd_braces(data: bytes) -> bool:
    """Whether a file opens another number of braces than it closes, outside comments, macros and #if branches."""
    if data.count(b"{") == data.count(b"}"):
        return False
    try:
        text = Text(data)
        Outline(text, Preprocessor(text))
    except Unreadable as problem:
        return problem.code == "unparsable"
    return False


def starts_a_head(macros: KnownMacros, name: bytes, level: int = 0) -> bool:
    """Whether a macro may end in a part of the next declaration, such as `template <class T>` or `static`."""
    for body in macros.bodies(name) if level <= _DEEPEST_HEAD else ():
        code = body.rstrip()
        last = last_call(code)
        if code.endswith((b">", b"]]")) or last in _HEAD_WORDS or starts_a_head(macros, last, level + 1):
            return True
    return False


def words_outside_bodies(code: bytes, outline: Outline) -> Iterator[re.Match[bytes]]:
    for stretch in outline.between_bodies():
        yield from WORD.finditer(code, stretch.start, stretch.end)


def scope_macro(code: bytes, text: Text, outline: Outline, macros: KnownMacros) -> re.Match[bytes] | None:
    """The first macro at namespace scope that may open or close a brace."""
    for word in words_outside_bodies(code, outline):
        name = word[0]
        if name in macros:
            bodies = [body for inner in {name, *macros.words([name])} for body in macros.bodies(inner)]
            if not all(map(_is_balanced, bodies)):
                return word
        elif _SCOPE_WORDS.intersection(name.split(b"_")) and _starts_a_statement(text, word.start()):
            return word
    return None


def _is_balanced(body: bytes) -> bool:
    return body.count(b"{") == body.count(b"}") and body.find(b"{") <= body.find(b"}")


def _starts_a_statement(text: Text, offset: int) -> bool:
    previous = text.previous_code(offset)
    return text.starts_line(offset) or text.code[previous - 1 : previous] in (b";", b"{", b"}")
