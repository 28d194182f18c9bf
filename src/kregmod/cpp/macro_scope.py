"""The macros in force at a place in a translation unit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, joined
from kregmod.cpp.includes import Includes
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.macros import Macro, read_macros
from kregmod.cpp.preprocessor import Preprocessor


class UnreadableHeader(Exception):
    def __init__(self, path: str, problem: Unreadable) -> None:
        super().__init__(path, problem)
        self.path = path
        self.problem = problem


class _Included(NamedTuple):
    order: int
    path: str
    guards: Guards


def under_guards(define: Macro, outer: Guards) -> Macro:
    """The #define of a file that is included under these guards."""
    if not outer:
        return define
    return replace(define, guards=joined(outer, define.guards))


class HeaderMacros:
    """The macros of all the files that a tree's sources may include."""

    def __init__(self, includes: Includes) -> None:
        self.includes = includes
        self.paths = includes.includable
        self._below: dict[str, set[str]] = {}
        self.all: list[tuple[str, Macro]] = []
        self.defining: dict[bytes, list[str]] = {}  # the files that define or undefine each name
        self._included: dict[str, list[tuple[str, Guards]]] = {}
        self._exact: dict[str, list[Macro]] = {}
        for path in self.paths:
            for macro in includes.skim(path).macros:
                self.all.append((path, macro))
                files = self.defining.setdefault(macro.name, [])
                if path not in files[-1:]:
                    files.append(path)

    def below(self, header: str) -> set[str]:
        """It, and all that it may include."""
        if header not in self._below:
            self._below[header] = self.includes.closure([header])
        return self._below[header]

    def parse(self, header: str) -> Preprocessor:
        try:
            return self.includes.parse(header)
        except Unreadable as problem:
            raise UnreadableHeader(header, problem) from None

    def included_by(self, header: str) -> list[tuple[str, Guards]]:
        if header not in self._included:
            parsed = self.parse(header)
            self._included[header] = [
                (path, parsed.build_guards_at(include.directive.start))
                for include in self.includes.among(parsed.text.directives, header)
                for path in include.headers
            ]
        return self._included[header]

    def named(self, name: bytes, header: str) -> list[Macro]:
        """With their guards."""
        if header not in self._exact:
            self._exact[header] = read_macros(self.parse(header))
        return [macro for macro in self._exact[header] if macro.name == name]


class MacroScope:
    """Is told a file's directives in their order. A header is parsed only when one of its macros is asked for."""

    def __init__(self, headers: HeaderMacros) -> None:
        self._headers = headers
        self._order = 0
        self._own: dict[bytes, list[tuple[int, Macro]]] = defaultdict(list)
        self._included: list[_Included] = []
        self._inherited: dict[bytes, list[tuple[int, Macro]]] = {}

    def define(self, define: Macro) -> None:
        self._order += 1
        if not define.guards:  # it hides all before it
            self._own[define.name].clear()
        self._own[define.name].append((self._order, define))

    def include(self, path: str, guards: Guards) -> None:
        self._order += 1
        self._included.append(_Included(self._order, path, guards))
        self._inherited.clear()

    def history(self, name: bytes) -> list[Macro]:
        """Each #define and #undef of the name so far, the latest last."""
        if name not in self._own and name not in self._headers.defining:
            return []
        if name not in self._inherited:
            self._inherited[name] = self._from_headers(name)
        events = self._inherited[name] + self._own.get(name, [])
        events.sort(key=lambda event: event[0])
        history: list[Macro] = []
        for _, define in events:
            is_default = f"!defined({name.decode()})" in define.guards
            is_defined_for_certain = bool(history) and history[-1].body is not None and not history[-1].guards
            if not (is_default and is_defined_for_certain):
                history.append(define)
        return history

    def _from_headers(self, name: bytes) -> list[tuple[int, Macro]]:
        visible = []
        for header in self._headers.defining.get(name, ()):
            for included in self._included:
                if header in self._headers.below(included.path):
                    visible.append(included._replace(path=header, guards=()))
                    break
        if len(visible) > 1:  # only then do the order and the guards of the includes decide anything
            wanted = {header.path for header in visible}
            visible = list(self._in_order(wanted))
        events = []
        for order, header, guards in visible:
            for define in self._headers.named(name, header):
                events.append((order, under_guards(define, guards)))
        return events

    def _in_order(self, wanted: set[str]) -> Iterator[_Included]:
        """The wanted headers as the preprocessor finishes them, each with the guards of the way to it."""
        seen: dict[str, Guards] = {}
        pending = [(included, False) for included in reversed(self._included)]
        while pending:
            included, is_finished = pending.pop()
            if is_finished:
                yield included
            elif wanted.isdisjoint(self._headers.below(included.path)):
                continue
            elif included.path not in seen or _is_wider(included, seen):
                seen[included.path] = included.guards
                if included.path in wanted:
                    pending.append((included, True))
                for inner in reversed(self._includes_of(included)):
                    pending.append((inner, False))

    def _includes_of(self, header: _Included) -> list[_Included]:
        inner = self._headers.included_by(header.path)
        return [_Included(header.order, path, joined(header.guards, guards)) for path, guards in inner]


def _is_wider(included: _Included, seen: dict[str, Guards]) -> bool:
    return set(included.guards) < set(seen[included.path])
