"""validate-tables: follows each table with a `static_assert`, so that a malformed one fails the build."""

import re
from collections.abc import Iterable

from kregmod.cpp.text import show
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft
from kregmod.engine.including import add_includes
from kregmod.engine.rows import LINE_LENGTH
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import check_of
from kregmod.messages import Tally
from kregmod.workspace.settings import VALIDATOR, Config
from kregmod_codemods.shared import (
    CXX_STANDARD,
    DEFINED_TWICE,
    NEEDS_CODEMOD,
    NO_LONGER_NEEDED,
    STILL_NEEDED,
    TABLE_SHARED,
    TEST_FOLDERS,
    TEST_LEFT_OUT,
    TEXT_DROPPED,
)
from kregmod_codemods.validate_tables.choice import Choice, Chooser
from kregmod_codemods.validate_tables.header import (
    FOREIGN_HEADER,
    REGISTRY_TEST_FUNCTION,
    REGISTRY_TEST_INCLUDES,
    SECOND_VALIDATOR,
    VALIDATION_HEADER,
    VALIDATION_NAMESPACE,
    VALIDATOR_OUT_OF_REACH,
    create_header,
    is_there_unlisted,
)
from kregmod_codemods.validate_tables.statement import (
    NOT_CHECKABLE,
    add_check,
    create_test,
    hand_over,
    is_checkable,
    report_second_validator,
    report_unused_header,
    retire_generated_header,
)
from kregmod_codemods.validate_tables.undo import CHECKS_REMOVED, remove_checks, remove_header

_CALL_WITH_SENTINEL = re.compile(rb"%b\(\s*\w+\s*," % VALIDATOR)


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
    messages = (
        NEEDS_CODEMOD,
        NOT_CHECKABLE,
        FOREIGN_HEADER,
        VALIDATOR_OUT_OF_REACH,
        TEST_LEFT_OUT,
        TABLE_SHARED,
        STILL_NEEDED,
        TEXT_DROPPED,
        SECOND_VALIDATOR,
        DEFINED_TWICE,
        NO_LONGER_NEEDED,
    )
    settings = (
        VALIDATION_HEADER,
        VALIDATION_NAMESPACE,
        TEST_FOLDERS,
        REGISTRY_TEST_FUNCTION,
        REGISTRY_TEST_INCLUDES,
        CXX_STANDARD,
        LINE_LENGTH,
    )
    tallies = (Tally("checks_added", "check", "checks", "added"),)
    undo_tallies = (CHECKS_REMOVED,)
    order = 50

    def needles(self, config: Config) -> Iterable[bytes]:
        return (*super().needles(config), VALIDATOR)

    def plan(self, draft: Draft) -> None:
        report_unused_header(draft)
        tables = draft.tables()
        if not tables:
            return
        chooser = Chooser(draft)
        choices: dict[Table, Choice] = {}
        for table in tables:
            if choice := self._plan_table(draft, chooser, table):
                choices[table] = choice
        _include(draft, chooser, choices)
        if not retire_generated_header(draft, chooser, choices):
            _generate(draft, chooser, choices)
            report_second_validator(draft, chooser, choices)

    def _plan_table(self, draft: Draft, chooser: Chooser, table: Table) -> Choice | None:
        """The validator that the table's check needs to have included."""
        is_checked = self.shown_by(draft.source, table)
        if is_checked and (choice := hand_over(draft, chooser, table)):
            return choice
        if is_checked:
            choice = chooser.for_lost_include(table)
        elif is_checkable(draft, table):
            choice = chooser.for_new_check(table)
        else:
            choice = None
        if choice is chooser.generated and (obstacle := _obstacle_to_generating(draft, choice)):
            draft.report(FOREIGN_HEADER, table.start, obstacle)
            return None
        if choice and not is_checked and not chooser.can_reach(choice):
            cause = (
                f"`{show(table.name)}` gets no check: nothing shows that this file's build can include {choice.path}"
            )
            draft.report(VALIDATOR_OUT_OF_REACH, table.start, cause)
            return None
        if choice and not is_checked:
            add_check(draft, table, choice)
        return choice

    def undo(self, draft: Draft) -> None:
        remove_checks(draft)

    def clear_up(self, draft: Draft) -> None:
        remove_header(draft)

    def shown_by(self, source: Source, table: Table) -> bool:
        return check_of(source, table) is not None


def _obstacle_to_generating(draft: Draft, choice: Choice) -> str | None:
    header = choice.path
    if draft.project.exists(header):
        if is_there_unlisted(draft, header, with_sentinel=choice.takes_sentinel):
            return None
        return f"{header} exists, but has no form of {VALIDATOR.decode()} for this table"
    return f"{header} is needed, but excluded" if draft.project.is_excluded(header) else None


def _include(draft: Draft, chooser: Chooser, choices: dict[Table, Choice]) -> None:
    users: dict[str, list[Table]] = {}
    for table, choice in choices.items():
        if choice.needs_include:
            users.setdefault(choice.path, []).append(table)
    for header, tables in sorted(users.items()):
        after = max(choices[table].after for table in tables)
        add_includes(draft, [chooser.spelling(header)], [table.start for table in tables], after)


def _generate(draft: Draft, chooser: Chooser, choices: dict[Table, Choice]) -> None:
    """The header may be missing although the checks are there: a merge brings one file at a time."""
    header = chooser.generated
    paths = {choice.path for choice in choices.values()}
    if draft.project.is_excluded(header.path) or not (header.path in paths or chooser.includes(header.path)):
        return
    if not draft.project.exists(header.path):
        if chooser.includes(header.path) and _CALL_WITH_SENTINEL.search(draft.text.code):
            header = header._replace(takes_sentinel=True)
        create_header(draft, header.path, with_sentinel=header.takes_sentinel)
    if draft.project.with_tests:
        create_test(draft, header)
