"""Puts items into groups: by a key, where they follow one another, or where two sequences agree."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from itertools import takewhile
from operator import eq
from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


def by_key(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    """The items of each key, in their order. Any other key has none."""
    groups = defaultdict(list)
    for key, item in pairs:
        groups[key].append(item)
    return groups


def runs_of(items: Iterable[Item], continues: Callable[[Item, Item], object]) -> list[list[Item]]:
    """A run goes on while `continues` holds for its last item and the next."""
    runs: list[list[Item]] = []
    for item in items:
        if not runs or not continues(runs[-1][-1], item):
            runs.append([])
        runs[-1].append(item)
    return runs


def shared_length(first: Iterable[object], second: Iterable[object]) -> int:
    """How many items two sequences have in common at their start."""
    return sum(takewhile(bool, map(eq, first, second)))


def without(items: dict[Key, Item], keys: Container[Key]) -> dict[Key, Item]:
    return {key: item for key, item in items.items() if key not in keys}
