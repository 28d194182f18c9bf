"""The `static_assert` that passes a table to a validator."""

from __future__ import annotations

from kregmod.cpp.preprocessor import covers
from kregmod.cpp.text import Span
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.workspace.settings import VALIDATOR as VALIDATOR


def check_of(source: Source, table: Table) -> int | None:
    """Where the table's check names the validator."""
    for use in source.uses(table).found:
        if use.asserted and _applies(source, table, use.start):
            statement = Span(source.text.code.rfind(b"static_assert", 0, use.start), use.start)
            if offsets := source.mentions(VALIDATOR, statement):
                return offsets[0]
    return None


def _applies(source: Source, table: Table, offset: int) -> bool:
    """Whether a check at this place is this table's, and not that of its twin in another #if branch."""
    if offset < table.start:
        return False
    guards = source.guards_at(offset)
    if covers(table.guards, guards) or covers(guards, table.guards):
        return True
    identity = (table.name, table.namespace, table.scope)
    for twin in source.tables:
        if (twin.name, twin.namespace, twin.scope) == identity and covers(twin.guards, guards):
            return False
    return True
