"""Compares `#if` conditions by what they mean. Where that cannot be decided, the answer is no."""

from __future__ import annotations

from collections.abc import Iterable

from kregmod.cpp.conditions import all_of, any_of, may_hold
from kregmod.cpp.preprocessor import Guards, covers, shared_guards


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
