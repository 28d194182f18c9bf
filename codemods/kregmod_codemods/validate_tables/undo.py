"""The inverse of validate-tables: removes the checks, their include, and at last the generated header."""

import os
import posixpath
import re

from kregmod.cpp.text import Directive, Span, show
from kregmod.cpp.tokens import code_tokens
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Table
from kregmod.kernels.tables.checks import GENERATED_NAMES, NOT_NULL, SENTINEL_FIRST
from kregmod.messages import Tally
from kregmod.workspace.settings import VALIDATOR
from kregmod_codemods.generated import MARK, dependents, has_a_copied_heading, needing, remove_includes, serves_only
from kregmod_codemods.shared import STILL_NEEDED, TABLE_SHARED, TEXT_DROPPED, named_users
from kregmod_codemods.validate_tables.header import VALIDATION_HEADER, is_unedited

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
    text = draft.text
    allowed = draft.tables()
    calls = set(draft.source.mentions(VALIDATOR))
    for check in _CHECK.finditer(text.code):
        span = Span(*check.span())
        if _table_above(draft, check["table"], span.start) in allowed and _can_go(draft, span):
            _delete_but_for_comments(draft, span)
            said = [token.text for token in code_tokens(text, span) if b'"' in token.text]
            if said not in ([], [NOT_NULL], [SENTINEL_FIRST]):
                draft.report(TEXT_DROPPED, span.start, f"this check said {show(b' '.join(said))}")
            calls.difference_update(draft.source.mentions(VALIDATOR, span))
            draft.counts[CHECKS_REMOVED.key] += 1
    for table in allowed:
        _report_other_checks(draft, table, calls)
    if not calls:
        _remove_includes_for_checks(draft)


def _remove_includes_for_checks(draft: Draft) -> None:
    """Unless a macro still names the validator."""
    going = []
    for directive in draft.text.directives_in(0, len(draft.text.data)):
        if VALIDATOR in directive.body:
            return
        if _is_for_checks(draft, directive):
            going.append(directive)
    remove_includes(draft, going)


def _table_above(draft: Draft, name: bytes, offset: int) -> Table | None:
    found = None
    for table in draft.source.tables:
        if table.name == name and table.start < offset:
            found = table
    return found


def _can_go(draft: Draft, statement: Span) -> bool:
    """Not if it is the body of an `if`, or an #if divides it."""
    text = draft.text
    follows_a_statement = text.code.endswith((b";", b"{", b"}"), 0, text.previous_code(statement.start))
    return follows_a_statement and not text.directives_in(*statement)


def _delete_but_for_comments(draft: Draft, statement: Span) -> None:
    text = draft.text
    comments = [text.data[start:end] for start, end in text.comments_in(*statement)]
    if comments:
        line_break = text.newline + text.indent(statement.start)
        ending = b"" if text.ends_line(statement.end) else line_break
        draft.replace(statement.start, statement.end, line_break.join(comments) + ending)
    else:
        draft.delete(*statement)


def _report_other_checks(draft: Draft, table: Table, calls: set[int]) -> None:
    code = draft.text.code
    for call in sorted(calls):
        statement = Span(call, code.find(b";", call))
        if draft.source.mentions(table.name, statement) and _table_above(draft, table.name, call) is table:
            draft.report(TABLE_SHARED, call, "this call of the validator stays: it is no plain check")


def _is_for_checks(draft: Draft, directive: Directive) -> bool:
    if directive.name != b"include" or draft.source.is_skipped(directive.start):
        return False
    project = draft.project
    spelling = os.fsdecode(directive.body.strip()[1:-1])
    headers = project.locate(spelling, draft.path)
    if not headers:  # as on a branch that never had the migration
        configured = posixpath.basename(draft.config.get(VALIDATION_HEADER))
        return posixpath.basename(spelling) in (*GENERATED_NAMES, configured)
    data = project.read(headers[0]) or b""
    if VALIDATOR not in data or _is_passed_on(draft):
        return False
    if is_unedited(data):
        return True
    return bool(draft.counts[CHECKS_REMOVED.key]) and serves_only(draft, directive, VALIDATOR)


def _is_passed_on(draft: Draft) -> bool:
    """Whether a file that includes this header may have the validator through it."""
    if not draft.is_header:
        return False
    for includer in dependents(draft.project, draft.path):
        data = draft.project.read(includer) or b""
        if VALIDATOR in data:
            return True
    return False


def remove_header(draft: Draft) -> None:
    data = draft.text.data
    if not draft.is_header or MARK not in data or VALIDATOR not in data or draft.source.is_skipped(0):
        return
    users = dependents(draft.project, draft.path)
    if left := needing(draft, users):
        draft.report(STILL_NEEDED, 0, f"the generated header stays, for {named_users(left)}")
    elif not is_unedited(data) or not has_a_copied_heading(draft.project, draft.path):
        draft.report(STILL_NEEDED, 0, "the generated header stays: it was edited")
    else:
        for path in (*users, draft.path):
            draft.remove_file(path)
