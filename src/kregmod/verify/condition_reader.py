"""Finds where a file tests a tensor's type, by comparisons or through a policy."""

from __future__ import annotations

from tree_sitter import Node

from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import Span, squeeze
from kregmod.kernels.expressions import operator_of, unwrapped
from kregmod.verify.items import MACRO_NAME
from kregmod.verify.tokens import Token, code_tokens, texts
from kregmod.verify.type_tests import Condition, Gatherer, Join, Other, Part, TypeTest
from kregmod.verify.versions import Version

_JOINS = {"||": b"||", "or": b"||", "&&": b"&&", "and": b"&&"}
_OPPOSITE = {b"||": b"&&", b"&&": b"||"}
_NEGATIONS = ("!", "not")
_LOOSER_THAN_NOT = ("binary_expression", "assignment_expression", "conditional_expression", "comma_expression")


def _is_logical(node: Node) -> bool:
    return node.type == "parenthesized_expression" or operator_of(node) in (*_JOINS, *_NEGATIONS)


class ConditionReader:
    def __init__(self, version: Version) -> None:
        self._version = version
        self._source = version.source
        self._lookup = self._source.config.type_lookup.encode()
        self.predicates = set(version.side.predicates(version.path))
        for header in version.headers:
            self.predicates |= version.side.predicates(header)
        self._names = {self._source.config.type_lookup_name, *self.predicates}

    def conditions(self) -> list[Condition]:
        """What is not understood is left out, and so has to stay the same token for token."""
        offsets = []
        for name in self._names:
            offsets += self._source.words.offsets(name)
        gatherer = Gatherer(self._version, self._names)
        found: list[Condition] = []
        for offset in sorted(offsets):
            if found and offset < found[-1].span.end:
                continue
            root = self._root_at(offset)
            if root and not (found and root.start_byte < found[-1].span.end):
                found.append(gatherer.condition(span_of(root), self._part(root, negated=False)))
        return found

    def _root_at(self, offset: int) -> Node | None:
        body = self._source.outline.body_at(offset)
        if body is None:
            return None
        path = self._source.syntax.path_to(body, Span(offset, offset + 1))
        index = len(path) - 1
        while index and not self._test(path[index], negated=False):
            index -= 1
        while index and _is_logical(path[index - 1]):
            index -= 1
        root = path[index]
        if not index or root.has_error or self._source.text.directives_in(*span_of(root)):
            return None
        for outer in path[:index]:
            called = self._call(outer)[0]
            # A macro may quote its argument, or use it without parentheses.
            if outer.type == "ERROR" or called in self._version.macros or MACRO_NAME.fullmatch(called):
                return None
        return root

    def _part(self, written: Node, negated: bool) -> Part:
        node = unwrapped(written)
        if test := self._test(node, negated):
            return test
        if self._may_hold_a_test(node):
            if operator_of(node) in _NEGATIONS:
                return self._part(node.named_children[0], not negated)
            if operator_of(node) in _JOINS:
                return self._join(node, negated)
        tokens = code_tokens(self._source.text, span_of(written))
        if not negated:
            return Other(written.start_byte, tokens)
        if written.type in _LOOSER_THAN_NOT:  # the opposite of `n > 3` is not `!n > 3`
            tokens = [Token(b"(", written.start_byte), *tokens, Token(b")", written.end_byte)]
        return Other(written.start_byte, [Token(b"!", written.start_byte), *tokens])

    def _may_hold_a_test(self, node: Node) -> bool:
        return any(self._source.words.offsets(name, span_of(node)) for name in self._names)

    def _join(self, node: Node, negated: bool) -> Part:
        written_sign = _JOINS[operator_of(node)]
        sign = _OPPOSITE[written_sign] if negated else written_sign
        parts: list[Part] = []
        pending = [node]
        while pending:
            operand = pending.pop()
            inner = unwrapped(operand)
            if _JOINS.get(operator_of(inner)) == written_sign:
                pending += [inner.named_children[-1], inner.named_children[0]]
                continue
            part = self._part(operand, negated)
            if isinstance(part, Join) and part.sign == sign:
                parts += part.parts
            else:
                parts.append(part)
        return Join(node.start_byte, sign, parts)

    def _test(self, node: Node, negated: bool) -> TypeTest | None:
        if operator_of(node) in ("==", "!=", "not_eq"):
            left, right = node.named_children[0], node.named_children[-1]
            for operand, other in ((left, right), (right, left)):
                if (literal := self._literal(other)) is not None:
                    unequal = operator_of(node) != "=="
                    return TypeTest(node.start_byte, self._operand(operand), negated != unequal, literals=[literal])
        called, arguments = self._call(node)
        if called.rpartition(b":")[2] in self.predicates and len(arguments) == 1:
            return TypeTest(node.start_byte, self._operand(arguments[0]), negated, predicates=[called])
        return None

    def _operand(self, node: Node) -> list[bytes]:
        return texts(code_tokens(self._source.text, span_of(unwrapped(node))))

    def _call(self, node: Node) -> tuple[bytes, list[Node]]:
        if node.type != "call_expression":
            return b"", []
        return squeeze(self._source.syntax.text(node.named_children[0])), node.named_children[-1].named_children

    def _literal(self, node: Node) -> str | None:
        called, arguments = self._call(unwrapped(node))
        if not (b"::" + called).endswith(b"::" + self._lookup) or len(arguments) != 1:
            return None
        written = self._source.text.data[arguments[0].start_byte : arguments[0].end_byte]
        if arguments[0].type != "string_literal" or not written.startswith(b'"'):
            return None
        return written[1:-1].decode(errors="replace")
