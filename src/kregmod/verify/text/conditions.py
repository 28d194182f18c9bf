"""Finds where a file tests a tensor's type, by comparisons or through a policy."""

from __future__ import annotations

from tree_sitter import Node

from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import WORD
from kregmod.cpp.tokens import Token, code_tokens, texts
from kregmod.kernels.chains import TermReader, operator_of, unwrapped
from kregmod.verify.text.items import MACRO_NAME
from kregmod.verify.text.type_tests import Condition, Join, Other, Part, TypeTest, condition_of_parts
from kregmod.verify.text.versions import Version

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
        self.predicates = set(version.side.predicates(version.path))
        for header in version.headers:
            self.predicates |= version.side.predicates(header)
        self._names = {self._source.config.type_lookup_name, *self.predicates}
        calls = set(self.predicates)
        for name in self.predicates:
            calls.update(version.text.qualifier_before(offset) + name for offset in self._source.mentions(name))
        self._terms = TermReader(self._source, calls)

    def conditions(self) -> list[Condition]:
        """What is not understood is left out, and so has to stay the same token for token."""
        offsets = []
        for name in self._names:
            offsets += self._source.words.offsets(name)
        found: list[Condition] = []
        for offset in sorted(offsets):
            if found and offset < found[-1].span.end:
                continue
            root = self._root_at(offset)
            if root and not (found and root.start_byte < found[-1].span.end):
                found.append(condition_of_parts(span_of(root), self._part(root, negated=False)))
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
            called = self._terms.call(outer)[0] if outer.type == "call_expression" else b""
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
        may_be_skipped = self._is_pure(written, subscripts=False)
        if not negated:
            return Other(written.start_byte, tokens, may_be_skipped)
        if written.type in _LOOSER_THAN_NOT:  # the opposite of `n > 3` is not `!n > 3`
            tokens = [Token(b"(", written.start_byte), *tokens, Token(b")", written.end_byte)]
        return Other(written.start_byte, [Token(b"!", written.start_byte), *tokens], may_be_skipped)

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
        term = self._terms.term(node)
        if term is None:
            return None
        test = TypeTest(node.start_byte, self._operand(term.operand), negated != term.negated)
        test.is_pure = self._is_pure(term.operand, subscripts=True)
        test.may_be_skipped = self._is_pure(term.operand, subscripts=False)
        if term.literal is None:
            test.predicates.append(term.predicate)
        else:
            test.literals.append(term.literal)
        return test

    def _is_pure(self, node: Node, *, subscripts: bool) -> bool:
        has_macros = any(word in self._version.macros for word in WORD.findall(self._source.syntax.text(node)))
        return not has_macros and self._terms.is_pure(node, subscripts=subscripts)

    def _operand(self, node: Node) -> list[bytes]:
        return texts(code_tokens(self._source.text, span_of(unwrapped(node))))
