"""Whether `#if` conditions can hold, and what follows from them. Where that cannot be decided, nothing follows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product

from kregmod.cpp.expressions import UNKNOWN, Expression, Values, read_condition, tests_in

_MAX_TRIES = 50_000
Guards = tuple[str, ...]  # one C expression for each enclosing branch, outermost first


def covers(outer: Guards, inner: Guards) -> bool:
    """Whether `outer` plainly holds wherever `inner` does."""
    return not outer or set(outer).issubset(inner)


def shared_guards(stacks: Sequence[Guards]) -> Guards:
    first = stacks[0]
    shared = set(first).intersection(*stacks)
    return tuple(guard for guard in first if guard in shared)


def joined(first: Guards, second: Guards) -> Guards:
    return tuple(dict.fromkeys(first + second))


class Undecided(Exception):
    """A condition has too many macros to search."""


def all_of(guards: Guards) -> str:
    if not guards:
        return "1"
    return "(" + ") && (".join(guards) + ")"


def any_of(stacks: Iterable[Guards]) -> str:
    terms = []
    for guards in sorted(set(stacks)):
        terms.append(f"({all_of(guards)})")
    return " || ".join(terms) or "0"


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
    operands = [_operand(rest) for rest in rests]
    return (*shared, " || ".join(operands))


def spelled(guards: Guards) -> str:
    """As one condition."""
    if len(guards) == 1:
        return guards[0]
    operands = [_operand((guard,)) for guard in guards]
    return " && ".join(operands)


def _operand(guards: Guards) -> str:
    condition = spelled(guards)
    is_compound = "&&" in condition or "||" in condition or "?" in condition
    return f"({condition})" if is_compound else condition


def can_hold(guards: Guards) -> bool:
    return not guards or may_hold(all_of(guards))
