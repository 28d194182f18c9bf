"""Scopes that the braces of a file do not show, because a macro or an included file opens or closes them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.limits import MAX_EXPANSION_DEPTH, Unreadable
from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.spans import Span
from kregmod.cpp.text import WORD, Text, show

# For macros from outside the tree, only the name can tell: `ACME_BEGIN_NAMESPACE`, `NS_END`.
_OPENS = frozenset({b"BEGIN", b"OPEN", b"START", b"ENTER"})
_CLOSES = frozenset({b"END", b"CLOSE", b"LEAVE", b"EXIT"})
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


class Shift(NamedTuple):
    """A macro call or an #include, after which the code is `depth` braces further in than it looks."""

    place: Span
    depth: int | None  # None if that depends on the configuration
    subject: str


class HiddenScope(NamedTuple):
    span: Span
    opener: Shift


def last_call(code: bytes) -> bytes:
    """The word at the end of the code, which may have arguments; empty if there is none."""
    call = _LAST_CALL.search(code[-_LONGEST_CALL:])
    return call[1] if call else b""


def brace_surplus(data: bytes) -> int:
    """How many more braces a file opens than it closes."""
    if data.count(b"{") == data.count(b"}"):
        return 0
    code = b""
    try:
        text = Text(data)
        code = text.code
        Outline(text, Preprocessor(text))
    except Unreadable as problem:
        if problem.code != "unparsable":
            return 0
        return code.count(b"{") - code.count(b"}")
    return 0  # the odd brace is in a comment, a string, a macro or an #if branch


class MacroEffects:
    """What expanding a macro does to the scope, through the macros that it calls."""

    def __init__(self, macros: KnownMacros) -> None:
        self.macros = macros
        self._depths: dict[bytes, int | None] = {}

    def depth(self, name: bytes, level: int = 0) -> int | None:
        """How many braces it leaves open; None if its definitions disagree."""
        if name in self._depths:
            return self._depths[name]
        if level > MAX_EXPANSION_DEPTH:
            return None
        self._depths[name] = 0  # a macro is not expanded inside itself
        depths = set()
        for body in self.macros.bodies(name):
            depths.add(self._depth_of_body(body, level))
        self._depths[name] = depths.pop() if len(depths) == 1 else None
        return self._depths[name]

    def _depth_of_body(self, code: bytes, level: int) -> int | None:
        opening = code.find(b"{")
        closing = code.find(b"}")
        total = code.count(b"{") - code.count(b"}")
        if total >= 0 and 0 <= closing < opening:
            return None  # `} namespace other {`
        for word in WORD.findall(code):
            if word not in self.macros:
                continue
            inner = self.depth(word, level + 1)
            if inner is None:
                return None
            total += inner
        return total

    def starts_a_head(self, name: bytes, level: int = 0) -> bool:
        """Whether it may end in a part of the next declaration, such as `template <class T>` or `static`."""
        if level > _DEEPEST_HEAD:
            return False
        for body in self.macros.bodies(name):
            code = body.rstrip()
            last = last_call(code)
            if code.endswith((b">", b"]]")) or last in _HEAD_WORDS or self.starts_a_head(last, level + 1):
                return True
        return False


def words_outside_bodies(code: bytes, outline: Outline) -> Iterator[re.Match[bytes]]:
    for stretch in outline.between_bodies():
        yield from WORD.finditer(code, stretch.start, stretch.end)


def macro_shifts(code: bytes, text: Text, outline: Outline, effects: MacroEffects) -> Iterator[Shift]:
    """The macros at namespace scope that open or close a brace."""
    for word in words_outside_bodies(code, outline):
        name = word[0]
        if name in effects.macros:
            depth = effects.depth(name)
        elif name.isupper() and _starts_a_statement(text, word.start()):
            depth = _depth_by_name(name)
        else:
            continue
        if depth != 0:
            yield Shift(Span(*word.span()), depth, f"the macro `{show(name)}`")


def _starts_a_statement(text: Text, offset: int) -> bool:
    previous = text.previous_code(offset)
    return text.starts_line(offset) or text.code[previous - 1 : previous] in (b";", b"{", b"}")


def _depth_by_name(name: bytes) -> int:
    parts = name.split(b"_")
    if _OPENS.intersection(parts):
        return 1
    if _CLOSES.intersection(parts):
        return -1
    return 0


def hidden_scopes(shifts: Sequence[Shift], text: Text) -> list[HiddenScope]:
    """The stretches in which the scope is not the one that the braces show."""
    found = []
    depth = 0
    first: Shift | None = None
    for shift in sorted(shifts, key=lambda shift: shift.place):
        first = first or shift
        if shift.depth is None or depth + shift.depth < 0:  # nothing tells where that scope began
            return [HiddenScope(Span(0, len(text.data) + 1), shift)]
        depth += shift.depth
        if depth == 0:
            found.append(HiddenScope(Span(first.place.start + 1, shift.place.end), first))
            first = None
    if first:
        found.append(HiddenScope(Span(first.place.start + 1, len(text.data) + 1), first))
    return found
