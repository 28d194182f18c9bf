"""What verify finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

Status = Literal["unchanged", "proved", "unknown", "differs"]

_NAMES_SHOWN = 10
_badness = get_args(Status).index


class CannotTell(Exception):
    """The text says why a file can be neither proved nor shown to differ."""


@dataclass
class FileResult:
    path: str
    status: Status = "unchanged"
    tables: int = 0
    entries: int = 0
    lines_removed: int = 0  # net
    configurations: int = 0  # those in which both versions compiled and agreed
    methods: list[str] = field(default_factory=list)
    object_bytes: tuple[int, int] | None = None
    reasons: list[str] = field(default_factory=list)
    policies: int = 0  # the tests of a type that were compared

    def add(self, status: Status, reason: str, context: str = "") -> None:
        """It keeps the worst status, and each reason for that in the first context that has it."""
        if _badness(status) > _badness(self.status):
            self.status, self.reasons = status, []
        if status == self.status and not any(known.endswith(reason) for known in self.reasons):
            self.reasons.append(context + reason)


@dataclass
class ScriptResult:
    script: str  # or a command line
    status: Status
    reasons: Sequence[str] = ()
    registrations: tuple[int, int] = (0, 0)  # those that the registration reader sees, before and after


@dataclass
class Verdict:
    base: str
    compiler: str
    files: Sequence[FileResult]
    reader: ScriptResult | None
    not_checked: Sequence[str]  # changed sources without a table or a policy
    commands: Sequence[ScriptResult]
    compiled: Sequence[str]  # those of `not_checked` that still compile with the build's flags
    scripts_run: bool  # or they were only read
    unused_settings: Sequence[str]  # those that only the change has

    @property
    def status(self) -> Status:
        return max(
            [file.status for file in self.files] + [script.status for script in self.scripts],
            key=_badness,
            default="unchanged",
        )

    @property
    def scripts(self) -> Sequence[ScriptResult]:
        return [self.reader, *self.commands] if self.reader else self.commands


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
