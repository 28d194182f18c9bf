"""All that can be reached in a graph: of includes, of macros, or of namespaces."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Node = TypeVar("Node")


def closure(starts: Iterable[Node], step: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """The starts, and whatever `step` leads to from them, directly or not."""
    found: set[Node] = set()
    fresh = set(starts)
    while fresh:
        found |= fresh
        fresh = set().union(*map(step, fresh)) - found
    return found
