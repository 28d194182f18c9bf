"""Every kernel definition of a tree or a revision, found without a compiler or a build."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from functools import cached_property

from kregmod.cpp.includes import Includes
from kregmod.cpp.text import Unreadable, words_with
from kregmod.kernels.definitions.macros import TreeMacros, UnitMacros, needles_for
from kregmod.kernels.definitions.model import Definition, FileDefinitions, Unknown
from kregmod.kernels.definitions.unit import Unit
from kregmod.kernels.model import Kernel
from kregmod.workspace.grouping import without
from kregmod.workspace.search import searchable
from kregmod.workspace.tree import CPP_FILES, HEADERS, matches

OTHER_PROJECTS = ("external", "third_party")  # the folders in which ONNX Runtime keeps them
_NOTHING = FileDefinitions([], [])


class Definitions:
    """Lazy: asking about one file skims the tree, and expands no other source."""

    def __init__(self, includes: Includes) -> None:
        self._includes = includes
        self._macros = TreeMacros(includes)
        self.paths = sorted({*includes.tree.cpp_files, *includes.includable})
        self._files: dict[str, FileDefinitions] = {}
        self._unit_macros: dict[str, UnitMacros] = {}
        self.text_of = includes.text_of

    def of_file(self, path: str) -> FileDefinitions:
        """What a file defines, also in the fragments that it includes. Empty if there is no such file."""
        if path not in self._files:
            self._files[path] = self._read(path)
        return self._files[path]

    def in_text_of(self, path: str) -> list[Definition]:
        """Those that are written in a file, which may be a fragment of others."""
        units = [path] if self._includes.is_guarded(path) else self._includes.includers(path)
        return [item for unit in units for item in self.of_file(unit).definitions if item.path == path]

    def outside(self, provider: str, operator: str) -> str | None:
        """A file of a submodule or an ignored folder that may define such a kernel.

        Their own headers are not read, so any macro that is given the operator counts, but in other projects' code.
        """
        tree = self._includes.tree
        call = re.compile(rb"\b[A-Z_]{3,}\((?:[^();]*,)?[\s\\]*%b\s*[,)]" % re.escape(operator.encode()))
        for path in tree.files_with(tree.outside_files, [operator.encode()]):
            defined = {(item.signature.provider, item.signature.operator) for item in self.of_file(path).definitions}
            is_suspect = not defined and not matches(path, OTHER_PROJECTS) and call.search(self.text_of(path))
            if is_suspect or (provider, operator) in defined:
                return path
        return None

    def of_text(self, path: str, data: bytes) -> list[Definition]:
        """What a file would define with other contents."""
        return Unit(self._macros, path, data).result().definitions

    def _read(self, path: str) -> FileDefinitions:
        try:
            data = self._includes.read(path)
            if not self._may_define(data):
                return _NOTHING
            unit = Unit(self._macros, path, data)
        except Unreadable as problem:
            return FileDefinitions([], [Unknown(path, (1, 1), problem.code, problem.cause)])
        self._unit_macros[path] = unit.macros
        return unit.result()

    def of_share(self, paths: Sequence[str]) -> dict[str, FileDefinitions]:
        """Leaves out the files with tables, whose macros `identifier` will need in the first process."""
        found = dict.fromkeys(paths, _NOTHING)
        for path in self._includes.tree.files_where(paths, self._may_define):
            del found[path]
            if self._includes.tree.config.table_type.encode() not in self.text_of(path):
                found[path] = self.of_file(path)
        return found

    def adopt(self, share: dict[str, FileDefinitions]) -> None:
        self._files.update(share)

    def identifier(self, kernel: Kernel, path: str) -> bytes:
        """The class that a file means by a kernel, to compare with a definition's `identifier`."""
        if path not in self._unit_macros:
            self._unit_macros[path] = Unit(self._macros, path, self._includes.read(path)).macros
        return self._unit_macros[path].identifier(kernel)

    @cached_property
    def all(self) -> list[Definition]:
        """In the order of paths, then of places."""
        return list(dict.fromkeys(item for unit in self._units for item in unit.definitions))

    @cached_property
    def gaps(self) -> list[Unknown]:
        return sorted({gap for unit in self._units for gap in unit.gaps})

    @property
    def incomplete_files(self) -> list[str]:
        """The files that may define more than was found."""
        return sorted({gap.path for gap in self.gaps} | {path for path, unit in self._files.items() if unit.gaps})

    @cached_property
    def _units(self) -> list[FileDefinitions]:
        """A fragment counts where it is included, and not on its own."""
        fragments: set[str] = set()
        for path in self.paths:
            included = self.of_file(path).fragments
            if not path.endswith(HEADERS) or self._includes.is_guarded(path):
                fragments |= included
        return [self.of_file(path) for path in self.paths if path not in fragments]

    def affected_by(self, changed: Collection[str]) -> list[str]:
        """The files whose definitions may differ once these differ: they, and those that include one of them."""
        affected = {path for path in changed if self.is_cpp(path)}
        through = set().union(*map(self._includes.includers, affected))
        if not affected.isdisjoint(self._macros.base_headers):
            through = set(self.paths)
        return sorted(affected | {path for path in through - affected if self._may_define(self.text_of(path))})

    def is_cpp(self, path: str) -> bool:
        return path.endswith(CPP_FILES) or bool(self._includes.inclusions(path))

    def take_over(self, other: Definitions) -> None:
        """Spares the reading of what the differences from another state of the tree cannot bear on."""
        includable, changed = self._includes.includable, self._includes.tree.differing(other._includes.tree)
        if includable == other._includes.includable and changed.isdisjoint(includable):
            self._macros.defining = other._macros.defining
        if self._macros.defining.names == other._macros.defining.names:
            stale = {*self.affected_by(changed), *other.affected_by(changed)}
            self._files |= without(other._files, stale)
            self._unit_macros |= without(other._unit_macros, stale)

    def _may_define(self, data: bytes) -> bool:
        data = searchable(data)
        return self._mentions_macro(data) or any(name in data for name in self._fragment_names)

    def _mentions_macro(self, data: bytes) -> bool:
        # Finding one byte is far quicker than finding a word, and rules out the large files of hex numbers.
        needles = [needle for needle in self._needles if max(needle.replace(b"_", b"0")) in data]
        return any(
            self._macros.defining.may_lead(span.of(data)) for needle in needles for span in words_with(data, needle)
        )

    @cached_property
    def _needles(self) -> list[bytes]:
        return needles_for(self._macros.defining.names)

    @cached_property
    def _fragment_names(self) -> set[bytes]:
        """The names of the headers without an include guard that may define kernels for their includers."""
        includes = self._includes
        unguarded = [path for path in includes.includable if not includes.is_guarded(path)]
        defining = [path for path in unguarded if self._mentions_macro(self.text_of(path))]
        through = {path for fragment in defining for path in includes.includers(fragment)}.intersection(unguarded)
        return {os.fsencode(path.rpartition("/")[2]) for path in through if includes.inclusions(path)}
