"""Finds the policies that a file can call, with the text that defines each."""

from __future__ import annotations

import re
from typing import NamedTuple

from kregmod.cpp.spans import Span
from kregmod.cpp.tokens import split_tokens
from kregmod.engine.draft import Draft, headers_naming
from kregmod.kernels.source import Source, heads_and_bodies
from kregmod_codemods.generated import render
from kregmod_codemods.type_policy.policies import TABLE_TYPE, Policy, read_policies

_SPECIFIERS = "SPECIFIERS"
# What the placeholders of the template may stand for, in any release.
_WILDCARDS = {
    _SPECIFIERS.encode(): rb"(?:(?:\[\[maybe_unused\]\]|static|inline|constexpr)\s+)+",
    b"SIZE": rb"\d+",
    b"NAMES": rb'(?:"[ ]*"\s*,?\s*)+',
}


class PolicyDefinition(NamedTuple):
    path: str
    policy: Policy
    span: Span | None  # None if its functions are not as kregmod wrote them


def definitions_in(path: str, source: Source) -> list[PolicyDefinition]:
    found = []
    for policy in read_policies(source).values():
        found.append(PolicyDefinition(path, policy, _span_of(source, policy)))
    return found


def definitions_in_reach(draft: Draft) -> list[PolicyDefinition]:
    """In the file and in its headers."""
    found = definitions_in(draft.path, draft.source)
    for path in headers_naming(draft, b"string_view"):
        header = draft.project.source(path) if TABLE_TYPE in (draft.project.read(path) or b"") else None
        if header:
            found += definitions_in(path, header)
    return found


def _span_of(source: Source, policy: Policy) -> Span | None:
    text = source.text
    match = _pattern(policy).search(text.code, text.line_start(policy.size.start))
    if match is None or match.start() > policy.size.start or text.directives_in(*match.span()):
        return None
    span = Span(*match.span())
    return None if is_declared_outside(source, policy, span) else span


def is_declared_outside(source: Source, policy: Policy, definition: Span) -> bool:
    """Whether the file has another function with the predicate's name, which a call might mean."""
    for head, _ in heads_and_bodies(source):
        is_its_own = definition.start <= head.start < definition.end
        for offset in () if is_its_own else source.mentions(policy.predicate, head):
            if b"=" not in source.text.code[head.start : offset]:
                return True
    return False


def _pattern(policy: Policy) -> re.Pattern[bytes]:
    """The tokens of the template, with any white space between them."""
    text = render(
        "policy.h.in",
        comment="",
        size="SIZE",
        names="NAMES",
        table=policy.table.decode(),
        table_check=policy.table_check.decode(),
        predicate=policy.predicate.decode(),
        variable=_SPECIFIERS,
        function=_SPECIFIERS,
        overload=_SPECIFIERS,
    )
    _heading, _, code = text.partition(b"\n")
    pieces = []
    for token in split_tokens(code):
        pieces.append(rb'"[ ]*"' if token.startswith(b'"') else _WILDCARDS.get(token, re.escape(token)))
    return re.compile(rb"\s*".join(pieces))
