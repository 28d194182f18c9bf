"""The macros of a file: which definition holds where, and one step of expansion."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.limits import MAX_EXPANSION_BYTES, MAX_EXPANSION_DEPTH, Unreadable
from kregmod.cpp.preprocessor import Guards, Preprocessor, covers
from kregmod.cpp.text import STRING, WORD, Directive, Span, Text, squeeze

# The `ADD(a, b)` of `#define ADD(a, b) a + b`.
_DEFINE = re.compile(
    rb"""
    \s* (?P<name>\w+)
    (?: \( (?P<parameters>[^()]*) \) )?     # only if no space comes before the bracket
    """,
    re.VERBOSE,
)
_STRING = re.compile(STRING)
_PASTE = re.compile(rb"(?<!\s)\s*+##\s*")
_OPENING = re.compile(rb"\s*\(")
_PUNCTUATION = re.compile(rb"[(),]")
_COST_OF_A_CALL = 128  # in bytes, so that many tiny expansions reach the limit too


@dataclass(frozen=True, eq=False)
class Macro:
    name: bytes
    parameters: tuple[bytes, ...] | None
    body: bytes | None  # None after #undef
    span: Span  # of the body; negative for a macro from a header
    guards: Guards = ()

    @property
    def is_inherited(self) -> bool:
        return self.span.start < 0

    @cached_property
    def words(self) -> frozenset[bytes]:
        return frozenset(WORD.findall(self.body or b""))


class Call(NamedTuple):
    arguments: list[bytes]
    end: int


def call_arguments(code: bytes, offset: int) -> Call | None:
    """The arguments of the call whose `(` is next after `offset`, and the end of the call."""
    opening = _OPENING.match(code, offset)
    if opening is None:
        return None
    arguments = []
    start = opening.end()
    depth = 0
    for mark in _PUNCTUATION.finditer(code, start):
        sign = mark[0]
        if sign == b"(":
            depth += 1
        elif depth == 0:
            arguments.append(code[start : mark.start()].strip())
            start = mark.end()
            if sign == b")":
                return Call(arguments, start)
        elif sign == b")":
            depth -= 1
    raise Unreadable("unparsable", offset, "this ( is never closed")


class MacroTable:
    """The macros of one file, after those that it inherits from headers."""

    def __init__(self, text: Text, preprocessor: Preprocessor, inherited: Iterable[Macro] = ()) -> None:
        self._preprocessor = preprocessor
        self._formats: dict[Macro, bytes] = {}
        self._budget = MAX_EXPANSION_BYTES
        self.own = _definitions(text, preprocessor)
        self.by_name: dict[bytes, list[Macro]] = {}
        for macro in (*inherited, *self.own):
            self.by_name.setdefault(macro.name, []).append(macro)

    def mentions_word(self, word: bytes) -> list[Macro]:
        """The macros whose bodies hold this identifier."""
        return self._users.get(word, [])

    @cached_property
    def _users(self) -> dict[bytes, list[Macro]]:
        users = defaultdict(list)
        for macros in self.by_name.values():
            for macro in macros:
                for word in macro.words:
                    users[word].append(macro)
        return users

    def candidates(self, name: bytes, offset: int) -> list[Macro]:
        """The definitions that may be in force at `offset`, latest first."""
        macros = self.by_name.get(name, [])
        guards = self._preprocessor.guards_at(offset)
        found = []
        above = bisect_left(macros, offset, key=lambda macro: macro.span.start)
        for index in reversed(range(above)):
            macro = macros[index]
            found.append(macro)
            if not macro.is_inherited and covers(macro.guards, guards):
                break
        return found

    def definition(self, name: bytes, offset: int) -> Macro | None:
        """The one definition in force at `offset` in every configuration."""
        candidates = self.candidates(name, offset)
        if not candidates:
            return None
        latest = candidates[0]
        if latest.body is None:
            return None
        if latest.is_inherited:
            certain = _all_agree(candidates)
        else:
            certain = covers(latest.guards, self._preprocessor.guards_at(offset))
        return latest if certain else None

    def expand(self, macro: Macro, arguments: list[bytes], offset: int, depth: int) -> bytes | None:
        """One step of expansion; None if the arguments do not fit."""
        parameters = list(macro.parameters or ())
        if parameters and parameters[-1] == b"...":
            parameters[-1] = b"__VA_ARGS__"
            named = len(parameters) - 1
            rest = b",".join(arguments[named:])
            arguments = [*arguments[:named], rest]
        is_empty_call = not parameters and arguments == [b""]
        if len(parameters) != len(arguments) and not is_empty_call:
            return None
        if macro not in self._formats:
            self._formats[macro] = self._format(macro, parameters)
        pattern = self._formats[macro]
        self._charge(pattern, arguments, offset, depth)
        return pattern % dict(zip(parameters, arguments, strict=False))

    def _charge(self, pattern: bytes, arguments: list[bytes], offset: int, depth: int) -> None:
        """Takes the most that an expansion can produce from the file's budget, before it is produced."""
        longest = max(map(len, arguments), default=0)
        self._budget -= _COST_OF_A_CALL + len(pattern) + longest * pattern.count(b"%(")
        if depth > MAX_EXPANSION_DEPTH or self._budget < 0:
            limits = f"{MAX_EXPANSION_DEPTH} levels or {MAX_EXPANSION_BYTES >> 20} MB"
            raise Unreadable("limit-exceeded", offset, f"macros expand past {limits}")

    def _body(self, macro: Macro) -> bytes:
        """The text that an expansion starts from."""
        return macro.body or b""

    def _format(self, macro: Macro, parameters: list[bytes]) -> bytes:
        """The body as a format for `%`, with a field for each parameter and with its `##` carried out."""

        def as_field(word: re.Match[bytes]) -> bytes:
            return b"%(" + word[0] + b")b" if word[0] in parameters else word[0]

        escaped = self._body(macro).replace(b"%", b"%%")
        with_fields = WORD.sub(as_field, escaped)
        return _PASTE.sub(b"", with_fields)


def _all_agree(macros: list[Macro]) -> bool:
    meanings = {(macro.parameters, macro.body) for macro in macros}
    return len(meanings) == 1


def _definitions(text: Text, preprocessor: Preprocessor) -> list[Macro]:
    macros = []
    for directive in text.directives:
        if directive.name not in (b"define", b"undef"):
            continue
        head = _DEFINE.match(directive.body)
        if head:
            macros.append(_macro(directive, head, preprocessor.guards_at(directive.start)))
    return macros


def _macro(directive: Directive, head: re.Match[bytes], guards: Guards) -> Macro:
    parameters = None
    if head["parameters"] is not None:
        names = squeeze(head["parameters"]).split(b",")
        parameters = tuple(filter(None, names))
    body = None
    if directive.name == b"define":
        body = _STRING.sub(_empty_string, directive.body[head.end() :])
    span = Span(directive.body_start + head.end(), directive.end)
    return Macro(head["name"], parameters, body, span, guards)


def _empty_string(string: re.Match[bytes]) -> bytes:
    """`""`, at the length of the string that it stands for."""
    length = len(string[0])
    return b'""'.ljust(length)[:length]
