"""The macros of a file: which definition holds where, and one step of expansion."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from kregmod.cpp.limits import MAX_EXPANSION_BYTES, MAX_EXPANSION_DEPTH, Unreadable
from kregmod.cpp.preprocessor import Guards, Preprocessor, covers
from kregmod.cpp.text import STRING, WORD, Span, Text, squeeze

_DEFINE = re.compile(rb"\s*(\w+)(?:\(([^()]*)\))?")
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

    @cached_property
    def words(self) -> frozenset[bytes]:
        return frozenset(WORD.findall(self.body or b""))


def call_arguments(code: bytes, offset: int) -> tuple[list[bytes], int] | None:
    """The arguments of the call whose `(` is next after `offset`, and the end of the call."""
    if not (opening := _OPENING.match(code, offset)):
        return None
    arguments, start, depth = [], opening.end(), 0
    for mark in _PUNCTUATION.finditer(code, start):
        if mark[0] == b"(":
            depth += 1
        elif depth:
            depth -= mark[0] == b")"
        else:
            arguments.append(code[start : mark.start()].strip())
            start = mark.end()
            if mark[0] == b")":
                return arguments, start
    raise Unreadable("unparsable", offset, "this ( is never closed")


class MacroTable:
    """The macros of one file, after those that it inherits from headers."""

    def __init__(self, text: Text, preprocessor: Preprocessor, inherited: Iterable[Macro] = ()) -> None:
        self._preprocessor = preprocessor
        self._formats: dict[Macro, bytes] = {}
        self._budget = MAX_EXPANSION_BYTES
        self.own = list(_definitions(text, preprocessor))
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
        for index in reversed(range(bisect_left(macros, offset, key=lambda macro: macro.span.start))):
            found.append(macros[index])
            if macros[index].span.start >= 0 and covers(macros[index].guards, guards):
                break
        return found

    def definition(self, name: bytes, offset: int) -> Macro | None:
        """The one definition in force at `offset` in every configuration."""
        if not (found := self.candidates(name, offset)) or found[0].body is None:
            return None
        if found[0].span.start < 0:
            return found[0] if len({(macro.parameters, macro.body) for macro in found}) == 1 else None
        return found[0] if covers(found[0].guards, self._preprocessor.guards_at(offset)) else None

    def expand(self, macro: Macro, arguments: list[bytes], offset: int, depth: int) -> bytes | None:
        """One step of expansion; None if the arguments do not fit."""
        parameters = list(macro.parameters or ())
        if parameters[-1:] == [b"..."]:
            parameters[-1] = b"__VA_ARGS__"
            arguments = [*arguments[: len(parameters) - 1], b",".join(arguments[len(parameters) - 1 :])]
        if len(parameters) != len(arguments) and (parameters or arguments != [b""]):
            return None
        if macro not in self._formats:
            self._formats[macro] = self._format(macro, parameters)
        pattern = self._formats[macro]
        self._budget -= len(pattern) + _COST_OF_A_CALL + pattern.count(b"%(") * max(map(len, arguments), default=0)
        if depth > MAX_EXPANSION_DEPTH or self._budget < 0:
            limits = f"{MAX_EXPANSION_DEPTH} levels or {MAX_EXPANSION_BYTES >> 20} MB"
            raise Unreadable("limit-exceeded", offset, f"macros expand past {limits}")
        return pattern % dict(zip(parameters, arguments, strict=False))

    def _body(self, macro: Macro) -> bytes:
        """The text that an expansion starts from."""
        return macro.body or b""

    def _format(self, macro: Macro, parameters: list[bytes]) -> bytes:
        body = self._body(macro).replace(b"%", b"%%")
        return _PASTE.sub(b"", WORD.sub(lambda word: b"%%(%b)b" % word[0] if word[0] in parameters else word[0], body))


def _definitions(text: Text, preprocessor: Preprocessor) -> Iterator[Macro]:
    for directive in text.directives:
        if directive.name in (b"define", b"undef") and (head := _DEFINE.match(directive.body)):
            body = _STRING.sub(
                lambda string: b'""'.ljust(len(string[0]))[: len(string[0])], directive.body[head.end() :]
            )
            yield Macro(
                head[1],
                None if head[2] is None else tuple(filter(None, squeeze(head[2]).split(b","))),
                body if directive.name == b"define" else None,
                Span(directive.body_start + head.end(), directive.end),
                preprocessor.guards_at(directive.start),
            )
