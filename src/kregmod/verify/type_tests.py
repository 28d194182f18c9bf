"""Finds where a file tests a tensor's type, by comparisons or through a policy, and gives both one form."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import WORD, Span, squeeze
from kregmod.verify.items import MACRO_NAME
from kregmod.verify.tokens import Token, code_tokens, texts
from kregmod.verify.versions import Version

_JOINS = {"||": b"||", "or": b"||", "&&": b"&&", "and": b"&&"}
_OPPOSITE = {b"||": b"&&", b"&&": b"||"}
_NEGATIONS = ("!", "not")
_LOOSER_THAN_NOT = ("binary_expression", "assignment_expression", "conditional_expression", "comma_expression")
_PURE_SIGNS = frozenset(b". -> :: ( ) , * & ! == != < > <= >= && || + - / % [ ]".split())


@dataclass
class TypeTest:
    """Whether the operand is one of the literal types, or one that a predicate accepts."""

    offset: int
    operand: list[bytes]
    negated: bool
    literals: list[str] = field(default_factory=list)
    predicates: list[bytes] = field(default_factory=list)  # with their qualifiers

    @property
    def question(self) -> tuple[bool, list[str], list[bytes]]:
        return self.negated, self.literals, self.predicates


class Condition(NamedTuple):
    """A whole expression of `!`, `&&` and `||` that holds tests. In `tokens`, each test is one token."""

    span: Span
    tokens: list[Token]
    tests: list[TypeTest]


class _Join(NamedTuple):
    sign: bytes
    parts: list[_Part]


class _Other(NamedTuple):
    tokens: list[Token]


_Part = TypeTest | _Join | _Other


def is_pure(version: Version, written: list[bytes], also: Collection[bytes] = ()) -> bool:
    """Whether it does not matter how often an expression is evaluated."""
    calls = {name.encode() for name in version.source.config.pure_calls}.union(also)
    for text, following in zip(written, [*written[1:], b""], strict=True):
        if WORD.fullmatch(text):
            if text in version.macros or text in (b"new", b"delete", b"throw"):
                return False
            if following == b"(" and text not in calls:
                return False
            continue
        is_literal = text[:1] in b"\"'0123456789"
        calls_a_value = following == b"(" and text in (b")", b"]", b">")
        if calls_a_value or not (is_literal or text in _PURE_SIGNS):
            return False
    return True


def _operator(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else ""


def _is_logical(node: Node) -> bool:
    return node.type == "parenthesized_expression" or _operator(node) in (*_JOINS, *_NEGATIONS)


def _unwrapped(node: Node) -> Node:
    while node.type == "parenthesized_expression" and node.named_child_count == 1:
        node = node.named_children[0]
    return node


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
        found: list[Condition] = []
        for offset in sorted(offsets):
            if found and offset < found[-1].span.end:
                continue
            root = self._root_at(offset)
            if root and not (found and root.start_byte < found[-1].span.end):
                condition = Condition(span_of(root), [], [])
                _write(self._part(root, negated=False), condition)
                found.append(condition)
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

    def _part(self, written: Node, negated: bool) -> _Part:
        node = _unwrapped(written)
        if test := self._test(node, negated):
            return test
        if any(self._source.words.offsets(name, span_of(node)) for name in self._names):
            if _operator(node) in _NEGATIONS:
                return self._part(node.named_children[0], not negated)
            if _operator(node) in _JOINS:
                return self._join(node, negated)
        tokens = code_tokens(self._source.text, span_of(written))
        if not negated:
            return _Other(tokens)
        if written.type in _LOOSER_THAN_NOT:  # the opposite of `n > 3` is not `!n > 3`
            tokens = [Token(b"(", written.start_byte), *tokens, Token(b")", written.end_byte)]
        return _Other([Token(b"!", written.start_byte), *tokens])

    def _join(self, node: Node, negated: bool) -> _Part:
        written_sign = _JOINS[_operator(node)]
        sign = _OPPOSITE[written_sign] if negated else written_sign
        parts: list[_Part] = []
        pending = [node]
        while pending:
            operand = pending.pop()
            inner = _unwrapped(operand)
            if _JOINS.get(_operator(inner)) == written_sign:
                pending += [inner.named_children[-1], inner.named_children[0]]
                continue
            part = self._part(operand, negated)
            parts += part.parts if isinstance(part, _Join) and part.sign == sign else [part]
        merged = self._merged(parts, negated=sign == b"&&")
        return merged[0] if len(merged) == 1 else _Join(sign, merged)

    def _merged(self, parts: list[_Part], negated: bool) -> list[_Part]:
        """A test joins an earlier one of its operand, if nothing between them would notice being skipped."""
        kept: list[_Part] = []
        first_tests: dict[tuple[bytes, ...], TypeTest] = {}
        for part in parts:
            if isinstance(part, TypeTest) and part.negated == negated and is_pure(self._version, part.operand):
                first = first_tests.setdefault(tuple(part.operand), part)
                if first is not part:
                    first.literals += part.literals
                    first.predicates += part.predicates
                    continue
            if not self._may_be_skipped(part):
                first_tests = {key: test for key, test in first_tests.items() if test is part}
            kept.append(part)
        return kept

    def _may_be_skipped(self, part: _Part) -> bool:
        if isinstance(part, _Join):
            return all(self._may_be_skipped(inner) for inner in part.parts)
        written = part.operand if isinstance(part, TypeTest) else texts(part.tokens)
        return b"[" not in written and is_pure(self._version, written, self._names)  # a map's first [] inserts

    def _test(self, node: Node, negated: bool) -> TypeTest | None:
        if _operator(node) in ("==", "!=", "not_eq"):
            left, right = node.named_children[0], node.named_children[-1]
            for operand, other in ((left, right), (right, left)):
                if (literal := self._literal(other)) is not None:
                    unequal = _operator(node) != "=="
                    return TypeTest(node.start_byte, self._operand(operand), negated != unequal, literals=[literal])
        called, arguments = self._call(node)
        if called.rpartition(b":")[2] in self.predicates and len(arguments) == 1:
            return TypeTest(node.start_byte, self._operand(arguments[0]), negated, predicates=[called])
        return None

    def _operand(self, node: Node) -> list[bytes]:
        return texts(code_tokens(self._source.text, span_of(_unwrapped(node))))

    def _call(self, node: Node) -> tuple[bytes, list[Node]]:
        if node.type != "call_expression":
            return b"", []
        return squeeze(self._source.syntax.text(node.named_children[0])), node.named_children[-1].named_children

    def _literal(self, node: Node) -> str | None:
        called, arguments = self._call(_unwrapped(node))
        if not (b"::" + called).endswith(b"::" + self._lookup) or len(arguments) != 1:
            return None
        written = self._source.text.data[arguments[0].start_byte : arguments[0].end_byte]
        if arguments[0].type != "string_literal" or not written.startswith(b'"'):
            return None
        return written[1:-1].decode(errors="replace")


def _write(part: _Part, condition: Condition) -> None:
    if isinstance(part, TypeTest):
        condition.tests.append(part)
        condition.tokens.append(Token(b"a test of " + b"".join(part.operand), part.offset))
        condition.tokens.extend(Token(text, part.offset) for text in part.operand)
    elif isinstance(part, _Other):
        condition.tokens.extend(part.tokens)
    else:
        condition.tokens.append(Token(part.sign + b"(", condition.span.start))
        for inner in part.parts:
            _write(inner, condition)
            condition.tokens.append(Token(part.sign, condition.span.start))
        condition.tokens.append(Token(b")", condition.span.start))
