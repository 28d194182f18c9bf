"""The one index of a tree's kernels: entries, definitions, their types, registering calls, and what is unknown."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import WORD, Unreadable, show, squeeze
from kregmod.kernels.definitions.files import Definitions
from kregmod.kernels.definitions.model import CPU, ROCM, Definition, FileDefinitions, Unknown, unknown_at
from kregmod.kernels.model import Entry, Kernel, Reference, Signature, Table, pasted_name, short_provider
from kregmod.kernels.names.lookup import LOCAL, Homes, Lookup
from kregmod.kernels.names.references import fixed_part
from kregmod.kernels.names.surroundings import Sources
from kregmod.kernels.source import Source, file_is_skipped, may_hold_tables
from kregmod.kernels.tables.commented import commented_entries
from kregmod.kernels.types.calls import BUILDER_WORDS, Calls
from kregmod.kernels.types.kernel_def import KernelDef, KernelDefs
from kregmod.kernels.version_lists import LIST_WORDS, VersionList, version_lists
from kregmod.messages import Position
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import HEADERS, Tree
from kregmod.workspace.workers import shares_of, working

_LOOK_BACK = 200


class Registration(NamedTuple):
    """An entry that names a kernel."""

    path: str
    position: Position
    table: Table
    entry: Entry
    kernel: Kernel
    signature: Signature
    homes: Homes

    @property
    def guards(self) -> Guards:
        return self.entry.guards

    def may_find(self, namespace: Namespace) -> bool:
        """Whether a class of its name in this namespace may be the one that it means."""
        return not self.homes or LOCAL in self.homes or namespace in self.homes


class CodeUse(NamedTuple):
    """A place outside any table that names a kernel."""

    path: str
    position: Position
    guards: Guards
    kernel: Kernel
    signature: Signature
    registers: bool  # as in `Register(BuildKernelCreateInfo<...>())`


class Place(NamedTuple):
    """One table, in its file."""

    path: str
    source: Source
    table: Table
    registrations: tuple[Registration, ...]
    namespaces: frozenset[Namespace]  # of the classes that it names
    domains: frozenset[tuple[str, str]]  # each with its provider
    guards: frozenset[Guards]  # of its kernels' entries
    unknown: tuple[Entry, ...]  # the entries that are not understood

    @property
    def names(self) -> list[str]:
        """Its function's, if it has one, and its own."""
        owner = self.source.owner(self.table)
        return [show(owner.name), show(self.table.name)] if owner else [show(self.table.name)]

    @property
    def position(self) -> Position:
        return self.source.text.position(self.table.start)

    @property
    def includes(self) -> list[str]:
        """What it includes between its braces. The entries there were not read."""
        return [
            show(item.included) for item in self.source.text.directives_in(*self.table.initializer) if item.included
        ]

    def __str__(self) -> str:
        return f"{self.names[0]} ({self.path}:{self.position[0]})"


class ProviderFile:
    def __init__(self, path: str, source: Source) -> None:
        self.path = path
        self.source = source
        self.lookup = Lookup(source)
        self.places = [self._place(table) for table in source.tables]
        self.registrations = [item for place in self.places for item in place.registrations]

    def _place(self, table: Table) -> Place:
        registrations = tuple(
            Registration(
                self.path, self.source.text.position(entry.start), table, entry, kernel, kernel.signature, homes
            )
            for entry, homes in self.lookup.entries(table)
            if (kernel := entry.kernel)
        )
        namespaces = frozenset().union(*self.lookup.homes[table]) - {LOCAL} or frozenset([self.lookup.context(table)])
        domains = frozenset(item.signature[:2] for item in registrations)
        guards = frozenset(item.guards for item in registrations)
        unknown = tuple(entry for entry in table.entries if entry.kind == "other")
        return Place(self.path, self.source, table, registrations, namespaces, domains, guards, unknown)

    @cached_property
    def commented(self) -> list[tuple[Place, Entry]]:
        """The entries that are commented out."""
        return [(place, entry) for place in self.places for entry in commented_entries(self.source, place.table)]

    @cached_property
    def uses(self) -> list[CodeUse]:
        return [
            CodeUse(
                self.path,
                self.source.text.position(item.start),
                item.guards,
                kernel,
                kernel.signature,
                self._registers(item),
            )
            for item in self.source.references
            if (kernel := item.kernel) and item.role == "use" and not self._heads_a_definition(item.start)
        ]

    def _heads_a_definition(self, offset: int) -> bool:
        """Whether a name stands neither in a body nor in an initializer."""
        outline = self.source.outline
        return (
            not outline.body_at(offset) and b"=" not in self.source.text.code[outline.statement_start(offset) : offset]
        )

    def _registers(self, reference: Reference) -> bool:
        """Whether the class is the entry template's argument, here or inside a macro."""
        source = self.source
        before = squeeze(source.text.code[max(reference.start - _LOOK_BACK, 0) : reference.start])
        if before.removesuffix(reference.keyword).endswith(source.template + b"<"):
            return True
        called = WORD.findall(source.text.code, reference.start, reference.end)[:1]
        return source.template in source.macros.words(called)


class Focus(NamedTuple):
    """The kernels that a change bears on."""

    operators: set[str]
    providers: set[str]
    changed: set[str]  # the files


class _Reading(NamedTuple):
    file: ProviderFile | None
    unknown: list[Unknown]


@dataclass
class _OfOperator:
    """What names the kernels of one provider, domain and operator."""

    entries: list[Registration] = field(default_factory=list)
    commented: list[tuple[Place, Entry]] = field(default_factory=list)
    uses: list[CodeUse] = field(default_factory=list)


class Index:
    """Of the whole tree, whatever it selects, since a kernel and its entry are in different files.

    Only the files that bear on a question are parsed.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.sources = Sources(tree)
        self.includes = self.sources.includes
        self.places: dict[Table, Place] = {}  # of the files that were read so far
        self._readings: dict[str, _Reading] = {}
        self._operators: dict[tuple[str, str, str], _OfOperator] = defaultdict(_OfOperator)
        self.focus: Focus | None = None
        self._other: Index | None = None
        self._changed: set[str] = set()
        # Where builders and version lists are looked for; None for everywhere.
        self._building: list[str] | None = None
        self._listing: list[str] | None = None

    def as_of(self, tree: Tree) -> Index:
        """The index of another state of the tree. Unless a header differs, the two share the unchanged files."""
        index = Index(tree)
        index._changed = tree.differing(self.tree)
        if not any(path.endswith(HEADERS) for path in index._changed):
            index._other = self
        return index

    def reusing(self, tree: Tree) -> Index:
        """As `as_of`, and the definitions that the differences cannot bear on are not read again either."""
        index = self.as_of(tree)
        index.includes.take_over(self.includes, index._changed)
        index.definitions.take_over(self.definitions)
        return index

    def narrow(self, focus: Focus, jobs: int) -> None:
        """From now on, only the files that may bear on these kernels are read."""
        self.focus = focus
        self.survey(jobs)
        tree, namesakes, operators = self.tree, self.sources.namesakes, focus.operators - {""}
        providers = focus.providers - {""} | {CPU, ROCM}  # the others fall back on one, and the other copies CUDA
        own = [name.encode() for name in focus.providers if name]
        with tree.surveying(jobs, namesakes.words_for(operators), own):
            for provider in providers:  # read here, while the others search
                self._read_provider(provider)
        naming = list(namesakes.files_naming(self.definitions.paths, operators))
        includers = [self.includes.includers(path) for path in naming if not self.includes.is_guarded(path)]
        self.definitions.paths = sorted(focus.changed.intersection(self.definitions.paths).union(naming, *includers))
        self._listing = tree.sources_with([f'"{name}"'.encode() for name in operators])
        if tree.files_with(self._listing, BUILDER_WORDS):  # a call in any file may register such a kernel
            return
        folders = set(map(short_provider, focus.providers))
        self._building = [path for path in tree.cpp_files if not folders.isdisjoint(path.split("/"))]
        self._building += tree.sources_with(own)
        providers.update(item.signature.provider for item in self.definitions.all if self.is_in_focus(item.signature))
        self.paths = [
            path
            for path in self.paths
            if path in self.definitions.paths or any(self._may_concern(path, name) for name in providers)
        ]

    def is_in_focus(self, signature: Signature) -> bool:
        return self.focus is None or signature.operator in self.focus.operators

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions(self.includes)

    @cached_property
    def kernel_defs(self) -> KernelDefs:
        return KernelDefs(self.includes)

    @cached_property
    def calls(self) -> Calls:
        return Calls(self.includes, self.kernel_defs, self.paths, self.tree.sources_with(BUILDER_WORDS, self._building))

    @cached_property
    def version_lists(self) -> list[VersionList]:
        return list(version_lists(self.includes, self.tree.sources_with(LIST_WORDS, self._listing)))

    @cached_property
    def paths(self) -> list[str]:
        """The files that may register kernels."""
        return self.tree.sources_with(self.tree.config.table_words)

    @cached_property
    def files(self) -> list[ProviderFile]:
        """Those of them that could be read."""
        return [file for path in self.paths if (file := self._read(path).file)]

    @cached_property
    def providers(self) -> list[ProviderFile]:
        """Those with tables."""
        return [file for file in self.files if file.places]

    @cached_property
    def registrations(self) -> list[Registration]:
        return [item for file in self.providers for item in file.registrations]

    @cached_property
    def unknown(self) -> list[Unknown]:
        """What is missing from `files`, and why."""
        return [item for path in self.paths for item in self._read(path).unknown]

    @property
    def unknown_so_far(self) -> list[Unknown]:
        """The same, of the files that a question has needed."""
        return [item for reading in self._readings.values() for item in reading.unknown]

    def survey(self, jobs: int, *more: Iterable[bytes]) -> None:
        """One pass over the tree, which later searches need not repeat."""
        with self.tree.surveying(jobs, *more):  # read here, while the others search
            self.includes.skimmed_macros(self.tree.headers)
            self.kernel_defs  # noqa: B018

    @contextmanager
    def reading_ahead(self, jobs: int) -> Iterator[None]:
        """Other processes read the definitions, while this one reads the tables and runs the block."""
        self.survey(jobs, BUILDER_WORDS + LIST_WORDS)
        definitions = self.definitions
        shares = shares_of(definitions.paths, 16 * jobs)
        readings = [partial(_read_share, self, share) for share in shares]
        with working("reading kernels", readings, min(jobs, len(shares)) - 1) as results:
            for provider in self.providers:
                definitions.of_file(provider.path)
            self.calls  # noqa: B018 - read here, while the others work
            yield
            for units, kernel_defs in results:
                definitions.adopt(units)
                self.kernel_defs.known.update(kernel_defs)

    def _read(self, path: str) -> _Reading:
        if path not in self._readings:
            other = None if path in self._changed else self._other
            self._readings[path] = reading = other._read(path) if other else self._parse(path)
            if reading.file:
                self._add(reading.file)
        return self._readings[path]

    def _parse(self, path: str) -> _Reading:
        data = self.includes.text_of(path)
        matters = not data or may_hold_tables(data, self.tree.config)
        try:
            source = self.sources.read(path, self.includes.read(path))
        except Unreadable as problem:
            return _Reading(
                None, [unknown_at(problem, path, data, is_skipped=file_is_skipped(data))] if matters else []
            )
        unknown = [unknown_at(item, path, data, is_skipped=source.is_skipped(item.offset)) for item in source.unread]
        return _Reading(ProviderFile(path, source), unknown if matters else [])

    def source(self, path: str) -> Source:
        """The model of any file. Raises `Unreadable`."""
        file = self._read(path).file if path in self.paths else None
        return file.source if file else self.sources.read(path, self.includes.read(path))

    def may_name(self, path: str, kernel: Signature) -> bool:
        """By the words of a file that cannot be read."""
        data = self.includes.text_of(path)
        is_foreign = b"ExecutionProvider," in data and kernel.provider.encode() not in data
        is_named = re.search(rb"(?<![A-Za-z0-9])%b(?![A-Za-z0-9])" % re.escape(kernel.operator.encode()), data)
        return not data or (is_named is not None and not is_foreign)

    def _add(self, file: ProviderFile) -> None:
        self.places.update({place.table: place for place in file.places})
        for item in file.registrations:
            self._operators[item.signature[:3]].entries.append(item)
        for place, entry in file.commented:
            if entry.kernel:
                self._operators[entry.kernel.signature[:3]].commented.append((place, entry))
        for use in file.uses:
            self._operators[use.signature[:3]].uses.append(use)

    @remembered
    def _read_provider(self, provider: str) -> None:
        for path in self.paths:
            if self._may_concern(path, provider):
                self._read(path)

    def _may_concern(self, path: str, provider: str) -> bool:
        """A file that calls no class-name macro itself may name any provider through a header's macros."""
        data = self.includes.text_of(path)
        pieces = map(fixed_part, self.tree.config.class_name_macros)
        return provider.encode() in data or not any(piece in data for piece in pieces)

    def _of_operator(self, signature: Signature) -> _OfOperator:
        self._read_provider(signature.provider)
        return self._operators[signature[:3]]

    def tables_for(self, provider: str) -> list[Place]:
        """The provider's tables, and those without a kernel."""
        self._read_provider(provider)
        places = self.places.values()
        return [place for place in places if not place.registrations or provider in dict(place.domains)]

    def unread_for(self, provider: str, operator: str = "") -> list[str]:
        """The files that may register such a kernel where it cannot be seen."""
        self._read_provider(provider)
        texts = {item.path: self.includes.text_of(item.path) for item in sorted(self.unknown_so_far)}
        return [
            path
            for path, data in texts.items()
            if not data or (self._may_concern(path, provider) and operator.encode() in data)
        ]

    def siblings(self, definition: Definition) -> list[Registration]:
        """The entries of the same provider, domain and operator."""
        return self._of_operator(definition.signature).entries

    def entries(self, definition: Definition, *, anywhere: bool = False) -> list[Registration]:
        """The entries that name this class; `anywhere`, also those that name its like in another namespace."""
        near = [item for item in self.siblings(definition) if anywhere or item.may_find(definition.namespace)]
        return [item for item in near if self.names(item.kernel, item.path, definition)]

    def commented(self, definition: Definition) -> list[tuple[Place, Entry]]:
        found = self._of_operator(definition.signature).commented
        return [
            (place, entry)
            for place, entry in found
            if entry.kernel and self.names(entry.kernel, place.path, definition)
        ]

    def operator_uses(self, definition: Definition) -> list[CodeUse]:
        """Where code outside the tables names a kernel of the same provider, domain and operator."""
        return self._of_operator(definition.signature).uses

    def uses(self, definition: Definition) -> list[CodeUse]:
        return [use for use in self.operator_uses(definition) if self.names(use.kernel, use.path, definition)]

    def names(self, kernel: Kernel, path: str, definition: Definition) -> bool:
        """Whether a file means the defined class by this kernel."""
        if pasted_name(definition.kernel) == definition.identifier:  # ONNX Runtime's own macros
            return kernel.key == definition.kernel.key
        return self.definitions.identifier(kernel, path) == definition.identifier


def _read_share(
    index: Index, share: Sequence[str]
) -> tuple[dict[str, FileDefinitions], dict[tuple[str, bytes], KernelDef]]:
    units = index.definitions.of_share(share)
    builders = {(item.path, text) for unit in units.values() for item in unit.definitions for text, _ in item.builders}
    return units, {builder: index.kernel_defs.read(*builder) for builder in builders}
