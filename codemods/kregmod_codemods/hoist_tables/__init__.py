"""hoist-tables: moves each function-local table to namespace scope, just above its function."""

from __future__ import annotations

from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Obstacle, Table
from kregmod.kernels.source import Source
from kregmod.messages import Tally
from kregmod.messages.engine import message_for
from kregmod_codemods.hoist_tables.messages import (
    HEADER_TABLE,
    LOCAL_NAME,
    TABLES_MADE_LOCAL,
    UNDO_MESSAGES,
    UNKNOWN_ENTRY,
)
from kregmod_codemods.hoist_tables.moving import move_above_function
from kregmod_codemods.hoist_tables.names import TABLE_NAME, FreeNames, table_name
from kregmod_codemods.hoist_tables.obstacles import destination, obstacle_to_moving
from kregmod_codemods.hoist_tables.undo import make_tables_local
from kregmod_codemods.shared import NOT_CONSTANT


class HoistTables(Codemod):
    name = "hoist-tables"
    summary = "Moves a function-local table to namespace scope, under a name derived from the function."
    before = """\
void RegisterDemoKernels() {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<void>,
  };
  for (auto& entry : function_table) Add(entry());
}
"""
    after = """\
static const BuildKernelCreateInfoFn demo_kernels_table[] = {
    BuildKernelCreateInfo<void>,
};

void RegisterDemoKernels() {
  for (auto& entry : demo_kernels_table) Add(entry());
}
"""
    messages = (HEADER_TABLE, UNKNOWN_ENTRY, LOCAL_NAME, NOT_CONSTANT, *UNDO_MESSAGES)
    settings = (TABLE_NAME,)
    tallies = (Tally("tables_moved", "table", "tables", "moved"),)
    undo_tallies = (TABLES_MADE_LOCAL,)
    order = 10

    def plan(self, draft: Draft) -> None:
        allowed = set(draft.tables())
        names = FreeNames(draft)
        moving = []
        for twins in _local_tables(draft.source):
            home = _obstacle(draft, twins, allowed) or destination(draft, twins)
            if isinstance(home, Obstacle):
                for table in twins:
                    if table in allowed:
                        draft.refuse(table, message_for(home.code, self.messages), home.offset, home.cause)
                continue
            name = names.claim(twins[0], home, table_name(draft, twins[0]))
            for table in twins:
                draft.outcomes[table].name = name
                draft.outcomes[table].namespace = home
            moving += twins
        move_above_function(draft, moving)
        draft.counts["tables_moved"] += len(moving)

    def undo(self, draft: Draft) -> None:
        make_tables_local(draft)

    def shown_by(self, source: Source, table: Table) -> bool:
        return table.function is None


def _local_tables(source: Source) -> list[list[Table]]:
    """Tables of one name in one block are the branches of an #if. They share their uses, so they move together."""
    twins: dict[object, list[Table]] = {}
    for table in source.tables:
        if table.function:
            twins.setdefault((table.scope, table.name), []).append(table)
    return list(twins.values())


def _obstacle(draft: Draft, twins: list[Table], allowed: set[Table]) -> Obstacle | None:
    if not allowed.issuperset(twins):
        return Obstacle(
            "unclear-use", next(filter(allowed.__contains__, twins), twins[0]).start, "its twin stays in place"
        )
    for table in twins:
        if obstacle := obstacle_to_moving(draft, table):
            return obstacle
    return None
