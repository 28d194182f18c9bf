"""Finds the `static_assert` statements that check a table."""

from __future__ import annotations

import re

from kregmod.cpp.text import Span
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source

_FIRST_CALL = re.compile(rb"static_assert\s*\(\s*[\w:]+\s*\(\s*\Z")  # static_assert(ns::IsValid(


def checks_of(source: Source, table: Table) -> list[Span]:
    """Those that pass the table to a function, as the migration writes them; not `sizeof(table)` and the like."""
    code = source.text.code
    found = []
    for use in source.uses(table).found:
        if not use.asserted:
            continue
        start = code.rfind(b"static_assert", 0, use.start)
        head = code[start : use.start]
        if _FIRST_CALL.match(head) and not re.search(rb"\bsize(?:of)?\b", head):
            found.append(Span(start, code.find(b";", use.end) + 1))
    return found
