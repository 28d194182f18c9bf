"""What kregmod tells people: kinds of message, the findings that use them, and the one exception."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

Severity = Literal["note", "warning", "refusal", "error"]
Position = tuple[int, int]  # a line and a column, from 1


class Message(NamedTuple):
    """One kind of finding. `before` shows what causes it and `after` the remedy, for `kregmod explain`."""

    code: str
    severity: Severity
    summary: str
    remedy: str
    before: str
    after: str

    def at(self, path: str, position: Position, cause: str) -> Finding:
        """A finding of this kind, at a line and a column."""
        return Finding(path, *position, self.code, self.severity, cause, self.remedy)

    def in_file(self, path: str, cause: str) -> Finding:
        """One that is about a file as a whole."""
        return self.at(path, (1, 1), cause)


class Finding(NamedTuple):
    path: str  # relative to the root of the tree, with /
    line: int
    column: int
    code: str
    severity: Severity
    cause: str
    remedy: str


def exit_status(findings: Iterable[Finding]) -> int:
    severities = {finding.severity for finding in findings}
    if "error" in severities:
        return 2
    return 1 if "refusal" in severities else 0


def count(number: int, singular: str, plural: str = "") -> str:
    noun = singular if number == 1 else plural or singular + "s"
    return f"{number:,} {noun}"


class KregmodError(Exception):
    """A problem that stops a command. Its text is a complete message; commands exit with 2."""


class Tally(NamedTuple):
    """How the summary words one of a codemod's `counts`: "2 tables moved"."""

    key: str
    singular: str
    plural: str
    verb: str
