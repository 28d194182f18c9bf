"""validate-tables: follows each table with a `static_assert`, so that a malformed one fails the build."""

from __future__ import annotations

import os

from kregmod.plugin import Codemod, Draft, Source, Table, Tally, add_includes, check_of, is_included_at
from kregmod_codemods.shared import NEEDS_CODEMOD, TEST_FOLDERS, TEST_LEFT_OUT
from kregmod_codemods.validate_tables.files import CHECK, create_header, create_test, header_obstacle, header_path
from kregmod_codemods.validate_tables.messages import FOREIGN_HEADER, NOT_CHECKABLE
from kregmod_codemods.validate_tables.obstacles import is_checkable
from kregmod_codemods.validate_tables.settings import (
    REGISTRY_TEST_FUNCTION,
    REGISTRY_TEST_INCLUDES,
    VALIDATION_HEADER,
    VALIDATION_NAMESPACE,
)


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
    messages = (NEEDS_CODEMOD, NOT_CHECKABLE, FOREIGN_HEADER, TEST_LEFT_OUT)
    settings = (VALIDATION_HEADER, VALIDATION_NAMESPACE, TEST_FOLDERS, REGISTRY_TEST_FUNCTION, REGISTRY_TEST_INCLUDES)
    tallies = (Tally("checks_added", "check", "checks", "added"),)
    order = 50

    def plan(self, draft: Draft) -> None:
        source, tables = draft.source, draft.tables()
        if not tables:
            return
        header = header_path(draft)
        spelling = b'"%b"' % os.fsencode(draft.project.include_spelling(header, draft.path))
        pending = [table for table in tables if not self.shown_by(source, table) and is_checkable(draft, table)]
        users = pending + [table for table in tables if _lacks_its_include(draft, table, spelling)]
        if users:
            if obstacle := header_obstacle(draft, header):
                draft.report(FOREIGN_HEADER, users[0].start, obstacle)
                return
            for table in pending:
                _add_check(draft, table)
            add_includes(draft, [spelling], [table.start for table in users])
        # The header may be missing although the checks are there: a merge brings one file at a time.
        if (users or _includes(draft, spelling)) and not draft.project.is_excluded(header):
            create_header(draft, header)
            if draft.project.with_tests:
                create_test(draft, header)

    def shown_by(self, source: Source, table: Table) -> bool:
        return check_of(source, table) is not None


def _includes(draft: Draft, spelling: bytes) -> bool:
    directives = draft.text.directives_in(0, len(draft.text.data))
    return any(directive.name == b"include" and directive.body.strip() == spelling for directive in directives)


def _lacks_its_include(draft: Draft, table: Table, spelling: bytes) -> bool:
    """Whether the table's check calls the generated validator, and nothing above it declares that."""
    text = draft.text
    check = check_of(draft.source, table)
    if check is None:
        return False
    qualifier = text.qualifier_before(check).strip(b":")
    if qualifier not in (b"", draft.config.get(VALIDATION_NAMESPACE).encode()):
        return False
    first = draft.source.mentions(CHECK)[0]
    end_of_previous = max(text.code.rfind(mark, 0, first) for mark in (b";", b"{", b"}"))
    if not text.code.startswith(b"static_assert", text.next_code(end_of_previous + 1)):
        return False  # the file has a validator of its own
    return not is_included_at(draft, CHECK, check, spelling)


def _add_check(draft: Draft, table: Table) -> None:
    text, outcome = draft.text, draft.outcomes[table]
    home = tuple(filter(None, draft.config.get(VALIDATION_NAMESPACE).encode().split(b"::")))
    check = CHECK if outcome.namespace[: len(home)] == home else b"::".join((b"", *home, CHECK))
    if table.has_sentinel:
        template = table.entries[0].spelling or draft.config.entry_template.encode() + b"<"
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
