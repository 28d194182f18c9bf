"""validate-tables: follows each table with a `static_assert`, so that a malformed one fails the build."""

from __future__ import annotations

import os

from kregmod.cpp.preprocessor import covers, shared_guards
from kregmod.cpp.text import Directive, Span, show
from kregmod.engine.codemod import Codemod, Tally
from kregmod.engine.draft import Draft
from kregmod.engine.layout import add_includes, includes
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod_codemods import messages, settings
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
    settings = (
        settings.VALIDATION_HEADER,
        settings.VALIDATION_NAMESPACE,
        settings.TEST_FOLDERS,
        settings.REGISTRY_TEST_FUNCTION,
        settings.REGISTRY_TEST_INCLUDES,
    )
    tallies = (Tally("checks_added", "check", "checks", "added"),)
    order = 50

    def plan(self, draft: Draft) -> None:
        source, tables = draft.source, draft.tables()
        if not tables:
            return
        header = header_path(draft)
        spelling = b'"%b"' % os.fsencode(draft.project.tree.include_spelling(header, draft.path))
        pending = [table for table in tables if not self.shown_by(source, table) and _is_checkable(draft, table)]
        undeclared = [table for table in tables if _lacks_its_include(draft, table, spelling)]
        if (pending or undeclared) and (obstacle := header_obstacle(draft, header)):
            draft.report(messages.FOREIGN_HEADER, (pending + undeclared)[0].start, obstacle)
            return
        for table in pending:
            _add_check(draft, table)
        if pending or undeclared:
            add_includes(draft, [spelling], shared_guards([table.guards for table in pending + undeclared]))
        # The header may be missing although the checks are there: a merge brings one file at a time.
        if (pending or undeclared or includes(source, spelling)) and not draft.project.tree.is_excluded(header):
            create_header(draft, header)
            if draft.project.with_tests:
                create_test(draft, header)

    def shown_by(self, source: Source, table: Table) -> bool:
        return _check_of(source, table) is not None


def _check_of(source: Source, table: Table) -> int | None:
    """Where the table's check names the validator."""
    for use in source.uses(table).found:
        if use.asserted and _applies(source, table, use.start):
            statement = Span(source.text.code.rfind(b"static_assert", 0, use.start), use.start)
            for offset in source.words.offsets(CHECK.encode(), statement):
                return offset
    return None


def _lacks_its_include(draft: Draft, table: Table, spelling: bytes) -> bool:
    """Whether the table's check calls the generated validator, and nothing above it declares that."""
    source = draft.source
    check = _check_of(source, table)
    if check is None:
        return False
    qualifier = source.text.qualifier_before(check).strip(b":")
    if qualifier not in (b"", draft.config.get(settings.VALIDATION_NAMESPACE).encode()):
        return False
    first = source.words.offsets(CHECK.encode())[0]
    if not source.text.code.startswith(b"static_assert", _statement_start(source, first)):
        return False  # the file has a validator of its own
    for directive in _includes_above(source, check, spelling):
        if not covers(source.preprocessor.guards_at(directive.start), table.guards):
            continue
        if directive.body.strip() == spelling or draft.surroundings.brings(directive, CHECK.encode()):
            return False
    return True


def _includes_above(source: Source, offset: int, likely: bytes) -> list[Directive]:
    """The likely one comes first, which spares following the others."""
    found = [directive for directive in source.text.directives_in(0, offset) if directive.name == b"include"]
    return sorted(found, key=lambda directive: directive.body.strip() != likely)


def _statement_start(source: Source, offset: int) -> int:
    code = source.text.code
    end_of_previous = max(code.rfind(mark, 0, offset) for mark in (b";", b"{", b"}"))
    return source.text.next_code(end_of_previous + 1)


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
        draft.report(messages.NULL_ENTRY, null.start, "this entry is null")
    elif padding := _padding(draft, table):
        draft.report(messages.FIXED_SIZE, table.start, padding)
    elif not any(entry.guards == table.guards for entry in table.entries):
        draft.report(messages.MAY_BE_EMPTY, table.start, "the table may be empty in some configuration")
    elif table.entries[0].kind != "sentinel" and (
        late := next((e for e in table.entries if e.kind == "sentinel"), None)
    ):
        draft.report(messages.NOT_CHECKABLE, late.start, "the sentinel is not the first entry")
    else:
        return True
    return False


def _padding(draft: Draft, table: Table) -> str | None:
    """Why a table of fixed size may hold null entries."""
    if not table.bound:
        return None
    if not table.bound.isdigit():
        return f"the size `{show(table.bound)}` may be larger than the number of entries"
    always_on = sum(entry.guards == table.guards for entry in table.entries)
    if int(table.bound) > always_on:
        return "the table is padded with null entries, at least in some configuration"
    if any(script.reads(draft.path) for script in draft.project.scripts):
        return "the table has a fixed size, and a reduced build may remove entries"
    return None


def _add_check(draft: Draft, table: Table) -> None:
    text, outcome = draft.text, draft.outcomes[table]
    home = tuple(filter(None, draft.config.get(settings.VALIDATION_NAMESPACE).encode().split(b"::")))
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
