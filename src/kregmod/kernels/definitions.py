"""Every kernel definition of a tree or a revision, found without a compiler or a build."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property

from kregmod.cpp.headers import Headers, Read
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.text import WORD, words_with
from kregmod.kernels.defining_macros import needles_for
from kregmod.kernels.definition import Definition, FileDefinitions, Gap
from kregmod.kernels.model import Kernel
from kregmod.kernels.unit import Unit
from kregmod.kernels.unit_macros import TreeMacros, UnitMacros
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import CPP_FILES, HEADERS

_NOTHING = FileDefinitions([], [])
_FEWEST_TO_SHARE = 500  # files


class Definitions:
    """Lazy: asking about one file skims the tree's headers, but reads no other source."""

    def __init__(self, paths: Iterable[str], read: Read, config: Config) -> None:
        self._paths: list[str] = []
        self._header_paths: list[str] = []
        for path in paths:
            if path.endswith(CPP_FILES):
                self._paths.append(path)
            if path.endswith(HEADERS):
                self._header_paths.append(path)
        self._headers = Headers(self._paths, self._header_paths, read)
        self._macros = TreeMacros(self._headers, config)
        self._config = config
        self._files: dict[str, FileDefinitions] = {}
        self._unit_macros: dict[str, UnitMacros] = {}

    def of_file(self, path: str) -> FileDefinitions:
        """What a file defines, also in the fragments that it includes. Empty if there is no such file."""
        if path not in self._files:
            self._files[path] = self._read(path)
        return self._files[path]

    def _read(self, path: str) -> FileDefinitions:
        try:
            data = self._headers.read(path)
            if not self._may_define(data):
                return _NOTHING
            unit = Unit(self._macros, path, data)
        except Unreadable as problem:
            return FileDefinitions([], [Gap(path, (1, 1), problem.code, problem.cause)])
        self._unit_macros[path] = unit.macros
        return unit.result()

    def shares(self, count: int) -> list[list[str]]:
        """The tree's files in parts that other processes can read. What all of them need is read first."""
        if len(self._paths) < _FEWEST_TO_SHARE:
            return []
        self._may_define(b"")  # skims the headers
        return [self._paths[start::count] for start in range(count)]

    def of_share(self, paths: list[str]) -> dict[str, FileDefinitions]:
        """Leaves out the files with tables, whose macros `identifier` will need in the first process."""
        found = {}
        for path in paths:
            data = self.text_of(path)
            if data and not self._may_define(data):
                found[path] = _NOTHING
            elif self._config.table_type.encode() not in data:
                found[path] = self.of_file(path)
        return found

    def adopt(self, share: dict[str, FileDefinitions]) -> None:
        self._files.update(share)

    def identifier(self, kernel: Kernel, path: str) -> bytes:
        """The class that a file means by a kernel, to compare with a definition's `identifier`."""
        if path not in self._unit_macros:
            self._unit_macros[path] = Unit(self._macros, path, self._headers.read(path)).macros
        return self._unit_macros[path].identifier(kernel)

    @cached_property
    def all(self) -> list[Definition]:
        """In the order of paths, then of places."""
        found = []
        for unit in self._units:
            found += unit.definitions
        return list(dict.fromkeys(found))

    @cached_property
    def gaps(self) -> list[Gap]:
        found: set[Gap] = set()
        for unit in self._units:
            found.update(unit.gaps)
        return sorted(found)

    @property
    def incomplete_files(self) -> list[str]:
        """The files that may define more than was found."""
        found = {gap.path for gap in self.gaps}
        for path, unit in self._files.items():
            if unit.gaps:
                found.add(path)
        return sorted(found)

    def text_of(self, path: str) -> bytes:
        """Empty for a file that cannot be read."""
        try:
            return self._headers.read(path)
        except Unreadable:
            return b""

    @cached_property
    def _units(self) -> list[FileDefinitions]:
        """A fragment counts where it is included, and not on its own."""
        fragments: set[str] = set()
        for path in self._paths:
            included = self.of_file(path).fragments
            if not path.endswith(HEADERS) or self._headers.skim(path).is_guarded:
                fragments |= included
        units = []
        for path in self._paths:
            if path not in fragments:
                units.append(self.of_file(path))
        return units

    def affected_by(self, changed: Collection[str]) -> list[str]:
        """The files whose definitions may differ once these differ: they, and those that include one of them."""
        affected: set[str] = set()
        through: set[str] = set()
        for path in changed:
            if path.endswith(CPP_FILES):
                affected.add(path)
            if path.endswith(HEADERS):
                through |= self._headers.includers(path)
        if not through:
            return sorted(affected)
        is_global = not affected.isdisjoint(self._macros.base_headers)
        for path in self._paths:
            if path not in affected and self._is_affected(path, through, is_global):
                affected.add(path)
        return sorted(affected)

    def as_of(self, paths: Iterable[str], read: Read, changed: Collection[str]) -> Definitions:
        """The index of another revision, which takes over what the changed files cannot bear on."""
        other = Definitions(paths, read, self._config)
        stale = {*self.affected_by(changed), *other.affected_by(changed)}
        if self._macros.defining.names != other._macros.defining.names:
            return other
        for path, unit in self._files.items():
            if path in stale or not unit.fragments.isdisjoint(changed):
                continue
            other._files[path] = unit
            if path in self._unit_macros:
                other._unit_macros[path] = self._unit_macros[path]
        return other

    def _is_affected(self, path: str, through: set[str], is_global: bool) -> bool:
        try:
            may_define = self._may_define(self._headers.read(path))
        except Unreadable:
            return True
        return may_define and (is_global or not through.isdisjoint(self._headers.skim(path).included))

    def _may_define(self, data: bytes) -> bool:
        if b"\0" in data[:8]:  # UTF-16 or UTF-32, which is refused if it matters
            data = data.replace(b"\0", b"")
        return self._mentions_macro(data) or any(name in data for name in self._fragment_names)

    def _mentions_macro(self, data: bytes) -> bool:
        if self._needles is None:
            return any(map(self._macros.defining.may_lead, set(WORD.findall(data))))
        for needle in self._needles:
            # Finding one byte is far quicker than finding a word, and rules out the large files of hex numbers.
            if max(needle.replace(b"_", b"0")) in data:
                for start, end in words_with(data, needle):
                    if self._macros.defining.may_lead(data[start:end]):
                        return True
        return False

    @cached_property
    def _needles(self) -> list[bytes] | None:
        return needles_for(self._macros.defining.names)

    @cached_property
    def _fragment_names(self) -> set[bytes]:
        """The names of the headers without an include guard that may define kernels for their includers."""
        names = set()
        for path in self._header_paths:
            if self._is_defining_fragment(path):
                for includer in self._headers.includers(path):
                    if not self._headers.skim(includer).is_guarded:
                        names.add(includer.rpartition("/")[2].encode(errors="surrogateescape"))
        return names

    def _is_defining_fragment(self, path: str) -> bool:
        return not self._headers.skim(path).is_guarded and self._mentions_macro(self._headers.read(path))
