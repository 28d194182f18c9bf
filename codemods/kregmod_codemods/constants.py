"""Which entries are certainly the addresses of functions."""

from __future__ import annotations

import re

from kregmod.cpp.text import WORD, Span
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.source import Source

_ADDRESS = re.compile(rb"&?\s*(?:\w*\s*::\s*)*(\w+)\s*(<[\w\s:,]*>)?")
_RETURN_TYPE = re.compile(rb"[\w\s:<>,*&\[\]]+")


def first_run_time_entry(source: Source, table: Table) -> Entry | None:
    unknown = (entry for entry in table.entries if entry.kind == "other")
    return next((entry for entry in unknown if not _is_function(source, table, entry)), None)


def _is_function(source: Source, table: Table, entry: Entry) -> bool:
    address = _ADDRESS.fullmatch(entry.spelling)
    if not address or not source.macros.by_name.keys().isdisjoint(WORD.findall(entry.spelling)):
        return False
    if address[1] == source.template:
        return True
    if table.function and any(
        not table.initializer.holds(offset) for offset in source.words.offsets(address[1], table.function.item)
    ):
        return False  # a parameter or a local variable may hide the function
    outline, code = source.outline, source.text.code
    for offset in source.words.offsets(address[1], Span(0, table.start)):
        if not outline.body_at(offset) and code.startswith(b"(", source.text.next_code(offset + len(address[1]))):
            head = code[outline.statement_start(offset) : offset]
            # `Fn name(other);` defines a variable.
            if _RETURN_TYPE.fullmatch(head) and not {source.table_type, b"auto"} & set(WORD.findall(head)):
                return True
    return False
