"""What registers a kernel: tables, and code outside them. Only the files that bear on a question are parsed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.kernels.comments import commented_entries
from kregmod.kernels.definition import Definition
from kregmod.kernels.definitions import Definitions
from kregmod.kernels.includes import Includes
from kregmod.kernels.index import Provider, Registration, read_provider
from kregmod.kernels.lookup import LOCAL
from kregmod.kernels.macros import fixed_part
from kregmod.kernels.model import Entry, Kernel, Table
from kregmod.kernels.reading import finding_of
from kregmod.kernels.signature import pasted_name
from kregmod.kernels.source import Source, file_is_skipped, may_hold_tables
from kregmod.kernels.uses_in_code import uses_in_code
from kregmod.messages import Finding
from kregmod.messages.engine import UNREADABLE
from kregmod.sync.place import Place, places_in
from kregmod.workspace.tree import Tree

_pasted_name = cache(pasted_name)


class CodeUse(NamedTuple):
    path: str
    position: tuple[int, int]
    kernel: Kernel


class Registry:
    """`paths` are the files that hold the entry template's name or the table type's."""

    def __init__(self, tree: Tree, index: Definitions, includes: Includes, paths: Iterable[str]) -> None:
        self.tree = tree
        self.paths = list(paths)
        self.places: dict[Table, Place] = {}
        self.findings: list[Finding] = []
        self._index = index
        self._includes = includes
        self._sources: dict[str, Source | None] = {}
        self._unread: set[str] = set()
        self._loaded: set[str] = set()
        self._entries: dict[str, list[Registration]] = defaultdict(list)  # by operator, as are the next two
        self._commented: dict[str, list[tuple[Place, Entry]]] = defaultdict(list)
        self._uses: dict[str, list[CodeUse]] = defaultdict(list)

    def tables_for(self, provider: str) -> list[Place]:
        """The provider's tables, and those without a kernel."""
        self._load(provider)
        found = []
        for place in self.places.values():
            if not place.registrations or place.has_kernels_of(provider):
                found.append(place)
        return found

    def all_entries(self) -> list[Registration]:
        self._load("")
        found: list[Registration] = []
        for place in self.places.values():
            found += place.registrations
        return found

    def siblings(self, definition: Definition) -> list[Registration]:
        """The entries of the same provider, domain and operator."""
        signature = definition.signature
        self._load(signature.provider)
        found = []
        for item in self._entries[signature.operator]:
            if item.signature[:3] == signature[:3]:
                found.append(item)
        return found

    def entries(self, definition: Definition, *, anywhere: bool = False) -> list[Registration]:
        """The entries that name this class; `anywhere`, also those that name its like in another namespace."""
        found = []
        for item in self.siblings(definition):
            may_find = not item.homes or LOCAL in item.homes or definition.namespace in item.homes
            if (anywhere or may_find) and self.names(item.kernel, item.path, definition):
                found.append(item)
        return found

    def commented(self, definition: Definition) -> list[tuple[Place, Entry]]:
        self._load(definition.signature.provider)
        found = []
        for place, entry in self._commented[definition.signature.operator]:
            if entry.kernel and self.names(entry.kernel, place.path, definition):
                found.append((place, entry))
        return found

    def operator_uses(self, definition: Definition) -> list[CodeUse]:
        """Where code outside the tables names a kernel of the same provider, domain and operator."""
        signature = definition.signature
        self._load(signature.provider)
        found = []
        for use in self._uses[signature.operator]:
            if use.kernel.signature[:3] == signature[:3]:
                found.append(use)
        return found

    def uses(self, definition: Definition) -> list[CodeUse]:
        found = []
        for use in self.operator_uses(definition):
            if self.names(use.kernel, use.path, definition):
                found.append(use)
        return found

    def names(self, kernel: Kernel, path: str, definition: Definition) -> bool:
        """Whether a file means the defined class by this kernel."""
        if _pasted_name(definition.kernel) == definition.identifier:  # ONNX Runtime's own macros; far quicker
            return kernel.key == definition.kernel.key
        return self._index.identifier(kernel, path) == definition.identifier

    def unread_for(self, provider: str, operator: str = "") -> list[str]:
        """The files that may register such a kernel where it cannot be seen."""
        self._load(provider)
        found = []
        for path in sorted(self._unread):
            data = self._text(path)
            if not data or (self._may_concern(data, provider) and operator.encode() in data):
                found.append(path)
        return found

    def _text(self, path: str) -> bytes:
        return self._index.text_of(path).replace(b"\0", b"")

    def _may_concern(self, data: bytes, provider: str) -> bool:
        """A file that calls no class-name macro itself may name any provider through a header's macros."""
        if provider.encode() in data:
            return True
        return not any(piece in data for piece in self._class_name_pieces)

    @cached_property
    def _class_name_pieces(self) -> list[bytes]:
        return [fixed_part(pattern) for pattern in self.tree.config.class_name_macros]

    def _load(self, provider: str) -> None:
        if provider in self._loaded:
            return
        self._loaded.add(provider)
        for path in self.paths:
            if path not in self._sources and self._may_concern(self._text(path), provider):
                source = self._sources[path] = self._read(path)
                if source:
                    self._add(read_provider(path, source))

    def _read(self, path: str) -> Source | None:
        data = b""
        try:
            data = self.tree.read(path) or b""
            source = self._includes.source(path, data)
        except OSError as error:
            self._note_unread(UNREADABLE.at(path, (1, 1), error.strerror or str(error)), is_skipped=False)
            return None
        except Unreadable as problem:
            if may_hold_tables(self._text(path), self.tree.config):
                self._note_unread(finding_of(problem, path, data), is_skipped=file_is_skipped(data))
            return None
        for table in source.unread:
            self._note_unread(finding_of(table, path, data), is_skipped=source.is_skipped(table.offset))
        return source

    def _note_unread(self, finding: Finding, *, is_skipped: bool) -> None:
        self._unread.add(finding.path)
        if not is_skipped and not self.tree.is_excluded(finding.path):
            self.findings.append(finding)

    def _add(self, provider: Provider) -> None:
        for item in provider.registrations:
            self._entries[item.signature.operator].append(item)
        for place in places_in(provider):
            self.places[place.table] = place
            for entry in commented_entries(provider.source, place.table):
                if entry.kernel:
                    self._commented[entry.kernel.signature.operator].append((place, entry))
        for reference, kernel in uses_in_code(provider.source):
            position = provider.source.text.position(reference.start)
            self._uses[kernel.signature.operator].append(CodeUse(provider.path, position, kernel))
