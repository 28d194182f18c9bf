"""A fork's own codemod: its registry has room for 4,096 kernels, and each table must say that it fits."""

from kregmod import Codemod, Draft, Message

MARK = b"// fits the registry"
STILL_LOCAL = Message(
    code="limit-needs-hoisting",
    severity="note",
    summary="Only tables at namespace scope get the size check.",
    remedy="Run hoist-tables too.",
    before="kregmod apply --only limit-tables",
    after="kregmod apply",
)


class LimitTables(Codemod):
    name = "limit-tables"
    summary = "Asserts that each table fits the fork's fixed-size registry."
    before = "};\n"
    after = "};\nstatic_assert(sizeof(table) / sizeof(table[0]) <= 4096);  // fits the registry\n"
    messages = (STILL_LOCAL,)

    def plan(self, draft: Draft) -> None:
        for table in draft.tables():
            outcome = draft.outcomes[table]  # the table as the earlier codemods leave it
            check = b"static_assert(sizeof(%b) / sizeof(%b[0]) <= 4096);  " % (outcome.name, outcome.name) + MARK
            if outcome.local:
                draft.report(STILL_LOCAL, table.start, "this table is inside a function")
            elif check not in draft.text.data:  # a second run must change nothing
                # An edit at the end of a table travels with it when it is hoisted.
                end = draft.text.trail_end(table.end)
                draft.insert(end, draft.text.newline + draft.text.indent(table.start) + check)
                draft.counts["limits_added"] += 1
