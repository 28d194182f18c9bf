"""The planned change to one file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from kregmod.engine.edits import Edit, splice
from kregmod.workspace.tree import HEADERS


class Stage(IntEnum):
    """The order of writing. A tree builds after any number of writes, since each file needs only earlier ones."""

    NEW_HEADER = 0
    SCRIPT = 1
    HEADER = 2
    SOURCE = 3
    NEW_SOURCE = 4
    # On the way back, what a file offers goes only after its users have let go of it.
    OLD_SOURCE = 5
    CLEARED_USER = 6
    CLEARED_HEADER = 7
    OLD_HEADER = 8


@dataclass(frozen=True)
class Change:
    path: str  # relative to the root of the tree, with /
    before: bytes | None  # None for a new file
    edits: Sequence[Edit]
    counts: Mapping[str, int]
    stage: Stage
    deletes: bool = False  # then `after` is empty

    @cached_property
    def after(self) -> bytes:
        return splice(self.before or b"", self.edits)

    @property
    def result(self) -> bytes | None:
        """None for a file that is deleted."""
        return None if self.deletes else self.after

    def __reduce__(self) -> tuple[type[Change], tuple[object, ...]]:
        """Leaves the cached text out of what a worker sends."""
        return Change, (self.path, self.before, self.edits, self.counts, self.stage, self.deletes)


def deletion(path: str, data: bytes) -> Change:
    stage = Stage.OLD_HEADER if path.endswith(HEADERS) else Stage.OLD_SOURCE
    return Change(path, data, [Edit(0, len(data), b"")], {}, stage, deletes=True)
