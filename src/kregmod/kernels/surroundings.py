"""What the rest of the tree does to the meaning of one file: its headers' macros, and the files that include it."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.scopes import (
    HiddenScope,
    MacroEffects,
    Shift,
    hidden_scopes,
    last_call,
    macro_shifts,
    words_outside_bodies,
)
from kregmod.cpp.text import Directive, Span, Text, show
from kregmod.kernels.includes import Includes
from kregmod.kernels.source import Source
from kregmod.workspace.search import files_with
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree

_KEYWORDS = (b"class", b"struct", b"const", b"constexpr", b"static", b"static_assert", b"namespace")
_FRAGMENTS = (".inc", ".inl", ".def")


class _Includer(NamedTuple):
    path: str
    fault: str | None  # what is wrong with the way in which it includes the file


class Surroundings:
    def __init__(self, tree: Tree, includes: Includes, path: str, source: Source) -> None:
        self._tree = tree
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
        return bool(self._includes.naming(self._reached_by(include), word))

    def _reached_by(self, include: Directive) -> list[str]:
        return self._includes.reachable(self._path, self._source.text.data[include.start : include.end])

    @cached_property
    def macros(self) -> MacroEffects:
        """The macros of the file and of all its headers."""
        bodies = self._includes.macro_bodies(self.headers)
        for macro in self._source.macros.own:
            if macro.body is not None:
                bodies[macro.name] = [*bodies.get(macro.name, ()), macro.body]
        return MacroEffects(bodies)

    def macro_with_namespace(self) -> bytes | None:
        """A macro, called at namespace scope, that may open or use a namespace."""
        names = {word[0] for word in words_outside_bodies(self._source.rest, self._source.outline)}
        for name in sorted(names):
            if self.macros.is_macro(name) and b"namespace" in self.macros.words(name):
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
            if self.macros.starts_a_head(name):
                cause = f"the macro `{show(name)}` above the function is part of its head"
                return Unreadable("unclear-head", end - 1, cause)
        return None

    def _hidden_scopes(self) -> list[HiddenScope]:
        source = self._source
        shifts = list(macro_shifts(source.rest, source.text, source.outline, self.macros))
        shifts += self._include_shifts()
        return hidden_scopes(shifts, source.text)

    def _include_shifts(self) -> Iterator[Shift]:
        if not any(map(self._includes.brace_surplus, self.headers)):
            return
        for directive in self._source.text.directives:
            surpluses = map(self._includes.brace_surplus, self._reached_by(directive))
            depth = sum(surpluses)
            if depth:
                yield Shift(Span(directive.start, directive.end), depth, f"#include {show(directive.body)}")

    def _inclusion(self) -> str | None:
        """How the file comes to stand inside another one's braces."""
        if self._stands_alone():
            return None
        included = False
        for includer in self._includers(self._path, {self._path}):
            if includer.fault:
                return f"{includer.path} {includer.fault}"
            included = True
        if self._path.endswith(_FRAGMENTS) and not included:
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

    def _includers(self, path: str, seen: set[str]) -> Iterator[_Includer]:
        """Each file that includes `path`, directly or through fragments."""
        name = os.fsencode(posixpath.basename(path))
        others = []
        for other in self._tree.files:
            if other.endswith(CPP_FILES) and other not in seen:
                others.append(other)
        for includer in files_with(self._tree.root, others, [name]):
            try:
                text = Text(self._tree.read(includer) or b"")
                outline = Outline(text, Preprocessor(text))
            except (OSError, Unreadable):
                yield _Includer(includer, "may include this file, and cannot be read")
                continue
            places = _includes_of(text, name)
            if not places:
                continue
            yield _Includer(includer, _fault_of(outline, places))
            if includer.endswith(_FRAGMENTS):
                seen.add(includer)
                yield from self._includers(includer, seen)


def _includes_of(text: Text, name: bytes) -> list[int]:
    """Where a file with this name is included."""
    places = []
    for directive in text.directives:
        spelling = directive.body.strip()[1:-1].replace(b"\\", b"/")
        if directive.name == b"include" and posixpath.basename(spelling) == name:
            places.append(directive.start)
    return places


def _fault_of(outline: Outline, places: list[int]) -> str | None:
    for place in places:
        if outline.namespace_at(place) or outline.body_at(place):
            return "includes this file inside a namespace, class or function"
    return None
