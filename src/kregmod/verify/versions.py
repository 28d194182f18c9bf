"""The two sides of a comparison: a tree as it was or is, and one file in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.text import WORD, Directive
from kregmod.kernels.includes import Includes
from kregmod.kernels.lookup import Lookup
from kregmod.kernels.source import Source
from kregmod.verify.items import Item, read_items
from kregmod.verify.results import CannotTell
from kregmod.workspace.tree import HEADERS, Tree

_DEFINE = re.compile(
    rb"""
    \#[ \t]*define[ \t]+(\w+)    # #define ADD
    (\([^()]*\))?                # (entry)
    ((?:.*\\\r?\n)*.*)           # Add(entry()), perhaps over several lines
    """,
    re.VERBOSE,
)
_LIVE_INCLUDE = re.compile(rb'(?<!//)(?<!// )#[ \t]*include[ \t]*["<]([\w./]+)[">]')  # #include <array>
_PREDICATE = re.compile(
    rb"""
    bool\s+(\w+)\s*\(\s*                                             # bool IsSlowType(
    (?:const\s+(?:::)?std::string\s*\*|(?:const\s+)?[\w:]*\bDataType\b)  # const std::string*
    \s*(?:const\s+)?\w+\s*\)\s*(?:noexcept\s*)?\{                      # type) {
    """,
    re.VERBOSE,
)


class Definition(NamedTuple):
    """A `#define`, whatever its guards."""

    offset: int
    body: bytes
    free_words: frozenset[bytes]  # those of the body that are not parameters


class Include(NamedTuple):
    directive: Directive
    spelling: str  # without quotes or angle brackets
    headers: list[str]  # the files of the tree that it may mean


def predicates_in(data: bytes) -> set[bytes]:
    """The functions defined here that take the result of a type look-up, and answer yes or no."""
    if b"DataType" not in data and b"string*" not in data and b"string *" not in data:
        return set()
    return set(_PREDICATE.findall(data))


class Side:
    """One state of the tree. It reads each file once."""

    def __init__(self, tree: Tree, read: Callable[[str], bytes | None], label: str) -> None:
        self.tree = tree
        self.read = read
        self.label = label  # for messages, before "line 3"
        self.includes = Includes(tree, read)
        self._versions: dict[str, Version] = {}
        self._definitions: dict[str, list[tuple[bytes, Definition]]] = {}
        self._library_includes: dict[str, set[str]] = {}
        self._predicates: dict[str, set[bytes]] = {}

    def version(self, path: str) -> Version:
        """A file that does not exist is an empty one. Raises `Unreadable`."""
        if path not in self._versions:
            self._versions[path] = Version(self, path, self.includes.source(path, self.read(path) or b""))
        return self._versions[path]

    def definitions(self, path: str) -> list[tuple[bytes, Definition]]:
        if path not in self._definitions:
            found = self._definitions[path] = []
            for match in _DEFINE.finditer(self.includes.text_of(path)):
                name, parameters, body = match.groups(b"")
                free = frozenset(WORD.findall(body)).difference(WORD.findall(parameters))
                found.append((name, Definition(match.start(), body, free)))
        return self._definitions[path]

    def library_includes(self, path: str) -> set[str]:
        if path not in self._library_includes:
            found = _LIVE_INCLUDE.findall(self.includes.text_of(path))
            self._library_includes[path] = set(map(bytes.decode, found))
        return self._library_includes[path]

    def predicates(self, path: str) -> set[bytes]:
        if path not in self._predicates:
            self._predicates[path] = predicates_in(self.includes.text_of(path))
        return self._predicates[path]


class Version:
    """One file on one side."""

    def __init__(self, side: Side, path: str, source: Source) -> None:
        self.side = side
        self.path = path
        self.source = source
        self.text = source.text
        self.is_header = path.endswith(HEADERS)

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.source)

    @cached_property
    def items(self) -> list[Item]:
        return read_items(self.source)

    @cached_property
    def helper_names(self) -> set[bytes]:
        names = set()
        for item in self.items:
            if item.is_helper:
                names.add(item.name)
        return names

    @cached_property
    def macro_names(self) -> set[bytes]:
        """Those that the file itself defines or undefines."""
        return {macro.name for macro in self.source.macros.own}

    @cached_property
    def headers(self) -> list[str]:
        """All that it includes from the tree, directly or not."""
        return self.side.includes.reachable(self.path, self.text.data)

    @cached_property
    def includes(self) -> list[Include]:
        found = []
        for directive in self.text.directives:
            if directive.name == b"include":
                written = directive.body.strip().decode(errors="surrogateescape")
                headers = self.side.includes.locate(written[1:-1], self.path, beside=written.startswith('"'))
                found.append(Include(directive, written[1:-1], headers))
        return found

    @cached_property
    def macros(self) -> dict[bytes, list[Definition]]:
        """The macros of the file and its headers."""
        found: dict[bytes, list[Definition]] = {}
        for path in (*self.headers, self.path):
            for name, definition in self.side.definitions(path):
                found.setdefault(name, []).append(definition)
        return found

    def words_through_macros(self, written: Iterable[bytes]) -> set[bytes]:
        """The words that the macros among these may expand to."""
        found: set[bytes] = set()
        pending = list(written)
        while pending:
            for definition in self.macros.get(pending.pop(), ()):
                pending += definition.free_words - found
                found |= definition.free_words
        return found

    def headers_naming(self, word: bytes) -> list[str]:
        return self.side.includes.naming(self.headers, word)

    def place(self, offset: int) -> str:
        return f"{self.side.label}line {self.text.position(offset)[0]}"

    def doubt(self, offset: int, cause: str) -> CannotTell:
        return CannotTell(f"{self.place(offset)}: {cause}")
