"""The two sides of a comparison: a tree as it was or is, and one file in it."""

from __future__ import annotations

from functools import cached_property

from kregmod.cpp.conditions import covers
from kregmod.cpp.includes import Include
from kregmod.cpp.outline import Namespace
from kregmod.kernels.names.lookup import Lookup, Namespaces
from kregmod.kernels.names.surroundings import Sources, Surroundings
from kregmod.kernels.source import Source
from kregmod.verify.results import CannotTell
from kregmod.verify.text.helpers import Item, predicates_in, read_items
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import HEADERS, Tree


class Side:
    """One state of the tree. It reads each file once."""

    def __init__(self, tree: Tree, label: str) -> None:
        self.tree = tree
        self.read = tree.read
        self.label = label  # for messages, before "line 3"
        self.sources = Sources(tree)
        self.includes = self.sources.includes

    @remembered
    def version(self, path: str) -> Version:
        """A file that does not exist is an empty one. Raises `Unreadable`."""
        return Version(self, path, self.sources.read(path, self.read(path) or b""))

    @remembered
    def predicates(self, path: str) -> set[bytes]:
        return predicates_in(self.includes.text_of(path))


class Version:
    """One file on one side."""

    def __init__(self, side: Side, path: str, source: Source) -> None:
        self.side = side
        self.path = path
        self.source = source
        self.text = source.text
        self.is_header = path.endswith(HEADERS)
        self.surroundings = Surroundings(side.sources, path, source)
        self.macro_names = {macro.name for macro in source.macros.own}  # that the file itself defines or undefines

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.source)

    @cached_property
    def items(self) -> list[Item]:
        return read_items(self.source)

    @cached_property
    def namespaces(self) -> set[Namespace]:
        """Those that it opens, apart from anonymous ones."""
        return {namespace for namespace in Namespaces(self.source.outline.blocks).known if namespace[-1]}

    @cached_property
    def includes(self) -> list[Include]:
        return self.side.includes.among(self.text.directives, self.path)

    @cached_property
    def unit(self) -> list[str]:
        """The other files that may be compiled together with it."""
        return sorted({*self.surroundings.headers, *self.side.includes.companions(self.path)})

    @cached_property
    def unit_macros(self) -> dict[bytes, str]:
        """The macros of those files, and who defines each."""
        skim = self.side.includes.skim
        return {macro.name: path for path in self.unit for macro in skim(path).macros if macro.body is not None}

    def included_above(self, offset: int) -> set[str]:
        """The paths and spellings of what it includes above a place, in each build that has that place."""
        includes, guards_at = self.side.includes, self.source.guards_at
        found = set()
        for include in self.includes:
            if include.directive.start < offset and covers(guards_at(include.directive.start), guards_at(offset)):
                found.add(include.spelling)
                for path in includes.closure(include.headers) - {self.path}:
                    found.update([path], (inner.spelling for inner in includes.skim(path).includes))
        return found

    def included_above_header(self, header: Version) -> set[str]:
        """The same, above every #include of a header."""
        places = [include.directive.start for include in self.includes if header.path in include.headers]
        return set.intersection(*map(self.included_above, places)) if places else set()

    def is_at_top_level(self, include: Include) -> bool:
        offset = include.directive.start
        return self.source.outline.block_at(offset).parent is None and self.source.outline.body_at(offset) is None

    def place(self, offset: int) -> str:
        return f"{self.side.label}line {self.text.position(offset)[0]}"

    def doubt(self, offset: int, cause: str) -> CannotTell:
        return CannotTell(f"{self.place(offset)}: {cause}")
