"""Replaces the call of a predicate with a comparison for each type name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tree_sitter import Node

from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import WORD_BYTES, show
from kregmod.engine.draft import Draft
from kregmod.kernels.chains import JOINS, Chain, Term, operator_of, unwrapped
from kregmod.kernels.model import Obstacle
from kregmod.kernels.operands import is_type_pointer
from kregmod_codemods.table_users import is_constexpr
from kregmod_codemods.type_policy.calls import obstacle_to_calling
from kregmod_codemods.type_policy.type_lookup import lookup_spelling

# Directly inside these, `a || b` needs no parentheses.
_LOOSE = frozenset(
    {
        *("parenthesized_expression", "condition_clause", "return_statement", "expression_statement"),
        *("init_declarator", "assignment_expression", "conditional_expression", "argument_list", "initializer_list"),
    }
)
_WRAPPED_IN = frozenset({"condition_clause", "return_statement", "init_declarator"})


def replace_with_comparisons(draft: Draft, chain: Chain, names: Mapping[bytes, Sequence[str]]) -> Obstacle | None:
    """`names` has the literals for each predicate. Says why, if the chain must stay as it is."""
    if obstacle := obstacle_to_calling(draft, chain):
        return obstacle
    cause = _other_behaviour(draft, chain)
    lookup = None if cause else lookup_spelling(draft, chain)
    if lookup is None:
        cause = cause or f"no header that the file includes is known to declare {draft.config.type_lookup}"
        return Obstacle("policy-unclear", chain.start, cause)
    for term in chain.terms:
        if term.predicate:
            _replace(draft, chain, term, [b'%b("%b")' % (lookup, name.encode()) for name in names[term.predicate]])
    return None


def _other_behaviour(draft: Draft, chain: Chain) -> str | None:
    assert chain.function
    if not chain.is_pure:
        return f"`{show(chain.operand)}` may have side effects, and a chain would evaluate it several times"
    if not is_type_pointer(draft.surroundings, chain.operand, chain.start):
        return f"`{show(chain.operand)}` is not known to be a `DataType`, and a chain compares addresses"
    if is_constexpr(draft, chain.function):
        return "a constexpr function cannot look a type up"
    return None


def _replace(draft: Draft, chain: Chain, term: Term, lookups: Sequence[bytes]) -> None:
    text = draft.text
    node = unwrapped(term.node)
    span = span_of(node)
    operand = _operand_text(draft, term.operand)
    relation = b" != " if term.negated else b" == "
    is_grouped = _needs_parentheses(node, negated=term.negated)
    join = b" " + JOINS[term.negated][0].encode() + _gap(draft, chain, node, is_grouped=is_grouped)
    written = join.join(operand + relation + lookup for lookup in lookups)
    if is_grouped:
        written = b"(" + written + b")"
    if text.data[span.start - 1] in WORD_BYTES:  # as in `return!IsHalf(type)`
        written = b" " + written
    draft.replace(span.start, span.end, written)
    line = text.line_start(chain.span.start)
    for start, end in text.comments_in(*span):
        draft.insert_lines(line, [text.indent(line) + text.data[start:end]])


def _operand_text(draft: Draft, operand: Node) -> bytes:
    """Without its comments."""
    data = draft.text.data
    inner = unwrapped(operand)
    pieces = []
    position = inner.start_byte
    for comment in [*draft.text.comments_in(*span_of(inner)), Span(inner.end_byte, inner.end_byte)]:
        pieces += data[position : comment.start].splitlines()
        position = comment.end
    written = b" ".join(piece.strip() for piece in pieces if piece.strip())
    return b"(" + written + b")" if inner.type == "binary_expression" else written


def _needs_parentheses(node: Node, *, negated: bool) -> bool:
    """Also for `&&` inside `||`, of which compilers warn."""
    parent = node.parent
    return parent is None or not (parent.type in _LOOSE or operator_of(parent) in JOINS[negated])


def _gap(draft: Draft, chain: Chain, node: Node, *, is_grouped: bool) -> bytes:
    """A line for each comparison where the condition is a statement's own, as clang-format aligns it; else a space."""
    text = draft.text
    root = unwrapped(chain.root)
    holder = chain.root.parent
    statement = holder.parent if holder and holder.type != "return_statement" else holder
    if is_grouped or holder is None or statement is None or holder.type not in _WRAPPED_IN:
        return b" "
    if node.parent and node.parent.type == "parenthesized_expression" and node != root:
        return b" "
    rest_of_line = text.code[holder.end_byte : text.line_end(holder.end_byte)].strip()
    lead = text.code[text.line_start(statement.start_byte) : statement.start_byte].strip()
    if lead not in (b"", b"} else") or rest_of_line not in (b"", b"{", b";"):
        return b" "
    indent = text.indent(root.start_byte)
    column = root.start_byte - text.line_start(root.start_byte)
    return text.newline + indent + b" " * (column - len(indent))
