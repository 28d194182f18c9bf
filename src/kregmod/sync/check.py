"""What `sync` checks in its output, besides the entries and guards that the engine compares."""

from __future__ import annotations

import re

from kregmod.kernels.family import title
from kregmod.kernels.lookup import Lookup
from kregmod.kernels.source import Source
from kregmod.sync.steps import Addition

_EMPTY_ELEMENT = re.compile(rb"[{,](?=\s*,)")


def misnamed_class(result: Source, additions: list[Addition]) -> str | None:
    """A new entry must name the class in the namespace of its definition."""
    found = set()
    for table, all_homes in Lookup(result).homes.items():
        for entry, homes in zip(table.entries, all_homes, strict=True):
            if entry.kernel:
                found.add((entry.kernel.key, homes))
    for addition in additions:
        if (addition.kernel.key, frozenset([addition.definition.namespace])) not in found:
            return f"the entry for {title(addition.kernel.signature)} would not name the defined class"
    return None


def misplaced_comma(before: Source, after: Source) -> str | None:
    """The reader of entries is lenient about commas, as each branch of an #if may have its own."""
    if _odd_commas(after) > _odd_commas(before):
        return "a table would have a comma too many or too few"
    return None


def _odd_commas(source: Source) -> int:
    text = source.text
    number = 0
    for table in source.tables:
        number += len(_EMPTY_ELEMENT.findall(text.code, *table.initializer))
        ends = {entry.end for entry in table.entries}  # the entries of one macro share theirs
        for end in ends:
            if text.code[text.next_code(end)] not in b",}":
                number += 1
    return number
