"""constexpr-tables: makes each table `constexpr`."""

from kregmod.cpp.text import show
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.placement import first_run_time_entry
from kregmod.messages import Tally
from kregmod_codemods.shared import NOT_CONSTANT, TABLE_SHARED
from kregmod_codemods.table_users import constant_use


class ConstexprTables(Codemod):
    name = "constexpr-tables"
    summary = "Makes the table constexpr, so that it can be checked at compile time."
    before = "static const BuildKernelCreateInfoFn table[] = {\n    BuildKernelCreateInfo<void>,\n};\n"
    after = "static constexpr BuildKernelCreateInfoFn table[] = {\n    BuildKernelCreateInfo<void>,\n};\n"
    messages = (NOT_CONSTANT, TABLE_SHARED)
    tallies = (Tally("tables_made_constexpr", "table", "tables", "made constexpr"),)
    undo_tallies = (Tally("tables_made_const", "table", "tables", "made const"),)
    order = 30

    def plan(self, draft: Draft) -> None:
        for table in draft.tables():
            if draft.outcomes[table].constexpr:
                continue
            const = table.specifiers.get(b"const")
            if const is None:
                draft.refuse(table, NOT_CONSTANT, table.start, "the table is not const, so code may change it")
            elif other := table.specifiers.keys() - {b"const", b"static", b"inline"}:
                draft.refuse(table, NOT_CONSTANT, table.start, f"the table is `{show(min(other))}`")
            elif entry := first_run_time_entry(draft.source, table):
                draft.refuse(table, NOT_CONSTANT, entry.start, f"`{show(entry.spelling)}` may not be a constant")
            else:
                draft.replace(const.start, const.end, b"constexpr")
                draft.outcomes[table].constexpr = True
                draft.counts["tables_made_constexpr"] += 1

    def undo(self, draft: Draft) -> None:
        for table in draft.tables():
            constexpr = table.specifiers.get(b"constexpr")
            if constexpr is None:
                continue
            if obstacle := constant_use(draft, table):
                draft.refuse(
                    table, TABLE_SHARED, table.start, f"`{show(table.name)}` stays constexpr: {obstacle.cause}"
                )
                continue
            if b"const" in table.specifiers:
                draft.delete(*constexpr)
            else:
                draft.replace(constexpr.start, constexpr.end, b"const")
            draft.outcomes[table].constexpr = False
            draft.counts["tables_made_const"] += 1

    def shown_by(self, source: Source, table: Table) -> bool:
        return b"constexpr" in table.specifiers
