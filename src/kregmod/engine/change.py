"""The planned change to one file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from kregmod.engine.edits import Edit, splice


class Stage(IntEnum):
    """The order of writing. A tree builds after any number of writes, since each file needs only earlier ones."""

    NEW_HEADER = 0
    SCRIPT = 1
    HEADER = 2
    SOURCE = 3
    NEW_SOURCE = 4


@dataclass(frozen=True)
class Change:
    path: str  # relative to the root of the tree, with /
    before: bytes | None  # None for a new file
    edits: Sequence[Edit]
    counts: Mapping[str, int]
    stage: Stage

    @cached_property
    def after(self) -> bytes:
        return splice(self.before or b"", self.edits)

    def __reduce__(self) -> tuple[type[Change], tuple[object, ...]]:
        """Leaves the cached text out of what a worker sends."""
        return Change, (self.path, self.before, self.edits, self.counts, self.stage)
