"""The headers of a tree: which includes which, and which macros each defines. Few of them are ever parsed."""

from __future__ import annotations

import os
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.defines import Define, read_define
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.locating import Locator
from kregmod.cpp.preprocessor import Guards, Preprocessor
from kregmod.cpp.text import Text

Read = Callable[[str], bytes | None]

_DIRECTIVE = re.compile(
    rb"""\# [ \t]* (?:
             include [ \t]* (?P<included> "[^"\n]+" | <[^>\n]+> )      # #include "a/b.h"
           | (?:define|undef) [ \t]+ (?P<name> \w+ )                   # #define TWICE(x) x x
             (?P<body> [^\n\\]* (?: \\ (?:\r?\n)? [^\n\\]* )* )
         )""",
    re.VERBOSE,
)
_INCLUDED = re.compile(rb'"[^"\n]+"|<[^>\n]+>')
_ONCE = re.compile(
    rb"""\# \s* pragma \s+ once                                        # #pragma once
       | \# \s* if (?: ndef \s+ | \s* ! \s* defined [\s(]* ) (\w+)     # #ifndef A_H
         [^\n]* \s* \# \s* define \s+ \1 \b                            # #define A_H
    """,
    re.VERBOSE,
)


class Skimmed(NamedTuple):
    """What a search of a file's bytes shows."""

    included: list[str]
    macros: list[tuple[bytes, bytes]]  # each name with its raw parameters and body
    is_guarded: bool  # against being included twice


class Directives:
    """The macros and includes of one file. Raises `Unreadable`."""

    def __init__(self, data: bytes) -> None:
        self.text = Text(data)
        self.preprocessor = Preprocessor(self.text)
        self._include_guard = self._find_include_guard()
        self.defines: list[tuple[int, Define]] = []
        self.includes: list[tuple[int, bytes]] = []  # as spelled, with their quotes or brackets
        for directive in self.text.directives:
            if directive.name == b"include":
                spelling = _INCLUDED.search(directive.body)
                if spelling:
                    self.includes.append((directive.start, spelling[0]))
                continue
            define = read_define(directive, self.guards_at(directive.start))
            if define:
                self.defines.append((directive.start, define))

    def guards_at(self, offset: int) -> Guards:
        """Without the file's include guard."""
        guards = self.preprocessor.guards_at(offset)
        return guards[1:] if guards and guards[0] == self._include_guard else guards

    def _find_include_guard(self) -> str | None:
        directives = [directive for directive in self.text.directives if directive.name != b"pragma"]
        if len(directives) < 3 or self.text.next_code(0) < directives[0].start:
            return None
        define = read_define(directives[1], ())
        if define is None or self.text.next_code(directives[-1].end) < len(self.text.data):
            return None
        guard = f"!defined({define.name.decode()})"
        return guard if self.preprocessor.guards_at(directives[-1].start)[:1] == (guard,) else None


class Headers:
    """`paths` are all the files that can be included; those in `headers` are searched for macros."""

    def __init__(self, paths: Iterable[str], headers: Sequence[str], read: Read) -> None:
        self._headers = headers
        self._read = read
        self._locator = Locator(paths)
        self._skimmed: dict[str, Skimmed] = {}
        self._parsed: dict[str, Directives] = {}
        self._includers: dict[str, set[str]] = {}

    def read(self, path: str) -> bytes:
        try:
            return self._read(path) or b""
        except OSError as error:
            raise Unreadable("unreadable", 0, error.strerror or str(error)) from None

    def skim(self, path: str) -> Skimmed:
        if path not in self._skimmed:
            try:
                self._skimmed[path] = self._skim(path, self.read(path))
            except Unreadable:  # as good as a header outside the tree
                self._skimmed[path] = Skimmed([], [], True)
        return self._skimmed[path]

    def _skim(self, path: str, data: bytes) -> Skimmed:
        included = []
        macros = []
        for match in _DIRECTIVE.finditer(data):
            before = data[data.rfind(b"\n", 0, match.start()) + 1 : match.start()]
            if before and before.removeprefix(BOM_UTF8).strip():
                continue
            if match["included"]:
                included += self.locate(match["included"], path)
            else:
                macros.append((match["name"], match["body"]))
        return Skimmed(included, macros, _ONCE.search(data) is not None)

    def parse(self, path: str) -> Directives:
        if path not in self._parsed:
            self._parsed[path] = Directives(self.read(path))
        return self._parsed[path]

    def locate(self, spelling: bytes, includer: str) -> list[str]:
        """The files that an include may mean. `spelling` has its quotes or brackets."""
        written = os.fsdecode(spelling[1:-1])
        return self._locator.locate(written, includer, beside=spelling.startswith(b'"'))

    def macros(self) -> Iterator[tuple[str, bytes, bytes]]:
        """The header, name and raw text of each macro."""
        for header in self._headers:
            for name, body in self.skim(header).macros:
                yield header, name, body

    @cached_property
    def defining(self) -> dict[bytes, list[str]]:
        """The headers that define or undefine each name."""
        found: dict[bytes, list[str]] = {}
        for header, name, _ in self.macros():
            headers = found.setdefault(name, [])
            if header not in headers[-1:]:
                headers.append(header)
        return found

    def includers(self, header: str) -> set[str]:
        """The header, and those that include it at any depth and in any configuration."""
        if header not in self._includers:
            found = {header}
            pending = [header]
            while pending:
                fresh = self._direct_includers[pending.pop()] - found
                found |= fresh
                pending += fresh
            self._includers[header] = found
        return self._includers[header]

    @cached_property
    def _direct_includers(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for header in self._headers:
            for included in self.skim(header).included:
                found[included].add(header)
        return found
