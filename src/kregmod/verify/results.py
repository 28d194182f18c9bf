"""What verify finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["proved", "differs", "unknown", "unchanged"]
_WORST_FIRST: tuple[Status, ...] = ("differs", "unknown", "proved")


class CannotTell(Exception):
    """The text says why a file can be neither proved nor shown to differ."""


@dataclass
class CheckOutcome:
    """Of one way of checking one file."""

    configurations: int = 0  # those in which both versions compiled and agreed
    differences: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    sizes: tuple[int, int] | None = None


@dataclass
class FileResult:
    path: str
    status: Status
    tables: int = 0
    entries: int = 0
    lines_removed: int = 0  # net
    configurations: int = 0
    methods: list[str] = field(default_factory=list)
    object_bytes: tuple[int, int] | None = None
    reasons: list[str] = field(default_factory=list)
    policies: int = 0  # the tests of a type that were compared


@dataclass
class CommandResult:
    command: str
    status: Status
    reasons: list[str] = field(default_factory=list)


@dataclass
class ReaderResult:
    script: str
    status: Status
    registrations: tuple[int, int] = (0, 0)
    reasons: list[str] = field(default_factory=list)


@dataclass
class Verdict:
    base: str
    compiler: str
    files: Sequence[FileResult]
    reader: ReaderResult | None
    not_checked: Sequence[str]  # changed sources without a table or a policy
    commands: Sequence[CommandResult] = ()
    compiled: Sequence[str] = ()  # those of `not_checked` that still compile with the build's flags
    scripts_run: bool = False  # or they were only read
    unused_settings: Sequence[str] = ()  # those that only the change has

    @property
    def status(self) -> Status:
        found = {result.status for result in (*self.files, *self.scripts)}
        return next((status for status in _WORST_FIRST if status in found), "unchanged")

    @property
    def scripts(self) -> list[ReaderResult | CommandResult]:
        return [self.reader, *self.commands] if self.reader else [*self.commands]
