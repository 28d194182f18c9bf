"""Evaluates `#if` conditions, and finds macro values that make them true."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import islice, product

from kregmod.cpp.preprocessor import Guards

Values = Mapping[str, int | None]  # None: the macro is not defined
_Evaluate = Callable[[Values], int]

_CALL = re.compile(r"\b(?!defined\b|not\b|and\b|or\b)(\w+)\s*\(((?:[^()]|\([^()]*\))*)\)")
_TOKEN = re.compile(r"defined\(\w+\)|\d[\w']*|\w+|&&|\|\||[<>=!]=|<<|>>|\S")
_WORDS = {"and": "&&", "or": "||", "not": "!", "true": "1", "false": "0"}
IDENTIFIER = re.compile(rf"\b(?!(?:defined|{'|'.join(_WORDS)})\b)[A-Za-z_]\w*")
_BINARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "||": (1, lambda a, b: bool(a or b)),
    "&&": (2, lambda a, b: bool(a and b)),
    "|": (3, operator.or_),
    "^": (4, operator.xor),
    "&": (5, operator.and_),
    **{sign: (6, test) for sign, test in (("==", operator.eq), ("!=", operator.ne))},
    **{sign: (7, test) for sign, test in (("<", operator.lt), ("<=", operator.le))},
    **{sign: (7, test) for sign, test in ((">", operator.gt), (">=", operator.ge))},
    "<<": (8, lambda a, b: a << (b & 63)),
    ">>": (8, lambda a, b: a >> (b & 63)),
    "+": (9, operator.add),
    "-": (9, operator.sub),
    "*": (10, operator.mul),
    "/": (10, lambda a, b: int(a / b) if b else 0),
    "%": (10, lambda a, b: a - b * int(a / b) if b else 0),
}
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": lambda a: -a - 1,
}
_MAX_TRIES = 50_000


class Undecided(Exception):
    """A condition is not understood, or has too many macros to search."""


def without_calls(condition: str) -> str:
    """`__has_include(<a.h>)` and the like become macros of their own, which a configuration can set."""
    return _CALL.sub(lambda call: re.sub(r"\W", lambda sign: f"_{ord(sign[0]):x}", "".join(call[0].split())), condition)


def all_of(guards: Guards) -> str:
    return " && ".join(f"({guard})" for guard in guards) or "1"


def any_of(stacks: Iterable[Guards]) -> str:
    return " || ".join(f"({all_of(guards)})" for guards in sorted(set(stacks))) or "0"


def satisfy(condition: str, given: Values | None = None) -> dict[str, int | None] | None:
    """`given`, extended so that the condition holds; None if it cannot."""
    evaluate, choices = _compile(without_calls(condition))
    values = dict(given or {})
    free = {name: options for name, options in choices.items() if name not in values}
    combinations = product(*free.values())
    for combination in islice(combinations, _MAX_TRIES):
        values.update(zip(free, combination, strict=True))
        if evaluate(values):
            return values
    if next(combinations, None) is not None:
        raise Undecided(f"`{condition[:80]}` depends on too many macros")
    return None


@cache
def may_hold(condition: str) -> bool:
    """True also where it cannot be decided."""
    try:
        return satisfy(condition) is not None
    except Undecided:
        return True


def _number(token: str) -> int:
    digits = token.replace("'", "").rstrip("uUlL")
    return int(digits, 8) if re.fullmatch(r"0\d+", digits) else int(digits, 0)


@cache
def _compile(condition: str) -> tuple[_Evaluate, dict[str, list[int | None]]]:
    """The condition as a function, and the values worth trying for each macro."""
    tokens = [_WORDS.get(token, token) for token in _TOKEN.findall(condition)]
    try:
        pending = tokens[::-1]
        evaluate = _expression(pending, 0)
        if pending:
            raise ValueError
        numbers = {_number(token) + step for token in tokens if token[0].isdigit() for step in (-1, 0, 1)}
    except (ValueError, IndexError, RecursionError):
        raise Undecided(f"the condition `{condition[:80]}` is not understood") from None
    choices: dict[str, list[int | None]] = {name: [None, 1] for name in IDENTIFIER.findall(condition)}
    for name in choices.keys() & tokens:  # its value matters, not only whether it is defined
        choices[name] += sorted((numbers | {0, 2}) - {1})
    return evaluate, choices


def _expression(tokens: list[str], floor: int) -> _Evaluate:
    left = _operand(tokens)
    while tokens and tokens[-1] in _BINARY and _BINARY[tokens[-1]][0] > floor:
        strength, function = _BINARY[tokens.pop()]
        left = _joined(function, left, _expression(tokens, strength))
    return left


def _joined(function: Callable[[int, int], int], left: _Evaluate, right: _Evaluate) -> _Evaluate:
    return lambda values: function(left(values), right(values))


def _operand(tokens: list[str]) -> _Evaluate:
    token = tokens.pop()
    if token == "(":
        inner = _expression(tokens, 0)
        if tokens.pop() != ")":
            raise ValueError
        return inner
    if token in _UNARY:
        operand = _operand(tokens)
        return lambda values: _UNARY[token](operand(values))
    if token.startswith("defined("):
        return lambda values: values.get(token[8:-1]) is not None
    if IDENTIFIER.fullmatch(token):
        return lambda values: values.get(token) or 0
    number = _number(token)
    return lambda _: number
