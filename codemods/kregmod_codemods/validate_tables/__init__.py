"""validate-tables: follows each table with a `static_assert`, so that a malformed one fails the build."""

from __future__ import annotations

import os

from kregmod.codemod import Codemod
from kregmod.cpp.model import Table
from kregmod.cpp.preprocessor import covers, shared_guards
from kregmod.cpp.source import Source
from kregmod.cpp.text import Span, show
from kregmod.rewrite.draft import Draft
from kregmod.rewrite.layout import add_includes, includes
from kregmod_codemods import messages
from kregmod_codemods.naming import CHECK
from kregmod_codemods.validate_tables.files import create_header, create_test, header_obstacle, header_path


class ValidateTables(Codemod):
    name = "validate-tables"
    summary = "Checks each table at compile time: the sentinel comes first and no entry is null."
    before = """\
#include "core/framework/op_kernel.h"

static constexpr BuildKernelCreateInfoFn table[] = {
    BuildKernelCreateInfo<void>,
};
"""
    after = """\
#include "core/framework/op_kernel.h"
#include "kernel_registration_validation.h"

static constexpr BuildKernelCreateInfoFn table[] = {
    BuildKernelCreateInfo<void>,
};
static_assert(::onnxruntime::IsKernelRegistrationTableValid(table, BuildKernelCreateInfo<void>),
              "The disabled entry must come first, and no entry may be null.");
"""
    messages = messages.VALIDATING
    order = 50

    def plan(self, draft: Draft) -> None:
        source, tables = draft.source, draft.tables()
        if not tables:
            return
        header = header_path(draft)
        spelling = b'"%b"' % os.fsencode(draft.tree.include_spelling(header, draft.path))
        pending = [table for table in tables if not self.shown_by(source, table) and _is_checkable(draft, table)]
        if pending and (obstacle := header_obstacle(draft, header)):
            draft.report(messages.FOREIGN_HEADER, pending[0].start, obstacle)
            return
        for table in pending:
            _add_check(draft, table)
        if pending:
            add_includes(draft, [spelling], shared_guards([table.guards for table in pending]))
        # The header may be missing although the checks are there: a merge brings one file at a time.
        if (pending or includes(source, spelling)) and not draft.tree.is_excluded(header):
            create_header(draft, header)
            if draft.session.with_tests:
                create_test(draft, header)

    def shown_by(self, source: Source, table: Table) -> bool:
        code = source.text.code
        asserted = (use for use in source.uses(table).found if use.asserted and _applies(source, table, use.start))
        statements = (Span(code.rfind(b"static_assert", 0, use.start), use.start) for use in asserted)
        return any(source.words.offsets(CHECK.encode(), statement) for statement in statements)


def _applies(source: Source, table: Table, offset: int) -> bool:
    """Whether a check at this place is this table's, and not that of its twin in another #if branch."""
    if offset < table.start:
        return False
    guards = source.preprocessor.guards_at(offset)
    if covers(table.guards, guards) or covers(guards, table.guards):
        return True
    identity = (table.name, table.namespace, table.scope)
    return not any(
        (twin.name, twin.namespace, twin.scope) == identity and covers(twin.guards, guards) for twin in source.tables
    )


def _is_checkable(draft: Draft, table: Table) -> bool:
    if not draft.outcomes[table].constexpr:
        cause = f"`{show(table.name)}` is not constexpr; it needs constexpr-tables"
        draft.report(messages.NEEDS_CODEMOD, table.start, cause)
    elif null := next((entry for entry in table.entries if entry.kind == "null"), None):
        draft.report(messages.NOT_CHECKABLE, null.start, "this entry is null")
    elif table.bound:
        draft.report(messages.NOT_CHECKABLE, table.start, "a table of fixed size is padded with null entries")
    elif not any(entry.guards == table.guards for entry in table.entries):
        draft.report(messages.NOT_CHECKABLE, table.start, "the table may be empty in some configuration")
    elif table.entries[0].kind != "sentinel" and (
        late := next((e for e in table.entries if e.kind == "sentinel"), None)
    ):
        draft.report(messages.NOT_CHECKABLE, late.start, "the sentinel is not the first entry")
    else:
        return True
    return False


def _add_check(draft: Draft, table: Table) -> None:
    text, outcome = draft.text, draft.outcomes[table]
    home = tuple(filter(None, draft.config.validation_namespace.encode().split(b"::")))
    check = CHECK.encode() if outcome.namespace[: len(home)] == home else b"::".join((b"", *home, CHECK.encode()))
    if table.has_sentinel:
        template = table.entries[0].spelling or draft.source.template + b"<"
        test = b"%b(%b, %bvoid>)" % (check, outcome.name, template)
        message = b'"The disabled entry must come first, and no entry may be null."'
    else:
        test, message = b"%b(%b)" % (check, outcome.name), b'"No entry may be null."'
    line = text.newline + text.indent(table.start)
    statement = b"%bstatic_assert(%b,%b%b%b);" % (line, test, line, b" " * len("static_assert("), message)
    end = text.trail_end(table.end)
    if text.ends_line(end):
        draft.insert(end, statement)
    else:  # the reduced-build script needs it on a line of its own
        draft.insert(table.end, statement + (line if table.function is None or outcome.local else b""))
    draft.counts["checks_added"] += 1
