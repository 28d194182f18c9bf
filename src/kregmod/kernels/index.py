"""The one index of a tree's kernels. Each part is read when it is first asked for."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.limits import MAX_FILE_BYTES, Unreadable
from kregmod.kernels.definitions import Definitions
from kregmod.kernels.includes import Includes
from kregmod.kernels.lookup import Homes, Lookup
from kregmod.kernels.model import Entry, Kernel, Table
from kregmod.kernels.reading import finding_of, read_or_report
from kregmod.kernels.signature import Signature
from kregmod.kernels.source import Source, file_is_skipped, may_hold_tables
from kregmod.messages import Finding
from kregmod.workspace.search import sources_with
from kregmod.workspace.tree import Tree
from kregmod.workspace.workers import Workers

_SHARES_PER_JOB = 4


class Registration(NamedTuple):
    path: str
    position: tuple[int, int]
    table: Table
    entry: Entry
    kernel: Kernel
    signature: Signature
    homes: Homes


class Provider(NamedTuple):
    """One file with tables."""

    path: str
    source: Source
    lookup: Lookup
    registrations: list[Registration]


class Reading(NamedTuple):
    """What one file gave."""

    provider: Provider | None
    unread: list[Finding]


class KernelIndex:
    """Of the files that the tree selects."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.includes = Includes(tree, self.contents)
        self._readings: dict[str, Reading] = {}

    @cached_property
    def paths(self) -> list[str]:
        """The files that may hold tables."""
        config = self.tree.config
        return sources_with(self.tree, [config.table_type.encode(), config.entry_template.encode()])

    @cached_property
    def providers(self) -> list[Provider]:
        providers = []
        for path in self.paths:
            if provider := self.read(path).provider:
                providers.append(provider)
        return providers

    @cached_property
    def unread(self) -> list[Finding]:
        """What is missing from `providers`, and why."""
        findings = []
        for path in self.paths:
            findings += self.read(path).unread
        return findings

    @cached_property
    def registrations(self) -> list[Registration]:
        registrations = []
        for provider in self.providers:
            registrations += provider.registrations
        return registrations

    @cached_property
    def definitions(self) -> Definitions:
        """Of the whole tree, whatever it selects."""
        return Definitions(self.tree.files, self.contents, self.tree.config)

    @contextmanager
    def reading_ahead(self, jobs: int) -> Iterator[None]:
        """Other processes read the definitions, while this one reads the tables and runs the block."""
        definitions = self.definitions
        shares = definitions.shares(_SHARES_PER_JOB * jobs) if jobs > 1 else []
        with Workers(definitions, jobs - 1) as workers:
            results = [workers.submit(Definitions.of_share, share) for share in shares]
            for provider in self.providers:
                definitions.of_file(provider.path)
            yield
            for result in results:
                definitions.adopt(result())

    def contents(self, path: str) -> bytes | None:
        """No more of a file than can be modelled. None for what is no regular file."""
        place = f"{self.tree.root}/{path}"
        try:
            status = os.stat(place)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        with open(place, "rb", buffering=0) as file:
            return file.read(min(status.st_size, MAX_FILE_BYTES) + 1)

    def _contents_or_finding(self, path: str) -> bytes | Finding:
        return read_or_report(self.tree, path)

    def read(self, path: str) -> Reading:
        if path not in self._readings:
            self._readings[path] = self._read(path)
        return self._readings[path]

    def _read(self, path: str) -> Reading:
        data = self._contents_or_finding(path)
        if isinstance(data, Finding):
            return Reading(None, [data])
        is_wide_text = b"\0" in data[:8]
        if not is_wide_text and not may_hold_tables(data, self.tree.config):
            return Reading(None, [])
        try:
            source = self.includes.source(path, data)
        except Unreadable as problem:
            return Reading(None, [] if file_is_skipped(data) else [finding_of(problem, path, data)])
        unread = []
        for unread_table in source.unread:
            if not source.is_skipped(unread_table.offset):
                unread.append(finding_of(unread_table, path, data))
        return Reading(read_provider(path, source) if source.tables else None, unread)


def read_provider(path: str, source: Source) -> Provider:
    lookup = Lookup(source)
    registrations = []
    for table in source.tables:
        for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
            if kernel := entry.kernel:
                position = source.text.position(entry.start)
                registrations.append(Registration(path, position, table, entry, kernel, kernel.signature, homes))
    return Provider(path, source, lookup, registrations)
