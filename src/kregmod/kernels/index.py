"""Every registration in the selected files."""

from __future__ import annotations

from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.kernels.includes import Includes
from kregmod.kernels.lookup import Homes, Lookup
from kregmod.kernels.model import Entry, Kernel, Table
from kregmod.kernels.reading import finding_of, read_or_report
from kregmod.kernels.signature import Signature, signature_of
from kregmod.kernels.source import Source, file_is_skipped
from kregmod.messages import Finding
from kregmod.workspace.search import sources_with
from kregmod.workspace.tree import Tree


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


class Inventory(NamedTuple):
    providers: list[Provider]
    unread: list[Finding]  # what is missing from `providers`


def take_inventory(tree: Tree) -> Inventory:
    includes, inventory = Includes(tree), Inventory([], [])
    for path in sources_with(tree, [tree.config.table_type.encode()]):
        data = read_or_report(tree, path)
        if isinstance(data, Finding):
            inventory.unread.append(data)
            continue
        try:
            source = includes.source(path, data)
        except Unreadable as problem:
            if not file_is_skipped(data):
                inventory.unread.append(finding_of(problem, path, data))
            continue
        inventory.unread.extend(
            finding_of(item, path, data) for item in source.unread if not source.is_skipped(item.offset)
        )
        lookup = Lookup(source)
        registrations = [
            Registration(path, source.text.position(entry.start), table, entry, kernel, signature_of(kernel), homes)
            for table in source.tables
            for entry, homes in zip(table.entries, lookup.homes[table], strict=True)
            if (kernel := entry.kernel)
        ]
        if source.tables:
            inventory.providers.append(Provider(path, source, lookup, registrations))
    return inventory
