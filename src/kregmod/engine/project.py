"""The tree as codemods see it while one recipe runs. They can read it, and write only through drafts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from kregmod.engine.scripts.script import Script
from kregmod.kernels.source import Source
from kregmod.kernels.sources import Sources
from kregmod.kernels.tables.checks import Validator, read_validators
from kregmod.workspace.patterns import matches
from kregmod.workspace.settings import VALIDATOR
from kregmod.workspace.tree import HEADERS, Tree


class Project:
    """Paths are relative to the root, with /."""

    def __init__(
        self, tree: Tree, scripts: Sequence[Script] = (), *, with_tests: bool = False, sources: Sources | None = None
    ) -> None:
        self.tree = tree
        self.sources = sources or Sources(tree)
        self.includes = self.sources.includes
        self.scripts = scripts
        self.with_tests = with_tests

    def with_texts(self, texts: Mapping[str, bytes | None]) -> Project:
        """As the tree would be with other contents for some files; None for one that is gone."""
        return Project(self.tree.with_texts(texts), self.scripts)

    @property
    def files(self) -> list[str]:
        return self.tree.files

    def exists(self, path: str) -> bool:
        return self.tree.exists(path)

    def read(self, path: str) -> bytes | None:
        """None if there is no such file."""
        return self.tree.read(path)

    def source(self, path: str) -> Source | None:
        """The model of another file; None if it is missing or cannot be read."""
        return self.sources.alone(path)

    def is_excluded(self, path: str) -> bool:
        return self.tree.is_excluded(path)

    def may_edit(self, path: str) -> bool:
        """False for a file that is excluded, is not checked out, or is a link."""
        return not self.tree.is_excluded(path) and self.tree.is_checked_out(path) and self.tree.real(path) == path

    def nearest(self, path: str, relative: str) -> str | None:
        """The file or folder `relative`, in the closest folder above `path` that has it."""
        return self.tree.nearest(path, relative)

    def locate(self, spelling: str, includer: str) -> list[str]:
        """The headers that `#include "spelling"` may mean."""
        return self.includes.locate(spelling, includer)

    def include_spelling(self, header: str, includer: str) -> str:
        return self.tree.include_spelling(header, includer)

    def sources_with(self, words: Sequence[bytes]) -> list[str]:
        """The C++ files of the whole tree that hold one of these. It reads them all."""
        return self.tree.files_with(self.tree.cpp_files, words)

    @cached_property
    def validators(self) -> list[Validator]:
        """Those in the tree's headers."""
        headers = [path for path in self.tree.files if path.endswith(HEADERS)]
        found = []
        for path in self.tree.files_with(headers, [VALIDATOR]):
            if source := self.source(path):
                found += read_validators(path, source)
        return found

    def readers(self, path: str) -> list[Script]:
        """The scripts that may read a file as text, and depend on how entries are spelled."""
        return [script for script in self.scripts if script.minds_spelling and script.reads(path)]

    def is_read_by_line(self, path: str) -> bool:
        """Whether some program may read the file and miss a part of an entry that is on a further line."""
        config = self.tree.config
        if config.reader_commands or matches(path, config.scraped_files):
            return True
        return any(script.report.by_line and script.reads(path) for script in self.scripts)

    def reading_starts(self, path: str) -> list[bytes]:
        """The names from whose first mention some script reads the file."""
        names: set[bytes] = set()
        for script in self.scripts:
            if script.reads(path):
                names.update(script.report.starts_at)
        return sorted(names)
