"""Reads an `#if` condition as tests that `!`, `&&` and `||` join.

A test is understood if it asks whether a macro is defined, or compares one with a number. Any other is an unknown of
its own, which can be true or false, and equals only itself. It stands as a macro whose name is made from its text.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

from kregmod.cpp.limits import MAX_NESTING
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
_NUMBER = re.compile(r"(0[xX][\da-fA-F]+|0[0-7]*|[1-9]\d*)[lL]*")  # an unsigned one would convert the other side
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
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


class MacroTest(NamedTuple):
    macro: str
    relation: str  # `defined`, or a comparison with the number
    number: int = 0

    def holds(self, values: Values) -> bool:
        value = values.get(self.macro)
        if self.relation == "defined":
            return value is not None
        return _COMPARISONS[self.relation](value or 0, self.number)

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
        case (left, relation, right) if relation in _COMPARISONS:
            if IDENTIFIER.fullmatch(right):
                left, relation, right = right, _MIRRORED.get(relation, relation), left
            if IDENTIFIER.fullmatch(left) and (number := _number(right)) is not None:
                return MacroTest(left, relation, number)
    return _unknown(tokens)


def _number(token: str) -> int | None:
    digits = _NUMBER.fullmatch(token.replace("'", ""))
    if digits is None:
        return None
    number = int(digits[1], 8 if digits[1].isdigit() and digits[1].startswith("0") else 0)
    return number if number < 2**63 else None


def _unknown(tokens: tuple[str, ...]) -> MacroTest:
    name = re.sub(r"[\W_]", lambda sign: f"_{ord(sign[0]):02x}", " ".join(tokens))
    return MacroTest(UNKNOWN + name, "!=")


def shown_test(macro: str) -> str:
    """The text of an unknown test."""
    return re.sub(r"_(..)", lambda code: chr(int(code[1], 16)), macro.removeprefix(UNKNOWN))
