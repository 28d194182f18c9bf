"""The two sides of a comparison: a tree as it was or is, and one file in it."""

from __future__ import annotations

import re
from functools import cached_property

from kregmod.cpp.includes import Include
from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import Namespace
from kregmod.kernels.names.lookup import Lookup
from kregmod.kernels.names.namespaces import Namespaces
from kregmod.kernels.names.surroundings import Surroundings
from kregmod.kernels.source import Source
from kregmod.kernels.sources import Sources
from kregmod.verify.results import CannotTell
from kregmod.verify.text.items import Item, read_items
from kregmod.workspace.tree import HEADERS, Tree

_PREDICATE = re.compile(
    rb"""
    bool\s+(\w+)\s*\(\s*                                             # bool IsSlowType(
    (?:const\s+(?:::)?std::string\s*\*|(?:const\s+)?[\w:]*\bDataType\b)  # const std::string*
    \s*(?:const\s+)?\w+\s*\)\s*(?:noexcept\s*)?\{                      # type) {
    """,
    re.VERBOSE,
)


def predicates_in(data: bytes) -> set[bytes]:
    """The functions defined here that take the result of a type look-up, and answer yes or no."""
    if b"DataType" not in data and b"string*" not in data and b"string *" not in data:
        return set()
    return set(_PREDICATE.findall(data))


class Side:
    """One state of the tree. It reads each file once."""

    def __init__(self, tree: Tree, label: str) -> None:
        self.tree = tree
        self.read = tree.read
        self.label = label  # for messages, before "line 3"
        self.sources = Sources(tree)
        self.includes = self.sources.includes
        self._versions: dict[str, Version] = {}
        self._predicates: dict[str, set[bytes]] = {}

    def version(self, path: str) -> Version:
        """A file that does not exist is an empty one. Raises `Unreadable`."""
        if path not in self._versions:
            self._versions[path] = Version(self, path, self.sources.read(path, self.read(path) or b""))
        return self._versions[path]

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
    def surroundings(self) -> Surroundings:
        return Surroundings(self.side.sources, self.path, self.source)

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
    def namespaces(self) -> set[Namespace]:
        """Those that it opens, apart from anonymous ones."""
        return {namespace for namespace in Namespaces(self.source.outline.blocks).known if namespace[-1]}

    @cached_property
    def macro_names(self) -> set[bytes]:
        """Those that the file itself defines or undefines."""
        return {macro.name for macro in self.source.macros.own}

    @cached_property
    def headers(self) -> list[str]:
        """All that it includes from the tree, directly or not."""
        return self.surroundings.headers

    @cached_property
    def includes(self) -> list[Include]:
        return self.side.includes.among(self.text.directives, self.path)

    @cached_property
    def macros(self) -> KnownMacros:
        """The macros of the file and its headers."""
        return self.side.includes.macros(self.path)

    def headers_naming(self, word: bytes) -> list[str]:
        return self.side.includes.naming(self.headers, word)

    def place(self, offset: int) -> str:
        return f"{self.side.label}line {self.text.position(offset)[0]}"

    def doubt(self, offset: int, cause: str) -> CannotTell:
        return CannotTell(f"{self.place(offset)}: {cause}")
