"""What the user asked `sync` for, and what is to be done to the tables before it is spelled and placed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.model import Entry, Kernel, Table
from kregmod.kernels.provider import Place, Registration
from kregmod.kernels.signature import Signature, selector, short_provider


@dataclass(frozen=True)
class Request:
    base: str | None = None  # None: HEAD, if there is one
    operators: tuple[str, ...] = ()  # patterns, as are the providers
    providers: tuple[str, ...] = ()
    everything: bool = False
    tables: tuple[str, ...] = ()  # the names of tables, or of their functions, that settle a doubt
    kernels: tuple[str, ...] = ()  # as `selector` writes them
    only: frozenset[Signature] | None = None  # if set, no other kernel counts
    held: frozenset[str] = frozenset()  # operators that stay as they are

    @property
    def covers_old_kernels(self) -> bool:
        """Whether kernels count that have not changed since the base."""
        return self.everything or bool(self.operators or self.providers or self.kernels)

    def selects(self, signature: Signature) -> bool:
        if signature.operator in self.held or (self.only is not None and signature not in self.only):
            return False
        if self.kernels and selector(signature) not in self.kernels:
            return False
        if self.operators and not is_named(signature.operator, self.operators):
            return False
        return not self.providers or self.names_provider(signature.provider)

    def names_provider(self, provider: str) -> bool:
        return is_named(provider, self.providers) or is_named(short_provider(provider), self.providers)

    def names_exactly(self, signature: Signature) -> bool:
        """By its operator's name or its own, and not by a pattern."""
        return selector(signature) in self.kernels or signature.operator.lower() in map(str.lower, self.operators)


def is_named(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


class Addition(NamedTuple):
    place: Place
    definition: Definition
    kernel: Kernel  # as the table's file is to name it
    guards: Guards  # besides the table's own
    commented: Entry | None = None  # the commented-out entry that comes to life


class Step(NamedTuple):
    """With both parts, one entry takes the place of another: for a new range, or under new guards."""

    removal: Registration | None
    addition: Addition | None

    @property
    def action(self) -> str:
        if self.removal is None:
            return "added"
        if self.addition is None:
            return "removed"
        if self.removal.kernel.key != self.addition.kernel.key:
            return "re-ranged"
        return "re-guarded" if self.addition.definition.namespace in self.removal.homes else "moved"

    @property
    def signature(self) -> Signature:
        if self.addition:
            return self.addition.kernel.signature
        assert self.removal
        return self.removal.signature

    @property
    def paths(self) -> set[str]:
        """The files that it edits."""
        paths = {self.removal.path} if self.removal else set()
        if self.addition:
            paths.add(self.addition.place.path)
        return paths

    @property
    def tables(self) -> set[Table]:
        return {part.table for part in (self.removal, self.addition and self.addition.place) if part}

    def part_in(self, path: str) -> Step:
        """Without a part that edits another file."""
        removal, addition = self
        if removal and removal.path != path:
            removal = None
        if addition and addition.place.path != path:
            addition = None
        return Step(removal, addition)


class Refused(Exception):
    """A step cannot be taken safely."""


def without_halves(steps: list[Step], refused: Iterable[Signature]) -> list[Step]:
    """Where a kernel is refused, the other types and ranges of its operator neither lose nor replace an entry.

    The old entry stays to mark the place, and the link error shows it.
    """
    operators = {(signature.provider, signature.operator) for signature in refused}
    losing = {(step.signature.provider, step.signature.operator) for step in steps if step.removal}
    blocked = operators & losing
    return [step for step in steps if (step.signature.provider, step.signature.operator) not in blocked]
