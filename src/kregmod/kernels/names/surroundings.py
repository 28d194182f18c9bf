"""What the rest of the tree does to the meaning of one file: its headers' macros, and the files that include it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from kregmod.cpp.includes import Includes
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import Outline
from kregmod.cpp.scopes import (
    HiddenScope,
    MacroEffects,
    Shift,
    hidden_scopes,
    last_call,
    macro_shifts,
    words_outside_bodies,
)
from kregmod.cpp.spans import Directive, Span
from kregmod.cpp.text import show
from kregmod.kernels.source import Source
from kregmod.workspace.tree import HEADERS

_KEYWORDS = (b"class", b"struct", b"const", b"constexpr", b"static", b"static_assert", b"namespace")
_FRAGMENTS = (".inc", ".inl", ".def")


class Surroundings:
    def __init__(self, includes: Includes, path: str, source: Source) -> None:
        self._includes = includes
        self._path = path
        self._source = source

    @cached_property
    def headers(self) -> list[str]:
        """The files of the tree that this one includes, directly or not."""
        return self._includes.reachable(self._path, self._source.text.data)

    def headers_naming(self, word: bytes) -> list[str]:
        """Those of the headers that hold an identifier."""
        return self._includes.naming(self.headers, word)

    def brings(self, include: Directive, word: bytes) -> bool:
        """Whether an #include leads to a header that holds an identifier."""
        return bool(self._includes.naming(self.reached_by(include), word))

    def reached_by(self, include: Directive) -> set[str]:
        return self._includes.closure(self._includes.resolve(include, self._path).headers) - {self._path}

    @cached_property
    def macros(self) -> KnownMacros:
        """The macros of the file and of all its headers."""
        return self._includes.macros(self._path, self._source.text.data)

    def macro_with_namespace(self) -> bytes | None:
        """A macro, called at namespace scope, that may open or use a namespace."""
        names = {word[0] for word in words_outside_bodies(self._source.rest, self._source.outline)}
        for name in sorted(names):
            if b"namespace" in self.macros.words([name]):
                return name
        return None

    def obstacle(self, edited: Iterable[int]) -> Unreadable | None:
        """Why the code at one of these places may not mean what it seems to."""
        for keyword in _KEYWORDS:
            if keyword in self._source.macros.by_name:
                place = self._source.macros.by_name[keyword][0].span.start
                return Unreadable("hidden-scope", max(place, 0), f"`{show(keyword)}` is a macro here")
        offsets = list(edited)
        for scope in self._hidden_scopes():
            if any(scope.span.holds(offset) for offset in offsets):
                cause = f"{scope.opener.subject} opens or closes a scope"
                return Unreadable("hidden-scope", scope.opener.place.start, cause)
        if problem := self._divided_head(offsets):
            return problem
        inclusion = self._inclusion()
        if inclusion:
            return Unreadable("hidden-scope", min(offsets, default=0), inclusion)
        return None

    def _divided_head(self, offsets: list[int]) -> Unreadable | None:
        """New code must not come between a function and a header's macro that starts its head."""
        source = self._source
        for offset in offsets:
            if source.outline.body_at(offset):
                continue
            end = source.text.previous_code(offset)
            if end == 0 or source.text.code[end - 1] in b";{}":
                continue
            name = last_call(source.text.code[source.outline.statement_start(end - 1) : end])
            if MacroEffects(self.macros).starts_a_head(name):
                cause = f"the macro `{show(name)}` above the function is part of its head"
                return Unreadable("unclear-head", end - 1, cause)
        return None

    def _hidden_scopes(self) -> list[HiddenScope]:
        source = self._source
        shifts = list(macro_shifts(source.rest, source.text, source.outline, MacroEffects(self.macros)))
        shifts += self._include_shifts()
        return hidden_scopes(shifts, source.text)

    def _include_shifts(self) -> Iterator[Shift]:
        if not any(map(self._includes.brace_surplus, self.headers)):
            return
        for directive in self._source.text.directives:
            surpluses = map(self._includes.brace_surplus, self.reached_by(directive))
            depth = sum(surpluses)
            if depth:
                yield Shift(Span(directive.start, directive.end), depth, f"#include {show(directive.body)}")

    def _inclusion(self) -> str | None:
        """How the file comes to stand inside another one's braces."""
        if self._stands_alone():
            return None
        inclusions = self._includes.inclusions
        fragments = [path for path in self._includes.includers(self._path) if path.endswith(_FRAGMENTS)]
        for path in sorted({self._path, *fragments}):
            for includer, include in inclusions.get(path, ()):
                if fault := self._fault_of(includer, include.directive.start):
                    return f"{includer} {fault}"
        if self._path.endswith(_FRAGMENTS) and self._path not in inclusions:
            return "no file of the tree includes this fragment, so its scope is not known"
        return None

    def _stands_alone(self) -> bool:
        """Whether the file shows that it belongs at the top level: it has includes, which work nowhere else.

        A header that holds a table, or opens no namespace, is not trusted so far.
        """
        source = self._source
        if not any(directive.name == b"include" for directive in source.text.directives):
            return False
        if not self._path.endswith(HEADERS):
            return True
        return bool(source.outline.blocks) and not source.tables and not self._path.endswith(_FRAGMENTS)

    def _fault_of(self, includer: str, offset: int) -> str | None:
        try:
            file = self._includes.parse(includer)
            outline = Outline(file.text, file)
        except Unreadable:
            return "may include this file, and cannot be read"
        if outline.namespace_at(offset) or outline.body_at(offset):
            return "includes this file inside a namespace, class or function"
        return None
