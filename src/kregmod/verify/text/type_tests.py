"""The one form of a condition that tests a tensor's type, whether by comparisons or through a policy."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from kregmod.cpp.spans import Span
from kregmod.cpp.text import WORD
from kregmod.cpp.tokens import Token, texts
from kregmod.verify.text.items import MACRO_NAME

_HARMLESS_SIGNS = frozenset(b". :: ( ) ! == != < > <= >= && ||".split())


class Checkpoint(NamedTuple):
    """How much of a test is done before another condition is evaluated, which may depend on that."""

    offset: int  # of the other condition
    literals: int
    predicates: int


@dataclass
class TypeTest:
    """Whether the operand is one of the literal types, or one that a predicate accepts."""

    offset: int
    operand: list[bytes]
    negated: bool
    literals: list[str] = field(default_factory=list)
    predicates: list[bytes] = field(default_factory=list)  # with their qualifiers
    is_pure: bool = True  # whether the operand may be evaluated more often, or less
    may_be_skipped: bool = True
    stages: list[Checkpoint] = field(default_factory=list)  # one for each later condition that may fail

    @property
    def question(self) -> object:
        """Equal for two tests that are written alike."""
        unfinished = {}
        for index in self.unfinished_stages():
            stage = self.stages[index]
            unfinished[index] = stage.literals, stage.predicates
        return self.negated, self.literals, self.predicates, unfinished

    def unfinished_stages(self) -> list[int]:
        """The indices of those that have a part of the test behind them."""
        found = []
        for index, stage in enumerate(self.stages):
            if stage.literals < len(self.literals) or stage.predicates < len(self.predicates):
                found.append(index)
        return found

    def stage_at(self, offset: int) -> Checkpoint:
        return Checkpoint(offset, len(self.literals), len(self.predicates))

    def part_before(self, index: int) -> TypeTest:
        """A test for the types that never get as far as a stage."""
        stage = self.stages[index] if index < len(self.stages) else self.stage_at(self.offset)
        literals = self.literals[: stage.literals]
        predicates = self.predicates[: stage.predicates]
        return TypeTest(stage.offset, self.operand, False, literals, predicates)


class Condition(NamedTuple):
    """A whole expression of `!`, `&&` and `||` that holds tests. In `tokens`, each test is one token."""

    span: Span
    tokens: list[Token]
    tests: list[TypeTest]


class Join(NamedTuple):
    offset: int
    sign: bytes
    parts: list[Part]


class Other(NamedTuple):
    offset: int
    tokens: list[Token]
    may_be_skipped: bool  # whether nothing would notice


Part = TypeTest | Join | Other


def condition_of_parts(span: Span, written: Part) -> Condition:
    condition = Condition(span, [], [])
    _write(_gathered(written), condition)
    return condition


def _gathered(whole: Part) -> Part:
    """A test joins an earlier one of its operand, if nothing between them would notice being skipped."""
    if not isinstance(whole, Join):
        return whole
    kept: list[Part] = []
    open_tests: dict[tuple[bytes, ...], TypeTest] = {}
    for part in map(_gathered, whole.parts):
        test = part if isinstance(part, TypeTest) and part.negated == (whole.sign == b"&&") and part.is_pure else None
        if test and tuple(test.operand) in open_tests:
            first = open_tests[tuple(test.operand)]
            first.literals += test.literals
            first.predicates += test.predicates
            continue
        _pass(part, open_tests)
        if test:
            open_tests[tuple(test.operand)] = test
        kept.append(part)
    return kept[0] if len(kept) == 1 else whole._replace(parts=kept)


def _pass(part: Part, open_tests: dict[tuple[bytes, ...], TypeTest]) -> None:
    """Ends the tests that cannot go on behind a part, and notes in the others how far they are."""
    leaves = _leaves(part)
    if not all(leaf.may_be_skipped for leaf in leaves):
        open_tests.clear()
    elif any(_may_fail(leaf.operand if isinstance(leaf, TypeTest) else texts(leaf.tokens)) for leaf in leaves):
        for test in open_tests.values():
            test.stages.append(test.stage_at(part.offset))


def _may_fail(written: list[bytes]) -> bool:
    """Whether a pure expression may be safe only in some states: it does more than compare variables."""
    for text, following in pairwise([*written, b""]):
        if WORD.fullmatch(text):
            if following == b"(" or MACRO_NAME.fullmatch(text):
                return True
        elif not _is_literal(text) and text not in _HARMLESS_SIGNS:
            return True
    return False


def _is_literal(text: bytes) -> bool:
    return text[:1] in b"\"'0123456789"


def _leaves(part: Part) -> list[TypeTest | Other]:
    return [leaf for inner in part.parts for leaf in _leaves(inner)] if isinstance(part, Join) else [part]


def _write(part: Part, condition: Condition) -> None:
    if isinstance(part, TypeTest):
        condition.tests.append(part)
        for text in (b"a test of " + b"".join(part.operand), *part.operand):
            condition.tokens.append(Token(text, part.offset))
    elif isinstance(part, Other):
        condition.tokens.extend(part.tokens)
    else:
        condition.tokens.append(Token(part.sign + b"(", part.offset))
        for inner in part.parts:
            _write(inner, condition)
            condition.tokens.append(Token(part.sign, part.offset))
        condition.tokens.append(Token(b")", part.offset))
