"""Reads the C++ files of a tree, each in the light of its headers, or says why not."""

from __future__ import annotations

from contextlib import suppress

from kregmod.cpp.includes import Includes
from kregmod.cpp.limits import MAX_FILE_BYTES, Unreadable
from kregmod.cpp.spans import position_in
from kregmod.kernels.names.macros import fixed_part
from kregmod.kernels.names.namesakes import Namesakes
from kregmod.kernels.source import Source, may_hold_tables
from kregmod.messages import Finding
from kregmod.messages.engine import READING, UNREADABLE
from kregmod.workspace.search import Needles
from kregmod.workspace.tree import Tree


class Sources:
    """Conditions are ignored: a header that any configuration includes counts."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.includes = Includes(tree)
        config = tree.config
        names = [config.entry_template.encode(), config.table_type.encode(), *map(fixed_part, config.class_name_macros)]
        self._needles = Needles(names)
        self.namesakes = Namesakes(self.includes)
        self._alone: dict[str, Source | None] = {}
        self._is_about_kernels: dict[str, bool] = {}

    def read(self, path: str, data: bytes) -> Source:
        """The model of a file with this content. Raises `Unreadable`."""
        config = self.tree.config
        return Source(data, config, self._headers(path, data) if may_hold_tables(data, config) else ())

    def _headers(self, path: str, data: bytes) -> list[Source]:
        headers = []
        for header in self.includes.reachable(path, data):
            if header not in self._is_about_kernels:
                self._is_about_kernels[header] = self._needles.are_in(self.includes.text_of(header))
            if self._is_about_kernels[header] and (source := self.alone(header)):
                headers.append(source)
        return headers

    def alone(self, path: str) -> Source | None:
        """The model of a file without its headers; None if it is missing or cannot be read."""
        if path not in self._alone:
            self._alone[path] = None
            with suppress(Unreadable):
                if self.tree.exists(path):
                    self._alone[path] = Source(self.includes.read(path), self.tree.config)
        return self._alone[path]


def read_or_report(tree: Tree, path: str) -> bytes | Finding:
    """For a file that may be rewritten."""
    if tree.real(path) is None:
        return UNREADABLE.at(path, (1, 1), "this is a link to a file outside the tree")
    try:
        return tree.read(path, MAX_FILE_BYTES + 1) or b""
    except OSError as error:
        return UNREADABLE.at(path, (1, 1), error.strerror or str(error))


def finding_of(problem: Unreadable, path: str, data: bytes) -> Finding:
    return READING[problem.code].at(path, position_in(data, problem.offset), problem.cause)
