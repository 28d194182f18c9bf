"""constexpr-tables: makes each table `constexpr`."""

from __future__ import annotations

from kregmod.plugin import Codemod, Draft, Source, Table, Tally, first_run_time_entry, show
from kregmod_codemods.shared import NOT_CONSTANT


class ConstexprTables(Codemod):
    name = "constexpr-tables"
    summary = "Makes the table constexpr, so that it can be checked at compile time."
    before = "static const BuildKernelCreateInfoFn table[] = {\n    BuildKernelCreateInfo<void>,\n};\n"
    after = "static constexpr BuildKernelCreateInfoFn table[] = {\n    BuildKernelCreateInfo<void>,\n};\n"
    messages = (NOT_CONSTANT,)
    tallies = (Tally("tables_made_constexpr", "table", "tables", "made constexpr"),)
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

    def shown_by(self, source: Source, table: Table) -> bool:
        return b"constexpr" in table.specifiers
