"""Removes the policies that nothing uses any more, with their includes and generated tests."""

from __future__ import annotations

import re

from kregmod.cpp.spans import Directive, Span
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.messages import Tally
from kregmod_codemods.dependents import dependents, remove_includes
from kregmod_codemods.generated import needing
from kregmod_codemods.shared import STILL_NEEDED, named_users
from kregmod_codemods.type_policy.definitions import PolicyDefinition, definitions_in
from kregmod_codemods.type_policy.policies import INCLUDES, Policy

POLICIES_REMOVED = Tally("policies_removed", "type policy", "type policies", "removed")
_HEADING = re.compile(rb"// Sorted type names, (?:as they were written for|in the spelling of) [\w:]+\.\s*")
# What else each of them declares that code commonly names.
_USES = {
    b"<array>": re.compile(rb"\b(?:to_)?array\b"),
    b"<string>": re.compile(rb"\b(?:\w*string|sto[a-z]{1,3}|getline|char_traits|string_literals)\b"),
    b"<string_view>": re.compile(rb"string_view"),
}


def remove_policies(draft: Draft) -> None:
    removed = []
    for definition in definitions_in(draft.path, draft.source):
        if draft.source.is_skipped(definition.policy.size.start):
            continue
        users = _other_users(draft, definition.policy)
        if cause := _need(draft, definition, users):
            draft.report(STILL_NEEDED, definition.policy.size.start, f"{show(definition.policy.table)} stays{cause}")
        elif definition.span:
            removed.append(with_frame(draft, definition.policy, definition.span))
            for test in users:
                draft.remove_file(test)
    for span in removed:
        draft.delete(*span)
    draft.counts[POLICIES_REMOVED.key] += len(removed)
    if removed:
        remove_includes(draft, spare_includes(draft, removed))


def _names(policy: Policy) -> list[bytes]:
    return [policy.predicate, policy.table, policy.table_check]


def _other_users(draft: Draft, policy: Policy) -> list[str]:
    """The other files that may name the policy."""
    project = draft.project
    if not draft.is_header and not dependents(project, draft.path):
        return []
    found = []
    for path in project.sources_with(_names(policy)):
        source = project.source(path)
        if path == draft.path:
            continue
        if source is None or _is_named(source.text.code, source.text.directives_in(0, len(source.text.data)), policy):
            found.append(path)
    return found


def _is_named(code: bytes, directives: list[Directive], policy: Policy) -> bool:
    pattern = re.compile(rb"\b(?:%b)\b" % b"|".join(_names(policy)))
    for directive in directives:
        if pattern.search(directive.body):
            return True
    return pattern.search(code) is not None


def _need(draft: Draft, definition: PolicyDefinition, users: list[str]) -> str | None:
    text, span = draft.text, definition.span
    message = b'"%b must be sorted, with no empty or repeated name"' % definition.policy.table
    if span is None or text.comments_in(*span) or message not in text.data[span.start : span.end]:
        return ": it was edited"
    rest = text.code[: span.start] + text.code[span.end :]
    if _is_named(rest, text.directives_in(0, len(text.data)), definition.policy):
        return ": this file uses it"
    left = needing(draft, users)
    return f", for {named_users(left)}" if left else None


def with_frame(draft: Draft, policy: Policy, span: Span) -> Span:
    """With its heading, and with its own namespace if nothing else is in that."""
    text = draft.text
    start, end = span
    for comment in text.comments_in(text.lead_start(start), start)[-1:]:
        if _HEADING.fullmatch(text.data, comment.start, start):
            start = comment.start
    if not policy.internal:
        return Span(start, end)
    opening = re.compile(rb"namespace %b \{\s*\Z" % policy.internal).search(text.data, 0, start)
    closing = re.compile(rb"\s*\}(?: +// namespace %b\b)?" % policy.internal).match(text.data, end)
    return Span(opening.start(), closing.end()) if opening and closing else Span(start, end)


def spare_includes(draft: Draft, removed: list[Span]) -> list[Directive]:
    """Those of a policy's includes whose type the rest of the file does not name."""
    text = draft.text
    directives = text.directives_in(0, len(text.data))
    rest = bytearray(text.code)
    for start, end in removed:
        rest[start:end] = b" " * (end - start)
    for directive in directives:
        if directive.name != b"include":
            rest += b" " + directive.body
    spare = []
    for directive in directives:
        spelling = directive.body.strip()
        if directive.name == b"include" and spelling in INCLUDES and not _USES[spelling].search(rest):
            spare.append(directive)
    return spare
