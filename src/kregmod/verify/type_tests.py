"""The one form of a condition that tests a tensor's type, whether by comparisons or through a policy."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from kregmod.cpp.text import Span
from kregmod.verify.purity import is_pure, may_fail
from kregmod.verify.tokens import Token, texts
from kregmod.verify.versions import Version


class Stage(NamedTuple):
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
    stages: list[Stage] = field(default_factory=list)  # one for each later condition that may fail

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

    def stage_at(self, offset: int) -> Stage:
        return Stage(offset, len(self.literals), len(self.predicates))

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


Part = TypeTest | Join | Other


class Gatherer:
    """Makes one test of those that a join has for one operand."""

    def __init__(self, version: Version, pure_names: Collection[bytes]) -> None:
        self._version = version
        self._pure_names = pure_names

    def condition(self, span: Span, written: Part) -> Condition:
        condition = Condition(span, [], [])
        _write(self._gathered(written), condition)
        return condition

    def _gathered(self, whole: Part) -> Part:
        """A test joins an earlier one of its operand, if nothing between them would notice being skipped."""
        if not isinstance(whole, Join):
            return whole
        kept: list[Part] = []
        open_tests: dict[tuple[bytes, ...], TypeTest] = {}
        for part in map(self._gathered, whole.parts):
            test = self._joinable(part, whole.sign)
            if test and tuple(test.operand) in open_tests:
                first = open_tests[tuple(test.operand)]
                first.literals += test.literals
                first.predicates += test.predicates
                continue
            self._pass(part, open_tests)
            if test:
                open_tests[tuple(test.operand)] = test
            kept.append(part)
        return kept[0] if len(kept) == 1 else whole._replace(parts=kept)

    def _joinable(self, part: Part, sign: bytes) -> TypeTest | None:
        if isinstance(part, TypeTest) and part.negated == (sign == b"&&") and is_pure(self._version, part.operand):
            return part
        return None

    def _pass(self, part: Part, open_tests: dict[tuple[bytes, ...], TypeTest]) -> None:
        """Ends the tests that cannot go on behind a part, and notes in the others how far they are."""
        expressions = _evaluated(part)
        if not all(map(self._may_be_skipped, expressions)):
            open_tests.clear()
        elif any(map(may_fail, expressions)):
            for test in open_tests.values():
                test.stages.append(test.stage_at(part.offset))

    def _may_be_skipped(self, written: list[bytes]) -> bool:
        return b"[" not in written and is_pure(self._version, written, self._pure_names)  # a map's first [] inserts


def _evaluated(part: Part) -> list[list[bytes]]:
    """The operands and other conditions in a part."""
    if isinstance(part, TypeTest):
        return [part.operand]
    if isinstance(part, Other):
        return [texts(part.tokens)]
    found = []
    for inner in part.parts:
        found += _evaluated(inner)
    return found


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
