"""The generated validator gives way to one that a person wrote, and what is left of it is reported."""

from __future__ import annotations

from kregmod.engine.draft import Draft
from kregmod.kernels.model import Table
from kregmod.kernels.tables.checks import checks_of, is_generated_check
from kregmod.workspace.settings import VALIDATOR
from kregmod_codemods.dependents import dependents, remove_includes
from kregmod_codemods.generated import MARK, needing
from kregmod_codemods.shared import DEFINED_TWICE, NO_LONGER_NEEDED
from kregmod_codemods.validate_tables.choice import Choice, Chooser
from kregmod_codemods.validate_tables.header import hand_made_validators
from kregmod_codemods.validate_tables.messages import SECOND_VALIDATOR
from kregmod_codemods.validate_tables.statement import replace_check


def hand_over(draft: Draft, chooser: Chooser, table: Table) -> Choice | None:
    """Has a generated check call the tree's own validator, once the tree has one."""
    checks = checks_of(draft.source, table)
    if not hand_made_validators(draft) or not chooser.includes(chooser.generated.path) or len(checks) != 1:
        return None
    (check,) = checks
    if not is_generated_check(draft.text.data[check.start : check.end]) or draft.text.comments_in(*check):
        return None
    choice = chooser.for_new_check(table)
    if not _calls_generated(draft, chooser, draft.source.mentions(VALIDATOR, check)[0]) or table.function:
        return None
    if not chooser.is_by_hand(choice) or not chooser.can_reach(choice):
        return None
    if choice.namespace == chooser.generated.namespace and chooser.includes(choice.path):
        return None  # the check may mean either
    replace_check(draft, table, check, choice)
    return choice


def _calls_generated(draft: Draft, chooser: Chooser, call: int) -> bool:
    return draft.text.qualifier_before(call).strip(b":") in (b"", b"::".join(chooser.generated.namespace))


def retire_generated_header(draft: Draft, chooser: Chooser, choices: dict[Table, Choice]) -> bool:
    """Takes out its include once each call has gone over to the tree's own validator."""
    header = chooser.generated.path
    if not choices or not all(map(chooser.is_by_hand, choices.values())) or not chooser.includes(header):
        return False
    replaced = [check for table in choices for check in checks_of(draft.source, table)]
    for call in draft.source.mentions(VALIDATOR):
        if _calls_generated(draft, chooser, call) and not any(check.holds(call) for check in replaced):
            return False
    remove_includes(draft, [item for item in draft.text.directives if item.included == chooser.spelling(header)])
    return True


def report_second_validator(draft: Draft, chooser: Chooser, choices: dict[Table, Choice]) -> None:
    calls = draft.source.mentions(VALIDATOR)
    if calls and (pair := chooser.defined_twice(calls[-1])):
        cause = f"`{VALIDATOR.decode()}` is defined in {pair[0].path}, and again in {pair[1].path}"
        draft.report(DEFINED_TWICE, calls[-1], cause)
    for table, choice in choices.items():
        if choice.path == chooser.generated.path and (reason := chooser.why_not_by_hand()):
            draft.report(SECOND_VALIDATOR, table.start, reason)


def report_unused_header(draft: Draft) -> None:
    if not draft.is_header or MARK not in draft.text.data or VALIDATOR not in draft.text.data:
        return
    project = draft.project
    if not hand_made_validators(draft):  # a table that is still to be migrated may need it
        return
    users = [path for path in project.sources_with([VALIDATOR]) if draft.path in project.includes.skim(path).included]
    if not needing(draft, users) and not needing(draft, dependents(project, draft.path)):
        tests = "".join(f", but for the generated test {path}" for path in users)
        draft.report(NO_LONGER_NEEDED, 0, f"nothing includes this generated header{tests}")
