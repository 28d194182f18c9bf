"""What is to be done to the tables, before it is spelled and placed."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from kregmod.cpp.preprocessor import Guards
from kregmod.kernels.definition import Definition
from kregmod.kernels.index import Registration
from kregmod.kernels.model import Entry, Kernel
from kregmod.kernels.signature import Signature
from kregmod.sync.place import Place
from kregmod.sync.spots import Mates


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


FileMates = Callable[[Definition], Mates]
