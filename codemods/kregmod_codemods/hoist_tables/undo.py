"""The inverse of hoist-tables: moves each table into the function that uses it."""

from __future__ import annotations

import re

from kregmod.plugin import Draft, Message, Table, Tally, message_for, move_into_functions, show
from kregmod_codemods.hoist_tables.names import TABLE_NAME
from kregmod_codemods.shared import TABLE_SHARED

_LOCAL_NAME = b"function_table"  # what ONNX Runtime calls them
_PLACEHOLDER = re.compile(r"\{\w+\}")

TABLE_IMMOVABLE = Message(
    "table-immovable",
    "refusal",
    "Inside its function the table might mean something else, so `undo` leaves it at namespace scope.",
    "It builds as it is. Remove the cause and run `undo` again, or move the table by hand.",
    "static const BuildKernelCreateInfoFn table[] = {...};\n#undef ENTRY\nvoid Register() {...}",
    "static const BuildKernelCreateInfoFn table[] = {...};\nvoid Register() {...}\n#undef ENTRY",
)
TABLE_NOT_HOISTED = Message(
    "table-not-hoisted",
    "note",
    "A table is shared and has a name that hoist-tables would not give it, so it was never in a function.",
    "Nothing to do: it stays at namespace scope.",
    "static constexpr BuildKernelCreateInfoFn all_kernels[] = {...};",
    "static const BuildKernelCreateInfoFn all_kernels[] = {...};",
)
UNDO_MESSAGES = (TABLE_SHARED, TABLE_IMMOVABLE, TABLE_NOT_HOISTED)
TABLES_MADE_LOCAL = Tally("tables_made_local", "table", "tables", "made local")


def make_tables_local(draft: Draft) -> None:
    tables = [table for table in draft.tables() if table.function is None]
    obstacles = move_into_functions(draft, tables, _LOCAL_NAME)
    for table, obstacle in obstacles.items():
        message = message_for(obstacle.code, UNDO_MESSAGES)
        if message is TABLE_SHARED and not _has_a_derived_name(draft, table):
            message = TABLE_NOT_HOISTED
        draft.report(message, obstacle.offset, f"`{show(table.name)}` stays at namespace scope: {obstacle.cause}")
    draft.counts[TABLES_MADE_LOCAL.key] += len(tables) - len(obstacles)


def _has_a_derived_name(draft: Draft, table: Table) -> bool:
    pattern = _PLACEHOLDER.sub(r"\\w+", draft.config.get(TABLE_NAME)) + r"(?:_\d+)?"
    return re.fullmatch(pattern.encode(), table.name) is not None
