"""Which entries are certainly the addresses of functions."""

from __future__ import annotations

import re

from kregmod.cpp.spans import Span
from kregmod.cpp.text import WORD
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.source import Source

# `&ns::Make<float>`
_ADDRESS = re.compile(
    rb"""
    &? \s* (?: \w* \s* :: \s* )*
    (\w+) \s*                   # the name
    (?: < [\w\s:,]* > )?
    """,
    re.VERBOSE,
)
_RETURN_TYPE = re.compile(rb"[\w\s:<>,*&\[\]]+")


def first_run_time_entry(source: Source, table: Table) -> Entry | None:
    """The first entry that may not be a constant."""
    for entry in table.entries:
        if entry.kind == "other" and not _is_function(source, table, entry):
            return entry
    return None


def _is_function(source: Source, table: Table, entry: Entry) -> bool:
    address = _ADDRESS.fullmatch(entry.spelling)
    if not address or not source.macros.by_name.keys().isdisjoint(WORD.findall(entry.spelling)):
        return False
    name = address[1]
    if name == source.template:
        return True
    if table.function:
        for offset in source.mentions(name, table.function.item):
            if not table.initializer.holds(offset):
                return False  # a parameter or a local variable may hide the function
    above = source.mentions(name, Span(0, table.start))
    return any(_declares_function(source, name, offset) for offset in above)


def _declares_function(source: Source, name: bytes, offset: int) -> bool:
    code = source.text.code
    if source.outline.body_at(offset) or not code.startswith(b"(", source.text.next_code(offset + len(name))):
        return False
    head = code[source.outline.statement_start(offset) : offset]
    if not _RETURN_TYPE.fullmatch(head):
        return False
    # `Fn name(other);` defines a variable.
    return {source.table_type, b"auto"}.isdisjoint(WORD.findall(head))
