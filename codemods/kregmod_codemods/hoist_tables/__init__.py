"""hoist-tables: moves each function-local table to namespace scope, just above its function."""

from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Obstacle, Table
from kregmod.kernels.source import Source
from kregmod.messages import Tally
from kregmod.messages.engine import message_for
from kregmod_codemods.hoist_tables.moving import (
    TABLE_NAME,
    FreeNames,
    alternatives_among,
    move_above_function,
    table_name,
)
from kregmod_codemods.hoist_tables.obstacles import (
    HEADER_TABLE,
    LOCAL_NAME,
    UNKNOWN_ENTRY,
    destination,
    obstacle_to_moving,
)
from kregmod_codemods.hoist_tables.undo import TABLES_MADE_LOCAL, UNDO_MESSAGES, make_tables_local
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
        for alternatives in alternatives_among(table for table in draft.source.tables if table.function):
            home = _obstacle(draft, alternatives, allowed) or destination(draft, alternatives)
            if isinstance(home, Obstacle):
                for table in alternatives:
                    if table in allowed:
                        draft.refuse(table, message_for(home.code, self.messages), home.offset, home.cause)
                continue
            name = names.claim(alternatives[0], home, table_name(draft, alternatives[0]))
            for table in alternatives:
                draft.outcomes[table].name = name
                draft.outcomes[table].namespace = home
            moving += alternatives
        move_above_function(draft, moving)
        draft.counts["tables_moved"] += len(moving)

    def undo(self, draft: Draft) -> None:
        make_tables_local(draft)

    def shown_by(self, source: Source, table: Table) -> bool:
        return table.function is None


def _obstacle(draft: Draft, alternatives: list[Table], allowed: set[Table]) -> Obstacle | None:
    if not allowed.issuperset(alternatives):
        return Obstacle(
            "unclear-use", max(alternatives, key=allowed.__contains__).start, "its alternative stays in place"
        )
    return next(filter(None, (obstacle_to_moving(draft, table) for table in alternatives)), None)
