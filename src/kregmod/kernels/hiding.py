"""Names inside a function or its class that may hide those that a function-local table uses."""

from __future__ import annotations

import re

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.text import Span, show
from kregmod.kernels.lookup import Lookup
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source


def is_member(lookup: Lookup, table: Table) -> bool:
    """Whether the table's function belongs to a class."""
    namespaces = len(lookup.context(table)) - len(table.namespace)
    return table.function is not None and len(table.function.qualifier) > namespaces


def hidden_name(source: Source, lookup: Lookup, table: Table) -> Unreadable | None:
    """Why the table's kernels, template or type may not be the ones that its namespace has."""
    if table.function is None:
        return None

    def problem(offset: int, cause: str) -> Unreadable:
        return Unreadable("local-name", offset, cause)

    if local := table.local_names & {source.template, source.table_type}:
        return problem(table.start, f"the function or its class has its own `{show(min(local))}`")
    above = Span(table.function.body.start, table.start)
    for macro in source.macros.mentions_word(b"using"):
        for offset in source.words.offsets(macro.name, above):
            return problem(offset, f"the macro `{show(macro.name)}` brings names into the function")
    keys = {entry.kernel.key for entry in table.entries if entry.kernel}
    for reference in source.references_in(table.function.item.start, table.start):
        if reference.kernel is None or (reference.kernel.key in keys and reference.role != "use"):
            return problem(reference.start, "the function may have a kernel class of its own")
    for file in (*source.headers, source) if is_member(lookup, table) else ():
        if any(
            item.local and item.role != "use" and item.kernel and item.kernel.key in keys for item in file.references
        ):
            return problem(table.start, "the function's class may have a member with the name of a kernel class")
        declares = re.compile(rb"%b\s*\(" % source.template)
        if any(
            file.outline.body_at(at) and declares.match(file.rest, at) for at in file.words.offsets(source.template)
        ):
            return problem(table.start, f"the function's class may have its own `{show(source.template)}`")
    return None
