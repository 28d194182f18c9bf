"""Replaces the terms of chains with calls."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from kregmod.cpp.scopes import last_call
from kregmod.cpp.spans import Span
from kregmod.cpp.text import WORD, WORD_BYTES, show
from kregmod.engine.draft import Draft
from kregmod.kernels.chains import Chain, leaves, operands, unwrapped
from kregmod.kernels.model import Obstacle
from kregmod.kernels.names.nested_std import file_that_hides_std
from kregmod.kernels.tables.placement import has_c_linkage, obstacle_above

_UNQUALIFYING_WORD = re.compile(rb"\b[A-Za-z_]\w*+(?!\s*::)")  # ONNX_NAMESPACE:: is a macro, but a harmless one
_OPERATOR_WORDS = (b"and", b"or", b"xor", b"bitand", b"bitor", b"not_eq")
POLICY_VARIABLES = (b"name", b"previous", b"type")


def obstacle_to_calling(draft: Draft, chain: Chain) -> Obstacle | None:
    """Why a chain cannot become the call of an overloaded function that is defined above the chain's own."""

    def unclear(cause: str) -> Obstacle:
        return Obstacle("policy-unclear", chain.start, cause)

    if draft.text.directives_in(*_with_margins(draft, chain)):
        return unclear("a preprocessor directive divides the chain")
    if not chain.understood or not chain.function:
        return unclear("the chain is not in a named function, or the code around it is not understood")
    if macro := _macro_around(draft, chain):
        return unclear(f"`{show(macro)}` may be a macro that regroups or quotes the chain")
    if problem := obstacle_above(draft.source, chain.function, chain.function.body.start):
        return Obstacle(problem.code, chain.start, problem.cause)
    for name in POLICY_VARIABLES:
        if name in draft.surroundings.macros:
            return unclear(f"`{show(name)}` is a macro here, and the policy has a variable of that name")
    if has_c_linkage(draft.source, chain.item.start):
        return unclear('in `extern "C" {` the predicate cannot be overloaded')
    if path := _file_that_hides_std(draft, chain):
        return unclear(f"a `namespace std` in {path} hides the standard library, which a policy needs")
    return None


def _file_that_hides_std(draft: Draft, chain: Chain) -> str | None:
    if any(term.predicate for term in chain.terms):  # its policy is there already
        return None
    files = {draft.path: draft.text.data}
    for path in draft.surroundings.headers:
        files[path] = draft.project.includes.text_of(path)
    return file_that_hides_std(files, draft.source.namespace_at(chain.start), {draft.path: chain.item.start})


def _with_margins(draft: Draft, chain: Chain) -> Span:
    """Without parentheses, a directive just before or after the chain may add an operator that regroups it."""
    if chain.root.type == "parenthesized_expression":
        return chain.span
    return Span(draft.text.previous_code(chain.span.start), draft.text.next_code(chain.span.end))


def _macro_around(draft: Draft, chain: Chain) -> bytes | None:
    """A macro that has the chain in its arguments, or stands in it or beside it."""
    macros = draft.surroundings.macros
    for caller in chain.callers:
        if caller.isupper() or caller in macros:
            return caller
    for word in _UNQUALIFYING_WORD.finditer(draft.source.syntax.text(chain.root)):
        if word[0] in macros:
            return word[0]
    margins = _with_margins(draft, chain)
    code = draft.text.code
    following = WORD.match(code, margins.end)
    if following and following[0] not in _OPERATOR_WORDS:
        return following[0]
    preceding = last_call(code[draft.text.line_start(margins.start) : margins.start])
    return preceding if preceding in macros and chain.span != margins else None


def replace_with_calls(draft: Draft, replacements: Iterable[tuple[Chain, bytes]]) -> None:
    """The call takes the place of the first term, where the operand is known to be safe to evaluate."""
    going: dict[tuple[Node, bool], set[Node]] = defaultdict(set)
    rewritten: dict[tuple[Node, bool], list[Span]] = defaultdict(list)
    for chain, predicate in replacements:
        condition = chain.root, chain.negated
        for term in chain.terms[1:]:
            going[condition].add(term.node)
        rewritten[condition] += _write_call(draft, chain, predicate)
    for (root, negated), nodes in going.items():
        cuts = list(_cuts(root, negated, nodes))
        for cut in cuts:
            draft.replace(cut.start, cut.end, _separator(draft, cut))
        _keep_comments(draft, root.start_byte, sorted(cuts + rewritten[root, negated]))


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


def _cuts(node: Node, negated: bool, going: set[Node]) -> Iterator[Span]:
    parts = operands(unwrapped(node), negated)
    if len(parts) < 2:
        return
    kept = False
    for index, part in enumerate(parts):
        if not going.issuperset(leaves(part, negated)):
            kept = True
            yield from _cuts(part, negated, going)
        elif kept:
            yield Span(parts[index - 1].end_byte, part.end_byte)
        else:
            yield Span(part.start_byte, parts[index + 1].start_byte)
