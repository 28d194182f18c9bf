"""Replaces the terms of chains with calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from kregmod.cpp.text import WORD_BYTES, Span
from kregmod.engine.draft import Draft
from kregmod_codemods.type_policy.chains import Chain, leaves, operands, unwrapped


def replace_with_calls(draft: Draft, replacements: Iterable[tuple[Chain, bytes]]) -> None:
    """The call takes the place of the first term, where the operand is known to be safe to evaluate."""
    text = draft.text
    going: dict[tuple[Node, bool], set[Node]] = defaultdict(set)
    rewritten: dict[tuple[Node, bool], list[Span]] = defaultdict(list)
    for chain, predicate in replacements:
        first = chain.terms[0]
        operand = unwrapped(first.operand)
        gap = b" " * (text.data[first.node.start_byte - 1] in WORD_BYTES)  # as in `return(a == b)`
        call = b"%b%b%b(" % (gap, b"!" * chain.negated, predicate)
        edges = Span(first.node.start_byte, operand.start_byte), Span(operand.end_byte, first.node.end_byte)
        draft.replace(*edges[0], call)
        draft.replace(*edges[1], b")")
        going[chain.root, chain.negated].update(term.node for term in chain.terms[1:])
        rewritten[chain.root, chain.negated] += edges
    for (root, negated), nodes in going.items():
        cuts = list(_cuts(root, negated, nodes))
        for cut in cuts:
            draft.replace(*cut, b"")
        comments = [comment for span in sorted(cuts + rewritten[root, negated]) for comment in text.comments_in(*span)]
        if comments:
            indent = text.indent(root.start_byte)
            draft.insert_lines(text.line_start(root.start_byte), (indent + text.data[a:b] for a, b in comments))


def _cuts(node: Node, negated: bool, going: set[Node]) -> Iterator[Span]:
    parts = operands(unwrapped(node), negated)
    kept = False
    for index, part in enumerate(parts if len(parts) > 1 else ()):
        if not going.issuperset(leaves(part, negated)):
            kept = True
            yield from _cuts(part, negated, going)
        elif kept:
            yield Span(parts[index - 1].end_byte, part.end_byte)
        else:
            yield Span(part.start_byte, parts[index + 1].start_byte)
