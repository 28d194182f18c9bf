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
from kregmod_codemods.generated import create_like_neighbours
from kregmod_codemods.shared import (
    CXX_STANDARD,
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
    hand_made_validators,
    is_there_unlisted,
    text_for,
)
from kregmod_codemods.validate_tables.statement import (
    CHECKS_REMOVED,
    NOT_CHECKABLE,
    add_check,
    create_test,
    hand_over,
    is_checkable,
    remove_checks,
    remove_header,
    report_unused_header,
    retire_generated_header,
)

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
        if not draft.tables():
            return
        chooser = Chooser(draft)
        choices = {table: choice for table in draft.tables() if (choice := _plan_table(draft, chooser, table))}
        for header in sorted({choice.path for choice in choices.values() if choice.needs_include}):
            users = {table.start: choice.after for table, choice in choices.items() if choice.path == header}
            add_includes(draft, [chooser.spelling(header)], users, max(users.values()))
        if not retire_generated_header(draft, chooser, choices):
            _generate(draft, chooser, choices)

    def undo(self, draft: Draft) -> None:
        remove_checks(draft)

    def clear_up(self, draft: Draft) -> None:
        remove_header(draft)

    def shown_by(self, source: Source, table: Table) -> bool:
        return check_of(source, table) is not None


def _plan_table(draft: Draft, chooser: Chooser, table: Table) -> Choice | None:
    """The validator that the table's check needs to have included."""
    if call := check_of(draft.source, table):
        choice = hand_over(draft, chooser, table, call) or chooser.for_lost_include(table, call)
    else:
        choice = chooser.for_new_check(table) if is_checkable(draft, table) else None
    if choice is chooser.generated and (obstacle := _obstacle_to_generating(draft, choice)):
        draft.report(FOREIGN_HEADER, table.start, obstacle)
        return None
    if choice and not call:
        if not chooser.can_reach(choice):
            cause = f"nothing shows that this file's build can include {choice.path}"
            draft.report(VALIDATOR_OUT_OF_REACH, table.start, f"`{show(table.name)}` gets no check: {cause}")
            return None
        add_check(draft, table, choice)
    if choice and choice.path == chooser.generated.path and (others := hand_made_validators(draft)):
        cause = f"{others[0].path} needs a header, a macro, an include root or a C++ standard that this file may lack"
        draft.report(SECOND_VALIDATOR, table.start, cause)
    return choice


def _obstacle_to_generating(draft: Draft, choice: Choice) -> str | None:
    header = choice.path
    if not draft.project.exists(header):
        return f"{header} is needed, but excluded" if draft.project.is_excluded(header) else None
    if is_there_unlisted(draft, header, with_sentinel=choice.takes_sentinel):
        return None
    return f"{header} exists, but has no form of {VALIDATOR.decode()} for this table"


def _generate(draft: Draft, chooser: Chooser, choices: dict[Table, Choice]) -> None:
    """The header may be missing although the checks are there: a merge brings one file at a time."""
    header = chooser.generated
    paths = {choice.path for choice in choices.values()}
    if draft.project.is_excluded(header.path) or not (header.path in paths or chooser.includes(header.path)):
        return
    if not draft.project.exists(header.path):
        if chooser.includes(header.path) and _CALL_WITH_SENTINEL.search(draft.text.code):
            header = header._replace(takes_sentinel=True)
        create_like_neighbours(draft, header.path, text_for(draft, header.path, with_sentinel=header.takes_sentinel))
    if draft.project.with_tests:
        create_test(draft, header)
