"""Replaces the terms of chains with calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tree_sitter import Node

from kregmod.cpp.spans import Span
from kregmod.cpp.text import WORD_BYTES, show
from kregmod.engine.draft import Draft
from kregmod.kernels.chains import Chain, later_terms, unwrapped, why_unclear
from kregmod.kernels.model import Obstacle
from kregmod.kernels.names.surroundings import hiding_std
from kregmod.kernels.tables.placement import has_c_linkage, obstacle_above

POLICY_VARIABLES = (b"name", b"previous", b"type")


def obstacle_to_calling(draft: Draft, chain: Chain) -> Obstacle | None:
    """Why a chain cannot become the call of an overloaded function that is defined above the chain's own."""

    def unclear(cause: str) -> Obstacle:
        return Obstacle("policy-unclear", chain.start, cause)

    if cause := why_unclear(chain, draft.text, draft.surroundings.macros):
        return unclear(cause)
    assert chain.function
    if problem := obstacle_above(draft.source, chain.function, chain.function.body.start):
        return Obstacle(problem.code, chain.start, problem.cause)
    for name in POLICY_VARIABLES:
        if name in draft.surroundings.macros:
            return unclear(f"`{show(name)}` is a macro here, and the policy has a variable of that name")
    if has_c_linkage(draft.source, chain.item.start):
        return unclear('in `extern "C" {` the predicate cannot be overloaded')
    unit, namespace = [draft.path, *draft.surroundings.headers], draft.source.namespace_at(chain.start)
    if not chain.predicates and (path := hiding_std(draft.project.includes, unit, namespace)):
        return unclear(f"a `namespace std` in {path} hides the standard library, which a policy needs")
    return None


def replace_with_calls(draft: Draft, replacements: Sequence[tuple[Chain, bytes]]) -> None:
    """The call takes the place of the first term, where the operand is known to be safe to evaluate."""
    rewritten: dict[Node, list[Span]] = defaultdict(list)
    for chain, predicate in replacements:
        rewritten[chain.root] += _write_call(draft, chain, predicate)
    for root, cuts in later_terms(chain for chain, _ in replacements).items():
        for cut in cuts:
            draft.replace(cut.start, cut.end, _separator(draft, cut))
        _keep_comments(draft, root.start_byte, sorted(cuts + rewritten[root]))


def _separator(draft: Draft, cut: Span) -> bytes:
    """Keeps words apart that only the cut parted, as in `small or(a == b)or large`."""
    data = draft.text.data
    return b" " if data[cut.end - 1] == ord(")") and data[cut.end] in WORD_BYTES else b""


def _write_call(draft: Draft, chain: Chain, predicate: bytes) -> tuple[Span, Span]:
    """Returns what it replaced, on either side of the operand."""
    first = chain.terms[0]
    operand = unwrapped(first.operand)
    opening = predicate + b"("
    if chain.negated:
        opening = b"!" + opening
    if draft.text.data[first.span.start - 1] in WORD_BYTES:  # as in `return(a == b)`
        opening = b" " + opening
    before = Span(first.span.start, operand.start_byte)
    after = Span(operand.end_byte, first.span.end)
    draft.replace(before.start, before.end, opening)
    draft.replace(after.start, after.end, b")")
    return before, after


def _keep_comments(draft: Draft, condition: int, removed: list[Span]) -> None:
    text = draft.text
    lines = []
    for span in removed:
        for start, end in text.comments_in(*span):
            lines.append(text.indent(condition) + text.data[start:end])
    if lines:
        draft.insert_lines(text.line_start(condition), lines)
