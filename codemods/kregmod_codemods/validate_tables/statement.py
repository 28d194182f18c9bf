"""The `static_assert` that follows a table, and the tests of its validator."""

import os
import posixpath

from kregmod.cpp.text import Span, show
from kregmod.engine.draft import Draft
from kregmod.engine.rows import LINE_LENGTH
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.tables.checks import NOT_NULL, SENTINEL_FIRST, checks_of, is_generated_check
from kregmod.messages import Message
from kregmod.workspace.settings import VALIDATOR
from kregmod_codemods.generated import (
    MARK,
    create_like_neighbours,
    dependents,
    in_namespace,
    needing,
    remove_includes,
    render,
    test_path,
    tests_naming,
)
from kregmod_codemods.shared import DEFINED_TWICE, NEEDS_CODEMOD, NO_LONGER_NEEDED, TEST_LEFT_OUT
from kregmod_codemods.validate_tables.choice import Choice, Chooser
from kregmod_codemods.validate_tables.header import (
    REGISTRY_TEST_FUNCTION,
    REGISTRY_TEST_INCLUDES,
    SECOND_VALIDATOR,
    hand_made_validators,
)

_NAME = "ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs)"
_TABLE = "static const BuildKernelCreateInfoFn table[] = "

NOT_CHECKABLE = Message(
    "not-checkable",
    "refusal",
    "A compile-time check would fail a build that works today.",
    "Move the sentinel to the top of the table, or mark the table `// kregmod: skip`.",
    _TABLE + f"{{\n    BuildKernelCreateInfo<{_NAME}>,\n    BuildKernelCreateInfo<void>,",
    _TABLE + f"{{\n    BuildKernelCreateInfo<void>,\n    BuildKernelCreateInfo<{_NAME}>,",
)
# A sentinel that is added may not link, and a loop may count on a null entry or the size: each cause has its remedy.
NULL_ENTRY = NOT_CHECKABLE._replace(
    remedy="Walk the table with `for (auto& entry : table)` and only then drop the null entry, "
    "or mark the table `// kregmod: skip`."
)
FIXED_SIZE = NOT_CHECKABLE._replace(
    remedy="Walk the table with `for (auto& entry : table)` and only then drop the size, "
    "or mark the table `// kregmod: skip`."
)
MAY_BE_EMPTY = NOT_CHECKABLE._replace(
    remedy="Put the table and its loop under the #if of its entries, or mark the table `// kregmod: skip`."
)
_OPENING = b"static_assert("
_ALIGNED = b" " * len(_OPENING)
_CONTINUED = _ALIGNED + b"    "


def is_checkable(draft: Draft, table: Table) -> bool:
    """Reports why, if it is not."""
    if not draft.outcomes[table].constexpr:
        cause = f"`{show(table.name)}` is not constexpr; it needs constexpr-tables"
        draft.report(NEEDS_CODEMOD, table.start, cause)
    elif null := _first(table, "null"):
        draft.report(NULL_ENTRY, null.start, "this entry is null")
    elif padding := _padding(draft, table):
        draft.report(FIXED_SIZE, table.start, padding)
    elif _number_always_on(table) == 0:
        draft.report(MAY_BE_EMPTY, table.start, "the table may be empty in some configuration")
    elif table.entries[0].kind != "sentinel" and (late := _first(table, "sentinel")):
        draft.report(NOT_CHECKABLE, late.start, "the sentinel is not the first entry")
    else:
        return True
    return False


def _first(table: Table, kind: str) -> Entry | None:
    return next((entry for entry in table.entries if entry.kind == kind), None)


def _number_always_on(table: Table) -> int:
    """How many entries the table has in every configuration."""
    return sum(entry.guards == table.guards for entry in table.entries)


def _padding(draft: Draft, table: Table) -> str | None:
    """Why a table of fixed size may hold null entries."""
    if not table.bound:
        return None
    if not table.bound.isdigit():
        return f"the size `{show(table.bound)}` may be larger than the number of entries"
    if int(table.bound) > _number_always_on(table):
        return "the table is padded with null entries, at least in some configuration"
    if draft.project.readers(draft.path):
        return "the table has a fixed size, and a reduced build may remove entries"
    return None


def add_check(draft: Draft, table: Table, validator: Choice) -> None:
    text = draft.text
    line_break = text.newline + text.indent(table.start)
    statement = line_break + line_break.join(_lines(draft, table, validator))
    end = text.trail_end(table.end)
    if text.ends_line(end):
        draft.insert(end, statement)
    elif table.function is None or draft.outcomes[table].local:  # the reducer needs it on lines of its own
        draft.insert(table.end, statement + line_break)
    else:
        draft.insert(table.end, statement)
    draft.counts["checks_added"] += 1


def _lines(draft: Draft, table: Table, validator: Choice) -> list[bytes]:
    name = draft.outcomes[table].name
    call = _OPENING + _callee(draft, table, validator) + b"("
    if not table.has_sentinel:
        arguments = b"%b, %b[0])," % (name, name) if validator.needs_two_arguments else name + b"),"
        return [*_fitted(draft, table, call, arguments), _ALIGNED + NOT_NULL + b");"]
    template = table.entries[0].spelling or draft.config.entry_template.encode() + b"<"
    sentinel = template + b"void>"
    if validator.takes_sentinel:
        lines = _fitted(draft, table, call, b"%b, %b)," % (name, sentinel))
    else:
        lines = [call + name + b") &&", _CONTINUED + b"%b[0] == %b," % (name, sentinel)]
    return [*lines, _ALIGNED + SENTINEL_FIRST + b");"]


def _fitted(draft: Draft, table: Table, call: bytes, arguments: bytes) -> list[bytes]:
    indent = len(draft.text.indent(table.start)) + draft.outcomes[table].indent_change
    if 0 < draft.config.get(LINE_LENGTH) < indent + len(call + arguments):
        return [call, _CONTINUED + arguments]
    return [call + arguments]


def _callee(draft: Draft, table: Table, validator: Choice) -> bytes:
    """Qualified, unless it is the only validator and its namespace is around the table."""
    is_around = draft.outcomes[table].namespace[: len(validator.namespace)] == validator.namespace
    if is_around and (validator.path == draft.path or not hand_made_validators(draft)):
        return VALIDATOR
    return b"::".join((b"", *filter(None, validator.namespace), VALIDATOR))


def replace_check(draft: Draft, table: Table, check: Span, validator: Choice) -> None:
    line_break = draft.text.newline + draft.text.indent(check.start)
    draft.replace(check.start, check.end, line_break.join(_lines(draft, table, validator)))
    draft.counts["checks_added"] += 1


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


def create_test(draft: Draft, header: Choice) -> None:
    """Leaves out what the tree's own tests cover."""
    project = draft.project
    name = posixpath.basename(header.path)
    path = test_path(draft, posixpath.splitext(name)[0] + "_test.cc")
    if project.exists(path) or tests_naming(draft, os.fsencode(name)):
        return
    includes: list[str] = []
    registry = ""
    if not tests_naming(draft, VALIDATOR):  # the tests of a hand-made validator fill the CPU registry too
        includes, registry = _registry_test(draft, path)
    text = render(
        "validation_test.cc.in",
        header=project.include_spelling(header.path, path),
        includes="".join(f'#include "{spelling}"\n' for spelling in sorted([*includes, "gtest/gtest.h"])),
        sentinel=render("sentinel_test.cc.in").decode() if header.takes_sentinel else "\n",
        registry=registry,
        **in_namespace(b"::".join(header.namespace).decode()),
    )
    create_like_neighbours(draft, path, text)


def _registry_test(draft: Draft, test: str) -> tuple[list[str], str]:
    """What it includes, and its text."""
    project = draft.project
    function = draft.config.get(REGISTRY_TEST_FUNCTION)
    name = function.rpartition(":")[2]
    spellings = draft.config.get(REGISTRY_TEST_INCLUDES)
    includes = []
    is_declared = False
    for spelling in spellings:
        headers = project.locate(spelling, draft.path)
        if not headers:
            continue
        includes.append(project.include_spelling(headers[0], test))
        if name.encode() in (project.read(headers[0]) or b""):
            is_declared = True
    if is_declared and len(includes) == len(spellings):
        return includes, render("registry_test.cc.in", function=function).decode()
    cause = f"no run-time test of the CPU registry: `registry-test-includes` does not lead to {name}"
    draft.findings.append(TEST_LEFT_OUT.at(test, (1, 1), cause))
    return [], ""
