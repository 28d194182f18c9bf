"""Which table of one version is which of another, although hoisting changes its name and place."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from kregmod.kernels.model import Entry, Table
from kregmod.kernels.source import Source

Identity = tuple[object, int]  # a table's function, and its number among that function's tables


def identities(source: Source) -> dict[Identity, Table]:
    found: dict[Identity, Table] = {}
    numbers: Counter[object] = Counter()
    for table in source.tables:
        owner: object = table.name
        function = source.owner(table)
        if function:
            owner = (source.outline.namespace_at(function.item.start), function.full_name)
        numbers[owner] += 1
        found[owner, numbers[owner]] = table
    return found


def kernel_keys(entries: Iterable[Entry]) -> set[bytes]:
    keys = set()
    for entry in entries:
        if entry.kernel:
            keys.add(entry.kernel.key)
    return keys
