"""Which file of a tree includes which, and the macros that each defines. Few files are ever parsed for that."""

from __future__ import annotations

import os
import posixpath
import re
from codecs import BOM_UTF8
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.macros import KnownMacros, Macro, read_macro, read_macros
from kregmod.cpp.outline import Outline, scope_macro, words_outside_bodies
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import BLOCK_COMMENT, MAX_FILE_BYTES, Directive, Text, Unreadable, matches_from, words_with
from kregmod.workspace.closure import closure
from kregmod.workspace.disk import Includers
from kregmod.workspace.memo import remembered, remembered_lately
from kregmod.workspace.search import included_names, searchable
from kregmod.workspace.tree import HEADERS, Tree, folder_of

# `#include "a/b.h"` or `#define TWICE(x) x x`, with any continuation lines.
_DIRECTIVE = re.compile(
    rb"\#[ \t]*(include|define|undef|pragma(?=\s+pop_macro))\b([^\n\\]*(?:\\(?:[ \t]*\r?\n)?[^\n\\]*)*)"
)
_SPELLING = re.compile(rb'(?:[\s\\]|%b)*(?:"([^"\n]+)"|<([^>\n]+)>)' % BLOCK_COMMENT)  # `/* why */ "a.h"`
_ONCE = re.compile(
    rb"""\# \s* (?: pragma \s+ once                                        # #pragma once
                 | if (?: ndef \s+ | \s* ! \s* defined [\s(]* ) (\w+)     # #ifndef A_H
                   [^\n]* \s* \# \s* define \s+ \1 \b )                   # #define A_H
    """,
    re.VERBOSE,
)
_FRAGMENTS = (".inc", ".inl", ".def")
_HEADERS = tuple(map(str.encode, HEADERS))
_SHORT_FILE = 8000  # bytes
_TEXTS_KEPT = 300
PARSES_KEPT = 32
_ENDING_LENGTH = len("kernels_table")


class Include(NamedTuple):
    directive: Directive
    spelling: str  # without quotes or angle brackets; empty if a macro gives it
    headers: list[str]  # the files of the tree that it may mean


class Skimmed:
    """What a search of a file's bytes shows, under any guards."""

    def __init__(self, tree: Includes, path: str, data: bytes) -> None:
        self._tree = tree
        self._path = path
        self._directives = list(_skim_directives(data))
        self.defines = [item for item in self._directives if item.name != b"include"]
        self.is_guarded = guard_macro(data) is not None  # against being included twice

    @cached_property
    def includes(self) -> list[Include]:
        return self._tree.among(self._directives, self._path)

    @cached_property
    def included(self) -> set[str]:
        return {header for include in self.includes for header in include.headers}

    @cached_property
    def has_computed_include(self) -> bool:
        """Whether a macro says which file it includes."""
        return any(not include.spelling for include in self.includes)

    @cached_property
    def macros(self) -> list[Macro]:
        return list(filter(None, map(read_macro, self.defines)))


class Includes:
    """Any file that is included counts, whatever its extension."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._skimmed: dict[tuple[str, bytes | None], Skimmed] = {}

    def take_over(self, other: Includes, changed: set[str]) -> None:
        """Spares the reading of the files that another state of the tree has too."""
        # Where a file has come or gone, an include of its name may mean another file.
        stale = changed.union(*map(other.mentioning, set(self.tree.files) ^ set(other.tree.files)))
        self._skimmed.update({key: item for key, item in other._skimmed.items() if key[0] not in stale})

    @remembered_lately(_TEXTS_KEPT)
    def read(self, path: str) -> bytes:
        """No more than can be modelled; empty if there is no such file. Raises `Unreadable`."""
        try:
            return self.tree.read(path, MAX_FILE_BYTES + 1) or b""
        except OSError as error:
            raise Unreadable("unreadable", 0, error.strerror or str(error), path) from None

    def text_of(self, path: str) -> bytes:
        """For searching. Empty for a file that cannot be read."""
        try:
            return searchable(self.read(path))
        except Unreadable:
            return b""

    @remembered
    def may_change_scope(self, path: str) -> bool:
        """Whether including a file may open or close a brace.

        One that is written for that is short, and has no guard. Any other passes if it has as many `{` as `}`.
        """
        data = self.text_of(path)
        is_even = len(data.replace(b"{", b"")) == len(data.replace(b"}", b""))  # far quicker than `count`
        if is_even and (self.is_guarded(path) or len(data) > _SHORT_FILE):
            return False
        try:
            return self._calls_a_scope_macro(path, len(data))
        except Unreadable as problem:
            return problem.code == "unparsable" and (not is_even or data[problem.offset] in b"{}")

    def _calls_a_scope_macro(self, path: str, end: int) -> bool:
        outline = self.outline(path)
        words = words_outside_bodies(outline.text.code[:end], outline)
        return scope_macro(outline.text, words, self.macros(path)) is not None

    @remembered_lately(PARSES_KEPT)
    def parse(self, path: str) -> Preprocessor:
        """Raises `Unreadable`, with the path."""
        try:
            return Preprocessor(Text(self.read(path)))
        except Unreadable as problem:
            raise replace(problem, path=path) from None

    @remembered_lately(PARSES_KEPT)
    def outline(self, path: str) -> Outline:
        """Raises `Unreadable`."""
        return Outline(self.parse(path))

    @remembered
    def macros_in(self, path: str) -> list[Macro]:
        """The file's own, with their guards. Raises `Unreadable`."""
        return read_macros(self.parse(path))

    @remembered
    def guarded_includes(self, path: str) -> list[tuple[Include, Guards]]:
        """Raises `Unreadable`."""
        file = self.parse(path)
        return [(item, file.build_guards_at(item.directive.start)) for item in self.among(file.text.directives, path)]

    def skim(self, path: str, data: bytes | None = None) -> Skimmed:
        """Of the file as it is in the tree, or with other `data`."""
        if (path, data) not in self._skimmed:
            self._skimmed[path, data] = Skimmed(self, path, self.text_of(path) if data is None else data)
        return self._skimmed[path, data]

    def is_guarded(self, path: str) -> bool:
        return self.skim(path).is_guarded

    def among(self, directives: Iterable[Directive], includer: str) -> list[Include]:
        return [self.resolve(directive, includer) for directive in directives if directive.name == b"include"]

    def resolve(self, directive: Directive, includer: str) -> Include:
        """Any other directive than #include means no file."""
        written = _SPELLING.match(directive.included)
        if written is None:
            return Include(directive, "", [])
        spelling = os.fsdecode(written[1] or written[2])
        return Include(directive, spelling, self.locate(spelling, includer, beside=bool(written[1])))

    def locate(self, spelling: str, includer: str, *, beside: bool = True) -> list[str]:
        """The file `beside` the includer, for a quoted include; else the nearest whose paths end so."""
        spelling = posixpath.normpath(spelling.replace("\\", "/"))  # as compilers for Windows read it
        named = self.tree.by_name.get(spelling.rpartition("/")[2])
        if not named:
            return []
        folder = folder_of(includer)
        neighbour = posixpath.normpath(folder + spelling)
        if beside and neighbour in named:
            return [neighbour]
        ending = "/" + spelling.rpartition("./")[2]
        return _nearest([path for path in named if f"/{path}".endswith(ending)], folder)

    def walk(self, starts: Iterable[str], *, surely: bool = False) -> Iterator[tuple[str, Include]]:
        """The includes of these files and of all that they may lead to, each with its file.

        With `surely`, only those that mean one file, and count in every build.
        """
        pending = deque(dict.fromkeys(starts))
        seen = set(pending)
        while pending:
            path = pending.popleft()
            for include in self._sure_includes(path) if surely else self.skim(path).includes:
                yield path, include
                for header in include.headers:
                    if header not in seen:
                        seen.add(header)
                        pending.append(header)

    def _sure_includes(self, path: str) -> list[Include]:
        try:
            return [item for item, guards in self.guarded_includes(path) if len(item.headers) == 1 and not guards]
        except Unreadable:
            return []

    def closure(self, starts: Iterable[str]) -> set[str]:
        """These files, and all that they may include."""
        return closure(starts, lambda path: self.skim(path).included)

    @remembered
    def below(self, path: str) -> set[str]:
        """The file, and all that it may include."""
        return self.closure([path])

    @remembered
    def reachable(self, path: str, data: bytes | None = None) -> list[str]:
        """The other files that one may include, directly or not."""
        return sorted(self.closure(self.skim(path, data).included) - {path})

    @cached_property
    def _mentioning(self) -> list[Includers]:
        """Those that the survey has found, and those among the other files that are C++ or are included."""
        others: Includers = defaultdict(list)
        shares = [*self.tree.disk.includers, others]
        seen, pending = set(self.tree.surveyed), set(self.tree.cpp_files)
        while pending:
            for path in pending - seen:
                for name in included_names(self.text_of(path)):
                    others[name].append(path)
            seen |= pending
            pending = self._named_in(shares) - seen
        return shares

    def _named_in(self, shares: list[Includers]) -> set[str]:
        """The files of the tree that may be included, but are not named like headers."""
        names = [name for name in set().union(*shares) if not name.endswith(_HEADERS)]
        return {path for name in names for path in self.tree.by_name.get(os.fsdecode(name), ())}

    def mentioning(self, path: str) -> list[str]:
        """The files that may include one of this name, which need not be in the tree."""
        name = os.fsencode(path.rpartition("/")[2])
        return sorted({file for share in self._mentioning for file in share.get(name, ())})

    def inclusions(self, path: str) -> list[tuple[str, Include]]:
        """The includes that may mean a file, each with its own file."""
        return [
            (file, item) for file in self.mentioning(path) for item in self.skim(file).includes if path in item.headers
        ]

    @cached_property
    def includable(self) -> list[str]:
        """The files that are named like headers, and any others that some file includes."""
        return sorted([*self.tree.headers, *filter(self.inclusions, self._named_in(self._mentioning))])

    @cached_property
    def definers(self) -> dict[bytes, set[str]]:
        """For each macro, the files among those that #define or #undef it."""
        found: dict[bytes, set[str]] = {}
        for path in self.includable:
            for macro in self.skim(path).macros:
                found.setdefault(macro.name, set()).add(path)
        return found

    @remembered
    def includers(self, path: str) -> set[str]:
        """The file, and those that may include it at any depth."""
        return closure([path], lambda inner: (outer for outer, _ in self.inclusions(inner)))

    def companions(self, path: str) -> list[str]:
        """The files that may be compiled together with one, apart from those that it includes itself."""
        others = self.includers(path) - {path}
        return sorted(self.closure(others) - self.below(path)) if others else []

    def macros(self, path: str, data: bytes | None = None) -> KnownMacros:
        """Those of a file and of all that it may include."""
        return KnownMacros([*self.skimmed_macros(self.reachable(path, data)), *self.skim(path, data).macros])

    def skimmed_macros(self, paths: Iterable[str]) -> list[Macro]:
        return [macro for path in paths for macro in self.skim(path).macros]

    def enclosing(self, path: str) -> str | None:
        """Why a file may stand inside the braces of another one."""
        for inner in sorted(self.includers(path)):
            for includer, include in self.inclusions(inner):
                try:
                    if self._is_in_braces(includer, include.directive.start):
                        return f"{includer} may include this file inside a namespace, class or function"
                except Unreadable:
                    return f"{includer} may include this file, and cannot be read"
        if path.endswith(_FRAGMENTS) and not self.inclusions(path):
            return "no file of the tree includes this fragment, so its scope is not known"
        return None

    def _is_in_braces(self, path: str, offset: int) -> bool:
        """Of the file's own, or of a macro or an included file above the offset."""
        above = [
            header for item in self.skim(path).includes if item.directive.start < offset for header in item.headers
        ]
        if any(map(self.may_change_scope, self.closure(above))):
            return True
        outline = self.outline(path)
        return bool(outline.namespace_at(offset) or outline.body_at(offset) or self._calls_a_scope_macro(path, offset))

    def naming(self, paths: Iterable[str], word: bytes) -> list[str]:
        """Those of the files that hold an identifier, if only in a comment."""
        ending = word[-_ENDING_LENGTH:]  # generated names end alike, so one search of each file serves them all
        return [path for path in paths if word in self._words_with(path, ending)]

    @remembered
    def _words_with(self, path: str, piece: bytes) -> set[bytes]:
        data = self.text_of(path)
        return {span.of(data) for span in words_with(data, piece)}


def _nearest(paths: list[str], folder: str) -> list[str]:
    """Those of the paths that are below the folder, or else below the nearest folder above it."""
    while len(paths) > 1 and folder:
        near = [path for path in paths if path.startswith(folder)]
        if near:
            return near
        folder = folder_of(folder.removesuffix("/"))
    return paths


def _skim_directives(data: bytes) -> Iterator[Directive]:
    """The includes and defines, with their comments and splices. One in a block comment counts too."""
    end = 0
    for match in matches_from(b"#", _DIRECTIVE, data):
        if match.start() < end:  # in the body of a macro
            continue
        start, end = match.span()
        before = data[data.rfind(b"\n", 0, start) + 1 : start].removeprefix(BOM_UTF8).strip()
        if not before or before.endswith(b"*/"):
            yield Directive(start, end, match[1], match[2])


def skim_macros(data: bytes) -> list[Macro]:
    """Every #define and #undef of a text, found without reading it as C++."""
    return list(filter(None, map(read_macro, _skim_directives(data))))


def guard_macro(data: bytes) -> bytes | None:
    """The macro that keeps a file from being included twice; empty for `#pragma once`, and None if nothing does."""
    guard = next(matches_from(b"#", _ONCE, data), None)
    return guard[1] or b"" if guard else None
