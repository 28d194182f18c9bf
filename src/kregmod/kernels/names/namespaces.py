"""The namespaces that a file and its headers open, and the order in which a look-up searches them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.outline import Block, Namespace
from kregmod.cpp.text import squeeze

Homes = frozenset[Namespace]  # where a name may be found; more than one if the configuration decides
Levels = tuple[Homes, ...]  # the namespaces that a look-up searches, in its order


class Nomination(NamedTuple):
    """A `using namespace target;` that stands in the namespace `inside`."""

    inside: Namespace
    target: bytes


class Namespaces:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks

    @cached_property
    def known(self) -> set[Namespace]:
        known = set()
        for block in self._blocks:
            for length in range(1, len(block.path) + 1):
                known.add(block.path[:length])
        return known

    def named(self, written: tuple[bytes, ...], inside: Namespace) -> Namespace:
        """The namespace that a qualified name means. One that starts with `::` has an empty first part."""
        first = written[0]
        if not first:
            return written[1:]
        for length in range(len(inside), 0, -1):
            outer = inside[:length]
            if (*outer, first) in self.known:
                return outer + written
        return written

    def spelled(self, name: bytes, inside: Namespace) -> Namespace:
        parts = squeeze(name).split(b"::")
        return self.named(tuple(parts), inside)

    def levels(self, namespace: Namespace, nominations: Iterable[Nomination]) -> Levels:
        nominated = self._transparent()
        for inside, target in nominations:
            nominated[inside].add(self.spelled(target, inside))
        levels: list[set[Namespace]] = []  # outermost first
        for length in range(len(namespace) + 1):
            outer = namespace[:length]
            levels.append({outer})
            for reached in _reachable(outer, nominated):
                # Its names count as members of the nearest namespace around both it and the directive.
                levels[shared_length(outer, reached)].add(reached)
        return tuple(map(frozenset, reversed(levels)))

    def _transparent(self) -> defaultdict[Namespace, set[Namespace]]:
        """Anonymous and inline namespaces, by their parents."""
        found = defaultdict(set)
        for block in self._blocks:
            is_anonymous = block.path[-1:] == (b"",)
            if block.inline or is_anonymous:
                found[block.path[:-1]].add(block.path)
        return found


def _reachable(start: Namespace, nominated: defaultdict[Namespace, set[Namespace]]) -> set[Namespace]:
    seen = set()
    pending = list(nominated[start])
    while pending:
        target = pending.pop()
        if target not in seen:
            seen.add(target)
            pending.extend(nominated[target])
    return seen


def shared_length(first: Namespace, second: Namespace) -> int:
    """How many outer namespaces two paths have in common."""
    length = 0
    for one, other in zip(first, second, strict=False):
        if one != other:
            break
        length += 1
    return length
