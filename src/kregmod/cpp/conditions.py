"""Whether `#if` conditions can hold, and what follows from them. Where that cannot be decided, nothing follows."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise, product
from typing import Literal, NamedTuple

from kregmod.cpp.text import MAX_NESTING
from kregmod.cpp.tokens import punctuation, split_tokens

# `USE_CUDA`, but no word that the preprocessor itself knows.
IDENTIFIER = re.compile(
    r"""
    \b (?! (?: defined | and | or | not | true | false ) \b )
    [A-Za-z_]\w*
    """,
    re.VERBOSE,
)
_WORDS = {"and": "&&", "or": "||", "not": "!", "not_eq": "!=", "true": "1", "false": "0"}
_NUMBER = re.compile(r"(0[xX][\da-fA-F]{1,15}|(0[0-7]{,20})|[1-9]\d{,17})[lL]*")  # but no unsigned one
COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
UNKNOWN = "kregmod_unknown_"
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
Values = Mapping[str, int | None]  # None: the macro is not defined
_MAX_TRIES = 50_000
Guards = tuple[str, ...]  # one C expression for each enclosing branch, outermost first


class MacroTest(NamedTuple):
    macro: str
    relation: str  # `defined`, or a comparison with the number
    number: int = 0

    def holds(self, values: Values) -> bool:
        value = values.get(self.macro)
        if self.relation == "defined":
            return value is not None
        return COMPARISONS[self.relation](value or 0, self.number)

    def __str__(self) -> str:
        return f"defined({self.macro})" if self.relation == "defined" else f"{self.macro} {self.relation} {self.number}"


class Junction(NamedTuple):
    """With no parts, `&&` is true and `||` is false."""

    sign: Literal["&&", "||", "!"]
    parts: tuple[Expression, ...]

    def holds(self, values: Values) -> bool:
        results = (part.holds(values) for part in self.parts)
        if self.sign == "!":
            return not any(results)
        return all(results) if self.sign == "&&" else any(results)

    def __str__(self) -> str:
        if self.sign == "!":
            return f"!({self.parts[0]})"
        return f" {self.sign} ".join(f"({part})" for part in self.parts) or str(int(self.sign == "&&"))


Expression = MacroTest | Junction


def tests_in(expression: Expression) -> Iterator[MacroTest]:
    if isinstance(expression, MacroTest):
        yield expression
    else:
        for part in expression.parts:
            yield from tests_in(part)


@cache
def read_condition(condition: str) -> Expression:
    """Reads it as tests that `!`, `&&` and `||` join.

    A test is understood if it asks whether a macro is defined, or compares one with a number. Any other is an unknown
    of its own, which can be true or false, and equals only itself. It stands as a macro named after its text.
    """
    tokens = [token.decode() for token in split_tokens(condition.encode("ascii", "backslashreplace"))]
    return _expression(tuple(_WORDS.get(token, token) for token in tokens), 0)


def _expression(tokens: tuple[str, ...], depth: int) -> Expression:
    outer = _outer_places(tokens)
    signs = [tokens[index] for index in outer]
    if depth > MAX_NESTING or "?" in signs or "," in signs:
        return _unknown(tokens)
    sign: Literal["||", "&&"]
    for sign in ("||", "&&"):
        if sign in signs:
            cuts = [-1, *(index for index in outer if tokens[index] == sign), len(tokens)]
            return Junction(
                sign, tuple(_expression(tokens[start + 1 : end], depth + 1) for start, end in pairwise(cuts))
            )
    if signs == ["(", ")"]:
        return _expression(tokens[1:-1], depth + 1)
    if signs[:1] == ["!"] and _is_one_operand(signs[1:]):
        return Junction("!", (_expression(tokens[1:], depth + 1),))
    return _test(tokens)


def _outer_places(tokens: tuple[str, ...]) -> list[int]:
    """The indices of the tokens that are in no brackets."""
    shape = "".join(token if token in ("(", ")") else "," for token in tokens).encode()
    return [index for index, _, depth in punctuation(shape, 0, len(shape)) if depth <= 0]


def _is_one_operand(signs: list[str]) -> bool:
    """`!A == 1` compares `!A`."""
    return all(sign in ("!", "(", ")") or sign.isalnum() or sign.isidentifier() for sign in signs)


def _test(tokens: tuple[str, ...]) -> Expression:
    match tokens:
        case ("defined", "(", macro, ")") | ("defined", macro) if IDENTIFIER.fullmatch(macro):
            return MacroTest(macro, "defined")
        case (macro,) if IDENTIFIER.fullmatch(macro):
            return MacroTest(macro, "!=")
        case (written,) if (number := _number(written)) is not None:
            return Junction("&&" if number else "||", ())
        case (left, relation, right) if relation in COMPARISONS:
            if IDENTIFIER.fullmatch(right):
                left, relation, right = right, _MIRRORED.get(relation, relation), left
            if IDENTIFIER.fullmatch(left) and (number := _number(right)) is not None:
                return MacroTest(left, relation, number)
    return _unknown(tokens)


def _number(token: str) -> int | None:
    digits = _NUMBER.fullmatch(token.replace("'", ""))
    return int(digits[1], 8 if digits[2] else 0) if digits else None


def _unknown(tokens: tuple[str, ...]) -> MacroTest:
    name = re.sub(r"[\W_]", lambda sign: f"_{ord(sign[0]):02x}", " ".join(tokens))
    return MacroTest(UNKNOWN + name, "!=")


def shown_test(macro: str) -> str:
    """The text of an unknown test."""
    return re.sub(r"_(..)", lambda code: chr(int(code[1], 16)), macro.removeprefix(UNKNOWN))


def covers(outer: Guards, inner: Guards) -> bool:
    """Whether `outer` plainly holds wherever `inner` does."""
    return not outer or set(outer).issubset(inner)


def shared_guards(stacks: Sequence[Guards]) -> Guards:
    return tuple(guard for guard in stacks[0] if all(guard in stack for stack in stacks))


def joined(first: Guards, second: Guards) -> Guards:
    return tuple(dict.fromkeys(first + second))


class Undecided(Exception):
    """A condition has too many macros to search."""


def all_of(guards: Guards) -> str:
    return " && ".join(f"({guard})" for guard in guards) or "1"


def any_of(stacks: Iterable[Guards]) -> str:
    return " || ".join(f"({all_of(guards)})" for guards in sorted(set(stacks))) or "0"


def differ(first: str, second: str) -> str:
    """The condition under which only one of two holds."""
    return f"(({first}) && !({second}) || !({first}) && ({second}))"


def macros_tested(condition: str) -> set[str]:
    return {test.macro for test in tests_in(read_condition(condition))}


def satisfy(condition: str, given: Values | None = None) -> dict[str, int | None] | None:
    """`given`, extended so that the condition holds; None if it cannot."""
    expression = read_condition(condition)
    values = dict(given or {})
    free = {macro: cases for macro, cases in _cases(expression).items() if macro not in values}
    for tries, combination in enumerate(product(*free.values())):
        if tries == _MAX_TRIES:
            raise Undecided(f"`{condition[:80]}` depends on too many macros")
        values.update(zip(free, combination, strict=True))
        if expression.holds(values):
            return values
    return None


def _cases(expression: Expression) -> dict[str, dict[int | None, None]]:
    """For each macro, a value from each of the ranges into which the tests of it divide the numbers."""
    cases: dict[str, dict[int | None, None]] = {}
    for macro, relation, number in tests_in(expression):
        own = cases.setdefault(macro, dict.fromkeys((None, 1)))
        if relation != "defined" and not macro.startswith(UNKNOWN):
            is_truth = number == 0 and relation in ("==", "!=")
            own.update(dict.fromkeys((0,) if is_truth else (0, number - 1, number, number + 1)))
    return cases


@cache
def may_hold(condition: str) -> bool:
    """True also where it cannot be decided."""
    try:
        return satisfy(condition) is not None
    except Undecided:
        return True


def implies(given: Guards, wanted: Guards) -> bool:
    """Whether `wanted` holds wherever `given` does."""
    return covers(wanted, given) or not may_hold(f"{all_of(given)} && !({all_of(wanted)})")


def equivalent(first: Guards, second: Guards) -> bool:
    return implies(first, second) and implies(second, first)


def beyond(wanted: Guards, given: Guards) -> Guards:
    """The guards of `wanted` that do not follow from `given`."""
    missing: Guards = ()
    for guard in wanted:
        if not implies(given + missing, (guard,)):
            missing += (guard,)
    return missing


def either(alternatives: Iterable[Guards]) -> Guards:
    """The guards that hold where any of these do. There must be at least one."""
    stacks = list(dict.fromkeys(alternatives))
    for stack in stacks:
        if all(implies(other, stack) for other in stacks):
            return stack
    shared = shared_guards(stacks)
    rests = [beyond(stack, shared) for stack in stacks]
    if implies(shared, (any_of(rests),)):
        return shared
    return (*shared, " || ".join(_operand(spelled(rest)) for rest in rests))


def spelled(guards: Guards) -> str:
    """As one condition."""
    return guards[0] if len(guards) == 1 else " && ".join(map(_operand, guards))


def _operand(condition: str) -> str:
    return f"({condition})" if re.search(r"&&|\|\||\?", condition) else condition


def can_hold(guards: Guards) -> bool:
    return not guards or may_hold(all_of(guards))
