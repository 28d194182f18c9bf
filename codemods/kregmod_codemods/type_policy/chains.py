"""Finds chains of type comparisons in the syntax tree."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.syntax import Function, span_of
from kregmod.cpp.text import WORD, Span, squeeze
from kregmod.kernels.source import Source

_NEGATED = {"==": False, "!=": True, "not_eq": True}
_JOINS = {False: ("||", "or"), True: ("&&", "and")}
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


class Chain(NamedTuple):
    """The terms of one `||` (or `&&` of negations) that test the same operand."""

    root: Node
    function: Function | None
    item: Span
    operand: bytes
    negated: bool
    terms: list[Term]
    understood: bool
    callers: tuple[bytes, ...] = ()  # the functions or macros in whose arguments it stands

    @property
    def start(self) -> int:
        return self.terms[0].node.start_byte


def unwrapped(node: Node) -> Node:
    while node.type == "parenthesized_expression" and node.named_child_count == 1:
        node = node.named_children[0]
    return node


def _operator(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else ""


def operands(node: Node, negated: bool) -> list[Node]:
    """What the chain's operator joins at this level of parentheses."""
    found = []
    while node.type == "binary_expression" and _operator(node) in _JOINS[negated]:
        node, right = node.named_children[0], node.named_children[-1]
        found.append(right)
    return [node, *reversed(found)]


def leaves(root: Node, negated: bool) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        inner = operands(unwrapped(node), negated)
        if len(inner) > 1:
            pending += reversed(inner)
        else:
            yield node


class ChainFinder:
    def __init__(self, source: Source, predicates: Collection[bytes] = ()) -> None:
        self._source = source
        self._text = source.syntax.text
        self._predicates = predicates
        self._lookup = source.config.type_lookup.encode()
        self._pure_calls = {name.encode() for name in source.config.pure_calls} | set(predicates)

    def chains(self) -> list[Chain]:
        source = self._source
        found: list[Chain] = []
        seen: set[int] = set()
        for name in (source.config.type_lookup_name, *self._predicates):
            for offset in source.words.offsets(name):
                body = source.outline.body_at(offset)
                if body is None or offset in seen:
                    continue
                path = source.syntax.path_to(body, Span(offset, offset + len(name)))
                for chain in self._chains_at(body, path):
                    if chain.start not in seen:
                        found.append(chain)
                    seen.add(chain.start)
                    for term in chain.terms:
                        seen.update(source.words.offsets(name, span_of(term.node)))
        return sorted(found, key=lambda chain: chain.start)

    def outside_functions(self) -> list[int]:
        """Chains that the syntax tree does not reach."""
        source = self._source
        chain = re.compile(
            rb'%b\s*\(\s*"[^"]*"\s*\)[^;{}]{0,200}?(?:\|\||&&)[^;{}]{0,200}?%b\s*\(\s*"' % (self._lookup, self._lookup)
        )
        starts = [directive.start for directive in source.text.directives if chain.search(directive.body)]
        free = (
            match.start() for match in chain.finditer(source.text.code) if not source.outline.body_at(match.start())
        )
        return starts + sorted({source.outline.statement_start(offset) for offset in free})

    def _chains_at(self, body: Span, path: list[Node]) -> Iterator[Chain]:
        terms = [
            (index, term) for index in range(max(len(path) - 12, 0), len(path)) if (term := self._term(path[index]))
        ]
        if not terms:
            return
        index, negated = terms[0][0], terms[0][1].negated
        while path[index - 1].type == "parenthesized_expression" or _operator(path[index - 1]) in _JOINS[negated]:
            index -= 1
        root = path[index]
        by_operand = defaultdict(list)
        for leaf in leaves(root, negated):
            if (term := self._term(leaf)) and term.negated == negated:
                by_operand[squeeze(self._written(unwrapped(term.operand)))].append(term)
        understood = not root.has_error and all(node.type != "ERROR" for node in path)
        syntax = self._source.syntax
        callers = tuple(self._callers(path[: index + 1]))
        for operand, group in by_operand.items():
            function = syntax.function(body, path)
            yield Chain(root, function, syntax.item(body), operand, negated, group, understood, callers)

    def _callers(self, path: list[Node]) -> Iterator[bytes]:
        for call, arguments in pairwise(path):
            if call.type == "call_expression" and arguments.type == "argument_list":
                yield squeeze(self._text(call.named_children[0]))

    def _written(self, node: Node) -> bytes:
        """With the contents of strings, which may be all that tells two operands apart."""
        code = self._text(node)
        return self._source.text.data[node.start_byte : node.end_byte] if re.search(rb"[\"']", code) else code

    def _term(self, node: Node) -> Term | None:
        inner = unwrapped(node)
        if inner.type == "binary_expression" and _operator(inner) in _NEGATED:
            left, right = inner.named_children[0], inner.named_children[-1]
            for operand, other in ((left, right), (right, left)):
                if (literal := self._literal(other)) is not None:
                    return Term(node, operand, _NEGATED[_operator(inner)], literal)
        negated = inner.type == "unary_expression" and _operator(inner) in ("!", "not")
        call = inner.named_children[0] if negated else inner
        if call.type == "parenthesized_expression":  # `!(IsX(a))` is what a whole chain in `!(...)` becomes
            return None
        name, arguments = self._call(call)
        return (
            Term(node, arguments[0], negated, None, name) if name in self._predicates and len(arguments) == 1 else None
        )

    def _call(self, node: Node) -> tuple[bytes, list[Node]]:
        node = unwrapped(node)
        if node.type != "call_expression":
            return b"", []
        return squeeze(self._text(node.named_children[0])), node.named_children[-1].named_children

    def _literal(self, node: Node) -> str | None:
        name, arguments = self._call(node)
        if not (b"::" + name).endswith(b"::" + self._lookup) or [item.type for item in arguments] != ["string_literal"]:
            return None
        written = self._written(arguments[0])
        return written[1:-1].decode(errors="replace") if written.startswith(b'"') else None

    def is_pure(self, node: Node, *, subscripts: bool) -> bool:
        """Subscripts may be repeated but not skipped: a map's first `[]` inserts."""
        if not self._source.macros.by_name.keys().isdisjoint(WORD.findall(self._text(node))):
            return False
        pending = [node]
        while pending:
            node = pending.pop()
            if node.type == "call_expression":
                called = WORD.findall(self._text(node.named_children[0]))[-1:]
                if not self._pure_calls.intersection(called) and self._literal(node) is None:
                    return False
            elif _operator(node) in ("<<", ">>") or not (
                node.type in _PURE or (subscripts and node.type in _SUBSCRIPTS)
            ):
                return False
            pending += node.named_children
        return True

    def runs(self, chain: Chain) -> list[Chain]:
        """The chain, cut at each condition that might notice being skipped."""
        groups: list[list[Term]] = [[]]
        terms = {term.node: term for term in chain.terms}
        for leaf in leaves(chain.root, chain.negated):
            if leaf in terms:
                groups[-1].append(terms[leaf])
            elif not self.is_pure(leaf, subscripts=False):
                groups.append([])
        return [chain._replace(terms=group) for group in groups if group]
