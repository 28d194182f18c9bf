"""Turns the tokens of an `#if` condition into a function of the macros' values."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from kregmod.cpp.tokens import split_tokens

Values = Mapping[str, int | None]  # None: the macro is not defined
Evaluate = Callable[[Values], int]

_WORDS = {"and": "&&", "or": "||", "not": "!", "true": "1", "false": "0"}
# `USE_CUDA`, but no word that the preprocessor itself knows.
IDENTIFIER = re.compile(
    r"""
    \b (?! (?: defined | and | or | not | true | false ) \b )
    [A-Za-z_]\w*
    """,
    re.VERBOSE,
)


class _Operator(NamedTuple):
    strength: int  # of its binding
    apply: Callable[[int, int], int]


def _quotient(left: int, right: int) -> int:
    """Rounds towards zero, as C does."""
    if right == 0:
        return 0
    magnitude = abs(left) // abs(right)
    has_one_sign = (left < 0) == (right < 0)
    return magnitude if has_one_sign else -magnitude


def _remainder(left: int, right: int) -> int:
    return left - right * _quotient(left, right) if right else 0


_BINARY = {
    "||": _Operator(1, lambda left, right: bool(left or right)),
    "&&": _Operator(2, lambda left, right: bool(left and right)),
    "|": _Operator(3, operator.or_),
    "^": _Operator(4, operator.xor),
    "&": _Operator(5, operator.and_),
    "==": _Operator(6, operator.eq),
    "!=": _Operator(6, operator.ne),
    "<": _Operator(7, operator.lt),
    "<=": _Operator(7, operator.le),
    ">": _Operator(7, operator.gt),
    ">=": _Operator(7, operator.ge),
    "<<": _Operator(8, lambda left, right: left << (right & 63)),
    ">>": _Operator(8, lambda left, right: left >> (right & 63)),
    "+": _Operator(9, operator.add),
    "-": _Operator(9, operator.sub),
    "*": _Operator(10, operator.mul),
    "/": _Operator(10, _quotient),
    "%": _Operator(10, _remainder),
}
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": lambda value: -value - 1,
}


def tokens_of(condition: str) -> list[str]:
    tokens: list[str] = []
    for token in map(bytes.decode, split_tokens(condition.encode("ascii", "replace"))):
        tokens.append(_WORDS.get(token, token))
        if tokens[-4:-2] == ["defined", "("] and token == ")":
            tokens[-4:] = ["".join(tokens[-4:])]
    return tokens


def number_of(token: str) -> int:
    digits = token.replace("'", "").rstrip("uUlL")
    if re.fullmatch(r"0\d+", digits):
        return int(digits, 8)
    return int(digits, 0)


def parse(tokens: list[str]) -> Evaluate:
    """Raises `ValueError` or `IndexError` unless the tokens are one expression."""
    pending = list(reversed(tokens))
    evaluate = _expression(pending, 0)
    if pending:
        raise ValueError
    return evaluate


def _expression(pending: list[str], floor: int) -> Evaluate:
    """Takes operands from the end of `pending`, as long as operators stronger than `floor` join them."""
    left = _operand(pending)
    while pending:
        binary = _BINARY.get(pending[-1])
        if binary is None or binary.strength <= floor:
            break
        pending.pop()
        right = _expression(pending, binary.strength)
        left = _joined(binary, left, right)
    return left


def _joined(binary: _Operator, left: Evaluate, right: Evaluate) -> Evaluate:
    return lambda values: binary.apply(left(values), right(values))


def _operand(pending: list[str]) -> Evaluate:
    token = pending.pop()
    if token == "(":
        inner = _expression(pending, 0)
        if pending.pop() != ")":
            raise ValueError
        return inner
    if token in _UNARY:
        operand = _operand(pending)
        return lambda values: _UNARY[token](operand(values))
    if token.startswith("defined("):
        name = token.removeprefix("defined(").removesuffix(")")
        return lambda values: values.get(name) is not None
    if IDENTIFIER.fullmatch(token):
        return lambda values: values.get(token) or 0
    number = number_of(token)
    return lambda _: number
