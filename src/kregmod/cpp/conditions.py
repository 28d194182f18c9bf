"""Evaluates `#if` conditions, and finds macro values that make them true."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from itertools import product
from typing import NamedTuple

from kregmod.cpp.expressions import IDENTIFIER as IDENTIFIER
from kregmod.cpp.expressions import Evaluate, number_of, parse, tokens_of
from kregmod.cpp.expressions import Values as Values
from kregmod.cpp.preprocessor import Guards

# `__has_include(<a.h>)`
_CALL = re.compile(
    r"""
    \b (?! (?: defined | not | and | or ) \b )
    \w+ \s*
    \( (?: [^()] | \([^()]*\) )* \)     # arguments, with one level of brackets inside
    """,
    re.VERBOSE,
)
_MAX_TRIES = 50_000


class Undecided(Exception):
    """A condition is not understood, or has too many macros to search."""


class _Compiled(NamedTuple):
    evaluate: Evaluate
    choices: dict[str, list[int | None]]  # the values worth trying for each macro


def without_calls(condition: str) -> str:
    """`__has_include(<a.h>)` and the like become macros of their own, which a configuration can set."""
    return _CALL.sub(_as_identifier, condition)


def _as_identifier(call: re.Match[str]) -> str:
    squeezed = "".join(call[0].split())
    return re.sub(r"\W", lambda sign: f"_{ord(sign[0]):x}", squeezed)


def all_of(guards: Guards) -> str:
    if not guards:
        return "1"
    return "(" + ") && (".join(guards) + ")"


def any_of(stacks: Iterable[Guards]) -> str:
    terms = []
    for guards in sorted(set(stacks)):
        terms.append(f"({all_of(guards)})")
    return " || ".join(terms) or "0"


def satisfy(condition: str, given: Values | None = None) -> dict[str, int | None] | None:
    """`given`, extended so that the condition holds; None if it cannot."""
    compiled = _compile(without_calls(condition))
    values = dict(given or {})
    free = {name: options for name, options in compiled.choices.items() if name not in values}
    for tries, combination in enumerate(product(*free.values())):
        if tries == _MAX_TRIES:
            raise Undecided(f"`{condition[:80]}` depends on too many macros")
        values.update(zip(free, combination, strict=True))
        if compiled.evaluate(values):
            return values
    return None


@cache
def may_hold(condition: str) -> bool:
    """True also where it cannot be decided."""
    try:
        return satisfy(condition) is not None
    except Undecided:
        return True


@cache
def _compile(condition: str) -> _Compiled:
    tokens = tokens_of(condition)
    try:
        evaluate = parse(tokens)
        numbers = _telling_numbers(tokens)
    except (ValueError, IndexError, RecursionError):
        raise Undecided(f"the condition `{condition[:80]}` is not understood") from None
    choices: dict[str, list[int | None]] = {}
    for name in IDENTIFIER.findall(condition):
        choices[name] = [None, 1]
    for name in choices.keys() & tokens:  # its value matters, not only whether it is defined
        choices[name] += numbers
    return _Compiled(evaluate, choices)


def _telling_numbers(tokens: list[str]) -> list[int]:
    """The values other than 1 at which a comparison in the condition may change its result."""
    numbers = {0, 2}
    for token in tokens:
        if token[0].isdigit():
            number = number_of(token)
            numbers.update((number - 1, number, number + 1))
    numbers.discard(1)
    return sorted(numbers)
