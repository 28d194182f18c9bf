"""Names inside a function or its class that may hide those that a function-local table uses."""

from __future__ import annotations

import re

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.text import show
from kregmod.kernels.model import Reference, Table
from kregmod.kernels.names.lookup import Lookup
from kregmod.kernels.source import Source

_PARAMETERS = re.compile(rb"\s*\(")


def is_member(lookup: Lookup, table: Table) -> bool:
    """Whether the table's function belongs to a class."""
    namespaces = len(lookup.context(table)) - len(table.namespace)
    return table.function is not None and len(table.function.qualifier) > namespaces


def hidden_name(source: Source, lookup: Lookup, table: Table) -> Unreadable | None:
    """Why the table's kernels, template or type may not be the ones that its namespace has."""
    if table.function is None:
        return None
    support = table.local_names & {source.template, source.table_type}
    if support:
        return _problem(table.start, f"the function or its class has its own `{show(min(support))}`")
    keys = set()
    for entry in table.entries:
        if entry.kernel:
            keys.add(entry.kernel.key)
    for reference in source.references_in(table.function.item.start, table.start):
        if reference.kernel is None or _declares_one_of(reference, keys):
            return _problem(reference.start, "the function may have a kernel class of its own")
    if is_member(lookup, table):
        return _hidden_by_member(source, table, keys)
    return None


def _problem(offset: int, cause: str) -> Unreadable:
    return Unreadable("local-name", offset, cause)


def _declares_one_of(reference: Reference, keys: set[bytes]) -> bool:
    return reference.role != "use" and reference.kernel is not None and reference.kernel.key in keys


def _hidden_by_member(source: Source, table: Table, keys: set[bytes]) -> Unreadable | None:
    """The class may be defined in any header, so whatever any class declares counts."""
    for file in (*source.headers, source):
        for reference in file.references:
            if reference.local and _declares_one_of(reference, keys):
                return _problem(table.start, "the function's class may have a member with the name of a kernel class")
        if _declares_in_a_body(file, source.template):
            return _problem(table.start, f"the function's class may have its own `{show(source.template)}`")
    return None


def _declares_in_a_body(file: Source, function: bytes) -> bool:
    for offset in file.words.offsets(function):
        if file.outline.body_at(offset) and _PARAMETERS.match(file.rest, offset + len(function)):
            return True
    return False
