"""hoist-tables: moves each function-local table to namespace scope, just above its function."""

from __future__ import annotations

from collections import defaultdict

from kregmod.cpp.outline import Namespace
from kregmod.engine.codemod import Codemod, Tally
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod_codemods import messages, settings
from kregmod_codemods.hoist_tables.names import Names
from kregmod_codemods.hoist_tables.obstacles import Refusal, require_movable
from kregmod_codemods.hoist_tables.placement import destination, place_above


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
    messages = messages.HOISTING
    settings = (settings.TABLE_NAME,)
    tallies = (Tally("tables_moved", "table", "tables", "moved"),)
    order = 10

    def plan(self, draft: Draft) -> None:
        # Tables of one name in one block are the branches of an #if. They share their uses, so they move together.
        twins = defaultdict(list)
        for table in draft.source.tables:
            if table.function:
                twins[table.function, table.scope, table.name].append(table)
        allowed = set(draft.tables())
        names = Names(draft)
        moving = defaultdict(list)
        for (function, _, _), tables in twins.items():
            if not allowed.issuperset(tables):
                if left := [table for table in tables if table in allowed]:
                    _refuse(draft, left, Refusal(messages.UNCLEAR_USE, left[0].start, "its twin stays in place"))
                continue
            try:
                for table in tables:
                    require_movable(draft, table, function)
                namespace = destination(draft, tables, function)
            except Refusal as refusal:
                _refuse(draft, tables, refusal)
                continue
            _rename(draft, tables, names.claim(tables[0], function, namespace), namespace)
            moving[function.item].extend(tables)
        for item, tables in moving.items():
            place_above(draft, item, sorted(tables, key=lambda table: table.start))
            draft.counts["tables_moved"] += len(tables)

    def shown_by(self, source: Source, table: Table) -> bool:
        return table.function is None


def _refuse(draft: Draft, tables: list[Table], refusal: Refusal) -> None:
    for table in tables:
        draft.refuse(table, *refusal.args)


def _rename(draft: Draft, tables: list[Table], name: bytes, namespace: Namespace) -> None:
    context = draft.lookup.context(tables[0])
    named = tuple(filter(None, namespace))
    in_sight = context[: len(namespace)] == namespace or named == tuple(filter(None, context))[: len(named)]
    spelling = name if in_sight else b"::".join((b"", *named, name))
    for start, end in {use[:2] for table in tables for use in draft.source.uses(table).found}:
        draft.replace(start, end, spelling)
    for table in tables:
        draft.replace(table.name_start, table.name_start + len(table.name), name)
        if b"static" not in table.specifiers:
            draft.insert(min(span.start for span in (*table.specifiers.values(), table.type_span)), b"static ")
        outcome = draft.outcomes[table]
        outcome.name, outcome.namespace, outcome.local = name, namespace, False
