"""Adds the `static_assert` that follows a table, with the tests of its validator, and takes them out again."""

import os
import posixpath
import re

from kregmod.cpp.text import Directive, Span, show
from kregmod.cpp.tokens import code_tokens
from kregmod.engine.draft import Draft
from kregmod.engine.rows import LINE_LENGTH
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.tables.checks import GENERATED_NAMES, NOT_NULL, SENTINEL_FIRST, checks_of, is_generated_check
from kregmod.messages import Message, Tally
from kregmod.workspace.settings import VALIDATOR
from kregmod_codemods.generated import (
    MARK,
    create_like_neighbours,
    dependents,
    has_a_copied_heading,
    in_namespace,
    needing,
    remove_includes,
    render,
    serves_only,
    test_path,
    tests_naming,
)
from kregmod_codemods.shared import (
    NEEDS_CODEMOD,
    NO_LONGER_NEEDED,
    STILL_NEEDED,
    TABLE_SHARED,
    TEST_LEFT_OUT,
    TEXT_DROPPED,
    named_users,
)
from kregmod_codemods.validate_tables.choice import Choice, Chooser, is_around
from kregmod_codemods.validate_tables.header import (
    REGISTRY_TEST_FUNCTION,
    REGISTRY_TEST_INCLUDES,
    VALIDATION_HEADER,
    hand_made_validators,
    is_unedited,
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
    elif _may_be_padded(draft, table):
        cause = f"the size `{show(table.bound)}` may leave null entries, in some configuration or a reduced build"
        draft.report(FIXED_SIZE, table.start, cause)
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


def _may_be_padded(draft: Draft, table: Table) -> bool:
    """Whether a table of fixed size may hold null entries, as when a reduced build removes some."""
    is_full = table.bound == b"%d" % _number_always_on(table)
    return bool(table.bound) and (not is_full or bool(draft.project.readers(draft.path)))


def add_check(draft: Draft, table: Table, validator: Choice) -> None:
    text = draft.text
    line_break = text.newline + text.indent(table.start)
    statement = line_break + _check_text(draft, table, validator)
    end = text.trail_end(table.end)
    if text.ends_line(end):
        draft.insert(end, statement)
    elif table.function is None or draft.outcomes[table].local:  # the reducer needs it on lines of its own
        draft.insert(table.end, statement + line_break)
    else:
        draft.insert(table.end, statement)
    draft.counts["checks_added"] += 1


def _check_text(draft: Draft, table: Table, validator: Choice) -> bytes:
    name, indent = draft.outcomes[table].name, draft.text.indent(table.start)
    template = table.entries[0].spelling or draft.source.template + b"<"
    first = template + b"void>" if table.has_sentinel else name + b"[0]"
    is_passed = validator.takes_sentinel if table.has_sentinel else validator.needs_two_arguments
    call = _OPENING + _callee(draft, table, validator) + b"("
    arguments = b"%b, %b)," % (name, first) if is_passed else name + b"),"
    lines = [call + arguments]
    if table.has_sentinel and not is_passed:
        lines = [call + name + b") &&", _CONTINUED + b"%b[0] == %b," % (name, first)]
    elif 0 < draft.config.get(LINE_LENGTH) < len(indent + lines[0]) + draft.outcomes[table].indent_change:
        lines = [call, _CONTINUED + arguments]
    message = SENTINEL_FIRST if table.has_sentinel else NOT_NULL
    return (draft.text.newline + indent).join([*lines, _ALIGNED + message + b");"])


def _callee(draft: Draft, table: Table, validator: Choice) -> bytes:
    """Qualified, unless it is the only validator and its namespace is around the table."""
    if is_around(draft, table, validator) and (validator.path == draft.path or not hand_made_validators(draft)):
        return VALIDATOR
    return b"::".join((b"", *filter(None, validator.namespace), VALIDATOR))


def hand_over(draft: Draft, chooser: Chooser, table: Table, call: int) -> Choice | None:
    """Has a generated check call the tree's own validator, once the tree has one."""
    if table.function or not hand_made_validators(draft) or not chooser.includes(chooser.generated.path):
        return None
    choice = chooser.for_new_check(table)
    if not chooser.means_generated(call) or not chooser.is_by_hand(choice) or not chooser.can_reach(choice):
        return None
    if choice.namespace == chooser.generated.namespace and chooser.includes(choice.path):
        return None  # the check may mean either
    text = draft.text
    match checks_of(draft.source, table):
        case [(start, end)] if is_generated_check(text.data[start:end]) and not text.comments_in(start, end):
            draft.replace(start, end, _check_text(draft, table, choice))
            draft.counts["checks_added"] += 1
            return choice
    return None


def retire_generated_header(draft: Draft, chooser: Chooser, choices: dict[Table, Choice]) -> bool:
    """Takes out its include once each call has gone over to the tree's own validator."""
    header = chooser.generated.path
    if not choices or not all(map(chooser.is_by_hand, choices.values())) or not chooser.includes(header):
        return False
    replaced = [check for table in choices for check in checks_of(draft.source, table)]
    for call in draft.source.mentions(VALIDATOR):
        if chooser.means_generated(call) and not any(check.holds(call) for check in replaced):
            return False
    remove_includes(draft, [item for item in draft.text.directives if item.included == chooser.spelling(header)])
    return True


def report_unused_header(draft: Draft) -> None:
    """Without a validator of the tree's own, a table that is still to be migrated may need it."""
    if is_generated_header(draft) and hand_made_validators(draft):
        users = dependents(draft.project, draft.path)
        if not needing(draft, users):
            tests = "".join(f", but for the generated test {path}" for path in users)
            draft.report(NO_LONGER_NEEDED, 0, f"nothing includes this generated header{tests}")


def is_generated_header(draft: Draft) -> bool:
    return draft.is_header and MARK in draft.text.data and VALIDATOR in draft.text.data


def create_test(draft: Draft, header: Choice) -> None:
    """Leaves out what the tree's own tests cover."""
    project = draft.project
    name = posixpath.basename(header.path)
    path = test_path(draft, posixpath.splitext(name)[0] + "_test.cc")
    if project.exists(path) or tests_naming(draft, os.fsencode(name)):
        return
    # The tests of a hand-made validator fill the CPU registry too.
    includes, registry = ([], "") if tests_naming(draft, VALIDATOR) else _registry_test(draft, path)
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
    found = [project.locate(spelling, draft.path) for spelling in draft.config.get(REGISTRY_TEST_INCLUDES)]
    if all(found) and any(name.encode() in project.includes.text_of(headers[0]) for headers in found):
        includes = [project.include_spelling(headers[0], test) for headers in found]
        return includes, render("registry_test.cc.in", function=function).decode()
    cause = f"no run-time test of the CPU registry: `registry-test-includes` does not lead to {name}"
    draft.findings.append(TEST_LEFT_OUT.in_file(test, cause))
    return [], ""


CHECKS_REMOVED = Tally("checks_removed", "check", "checks", "removed")
# static_assert(ns::IsKernelRegistrationTableValid(table, Build<void>), "...");
_CHECK = re.compile(
    rb"""
    \b static_assert \s* \( [\w\s:]* \b %b \s*
    \( \s* (?P<table> \w+ ) \s* (?: , (?: [\w\s:&]+ < \s* void \s* > | \s* (?P=table) \[0\] ) \s* )? \) \s*
    (?: && \s* (?P=table) \[0\] \s* == [\w\s:&]+ < \s* void \s* > \s* )?
    (?: , (?: \s* "[ ]*" )+ \s* )? \) \s* ;
    """
    % VALIDATOR,
    re.VERBOSE,
)


def remove_checks(draft: Draft) -> None:
    source, text = draft.source, draft.text
    calls = set(source.mentions(VALIDATOR))
    for table in draft.tables():
        for use in source.uses(table).found:
            call = text.code.rfind(VALIDATOR, 0, use.start)
            if call not in calls or b";" in text.code[call : use.start]:
                continue
            check = _CHECK.match(text.code, max(text.code.rfind(b"static_assert", 0, call), 0))
            if check and call < check.end() and _can_go(draft, Span(*check.span())):
                _remove_check(draft, Span(*check.span()))
                calls.remove(call)
            else:
                draft.report(TABLE_SHARED, call, "this call of the validator stays: it is no plain check")
    if not calls and not any(VALIDATOR in directive.body for directive in text.directives):  # as in a macro
        remove_includes(draft, [directive for directive in text.directives if _is_for_checks(draft, directive)])


def _remove_check(draft: Draft, check: Span) -> None:
    draft.delete(*check)
    draft.counts[CHECKS_REMOVED.key] += 1
    said = [token.text for token in code_tokens(draft.text, check) if b'"' in token.text]
    if said not in ([], [NOT_NULL], [SENTINEL_FIRST]):
        draft.report(TEXT_DROPPED, check.start, f"this check said {show(b' '.join(said))}")


def _can_go(draft: Draft, statement: Span) -> bool:
    """Not if it is the body of an `if`, or holds an #if or a comment."""
    text = draft.text
    return text.comes_after(statement.start) and not text.directives_in(*statement) and not text.comments_in(*statement)


def _is_for_checks(draft: Draft, directive: Directive) -> bool:
    if draft.source.is_skipped(directive.start):
        return False
    includes = draft.project.includes
    _, spelling, headers = includes.resolve(directive, draft.path)
    if not headers:  # as on a branch that never had the migration
        configured = posixpath.basename(draft.config.get(VALIDATION_HEADER))
        return posixpath.basename(spelling) in filter(None, (*GENERATED_NAMES, configured))
    data = includes.text_of(headers[0])
    if VALIDATOR not in data:
        return False
    # A file that includes this header may have the validator through it.
    if draft.is_header and draft.project.tree.files_with(dependents(draft.project, draft.path), [VALIDATOR]):
        return False
    if is_unedited(data):
        return True
    return bool(draft.counts[CHECKS_REMOVED.key]) and serves_only(draft, directive, VALIDATOR)


def remove_header(draft: Draft) -> None:
    if not is_generated_header(draft) or draft.source.is_skipped(0):
        return
    users = dependents(draft.project, draft.path)
    if left := needing(draft, users):
        draft.report(STILL_NEEDED, 0, f"the generated header stays, for {named_users(left)}")
    elif not is_unedited(draft.text.data) or not has_a_copied_heading(draft.project, draft.path):
        draft.report(STILL_NEEDED, 0, "the generated header stays: it was edited")
    else:
        for path in (*users, draft.path):
            draft.remove_file(path)
