"""The expressions of which chains of type comparisons are made."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import WORD, Span, squeeze
from kregmod.kernels.source import Source

JOINS = {False: ("||", "or"), True: ("&&", "and")}  # by whether the terms are negated
_NEGATED = {"==": False, "!=": True, "not_eq": True}
_PURE = frozenset(
    {
        *("identifier", "field_identifier", "namespace_identifier", "qualified_identifier", "this", "null"),
        *("field_expression", "pointer_expression", "parenthesized_expression", "argument_list"),
        *("binary_expression", "unary_expression", "number_literal", "true", "false"),
        *("string_literal", "string_content", "char_literal", "character"),
    }
)
_SUBSCRIPTS = frozenset({"subscript_expression", "subscript_argument_list"})


class Term(NamedTuple):
    """A comparison with one type name, or a call of a predicate that stands for several."""

    node: Node
    operand: Node
    negated: bool
    literal: str | None
    predicate: bytes = b""

    @property
    def span(self) -> Span:
        return span_of(self.node)


def unqualified(name: bytes) -> bytes:
    return name.rpartition(b":")[2]


def unwrapped(node: Node) -> Node:
    while node.type == "parenthesized_expression" and node.named_child_count == 1:
        node = node.named_children[0]
    return node


def operator_of(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else ""


def operands(node: Node, negated: bool) -> list[Node]:
    """What the chain's operator joins at this level of parentheses."""
    found = []
    while node.type == "binary_expression" and operator_of(node) in JOINS[negated]:
        found.append(node.named_children[-1])
        node = node.named_children[0]
    return [node, *reversed(found)]


def leaves(root: Node, negated: bool) -> Iterator[Node]:
    """What the chain's operator joins at any level of parentheses."""
    pending = [root]
    while pending:
        node = pending.pop()
        inner = operands(unwrapped(node), negated)
        if len(inner) > 1:
            pending += reversed(inner)
        else:
            yield node


class TermReader:
    def __init__(self, source: Source, predicates: Collection[bytes]) -> None:
        self._source = source
        self._text = source.syntax.text
        self._predicates = predicates
        self._lookup = source.config.type_lookup.encode()
        self._pure_calls = {*map(str.encode, source.config.pure_calls), *map(unqualified, predicates)}

    def written(self, node: Node) -> bytes:
        """With the contents of strings, which may be all that tells two operands apart."""
        code = self._text(node)
        if re.search(rb"[\"']", code):
            return self._source.text.data[node.start_byte : node.end_byte]
        return code

    def term(self, node: Node) -> Term | None:
        inner = unwrapped(node)
        operator = operator_of(inner)
        if inner.type == "binary_expression" and operator in _NEGATED:
            left, right = inner.named_children[0], inner.named_children[-1]
            for operand, other in ((left, right), (right, left)):
                literal = self._literal(other)
                if literal is not None:
                    return Term(node, operand, _NEGATED[operator], literal)
        negated = inner.type == "unary_expression" and operator in ("!", "not")
        call = inner.named_children[0] if negated else inner
        if call.type == "parenthesized_expression":  # `!(IsX(a))` is what a whole chain in `!(...)` becomes
            return None
        name, arguments = self._call(call)
        if name in self._predicates and len(arguments) == 1:
            return Term(node, arguments[0], negated, None, name)
        return None

    def _call(self, node: Node) -> tuple[bytes, list[Node]]:
        node = unwrapped(node)
        if node.type != "call_expression":
            return b"", []
        return squeeze(self._text(node.named_children[0])), node.named_children[-1].named_children

    def _literal(self, node: Node) -> str | None:
        name, arguments = self._call(node)
        if not (b"::" + name).endswith(b"::" + self._lookup):
            return None
        if len(arguments) != 1 or arguments[0].type != "string_literal":
            return None
        written = self.written(arguments[0])
        return written[1:-1].decode(errors="replace") if written.startswith(b'"') else None

    def is_pure(self, node: Node, *, subscripts: bool) -> bool:
        """Subscripts may be repeated but not skipped: a map's first `[]` inserts."""
        if not self._source.macros.by_name.keys().isdisjoint(WORD.findall(self._text(node))):
            return False
        allowed = _PURE | _SUBSCRIPTS if subscripts else _PURE
        pending = [node]
        while pending:
            node = pending.pop()
            if node.type == "call_expression":
                called = WORD.findall(self._text(node.named_children[0]))[-1:]
                if self._pure_calls.isdisjoint(called) and self._literal(node) is None:
                    return False
            elif operator_of(node) in ("<<", ">>") or node.type not in allowed:
                return False
            pending += node.named_children
        return True
