"""A script that reads provider files: which it reads, and whether it can follow the migration."""

from __future__ import annotations

from typing import ClassVar, NamedTuple, Protocol

from kregmod.kernels.source import Source
from kregmod.messages import Finding, Tally
from kregmod.workspace.patterns import matches
from kregmod.workspace.settings import Config


class ScriptReport(NamedTuple):
    patches: int  # places that can be taught the new spelling
    patched: int  # places that accept it already
    findings: tuple[Finding, ...]  # a refusal means that the script would misread migrated files
    by_line: bool = False  # whether it may take entries apart line by line, so that none may be rewrapped
    names: tuple[str, ...] = ()  # patterns for the files and folders that it names
    starts_at: tuple[bytes, ...] = ()  # it reads a file from the first mention of one of these
    needs_unwrapped: bool = False  # whether it is understood only for entries that are on one line each


class ScriptPatcher(Protocol):
    """The codemod that has found a script."""

    tallies: ClassVar[tuple[Tally, ...]]

    def inspect(self, path: str, data: bytes, config: Config) -> ScriptReport: ...
    def patch(self, data: bytes, config: Config) -> bytes: ...


class Script(NamedTuple):
    path: str
    data: bytes
    codemod: ScriptPatcher
    report: ScriptReport
    inputs: tuple[str, ...] | None  # None if it may read any file
    patchable: bool  # whether this run may write it
    on_disk: bool = True

    def reads(self, path: str) -> bool:
        """Whether it may read the file."""
        return self.inputs is None or matches(path, self.inputs)

    @property
    def minds_spelling(self) -> bool:
        return bool(self.report.patches or self.report.patched or self.report.findings)

    def taken_as_patched(self) -> Script:
        if not self.minds_spelling:
            return self
        return self._replace(report=self.report._replace(patches=0, patched=1, findings=()))

    def doubt(self, source: Source) -> str | None:
        """Why it is not understood. Then any change to a file that it reads may upset it."""
        for finding in self.report.findings:
            if finding.severity != "note":
                place = "line " if finding.path == self.path else f"{finding.path}:"
                return f"cannot be patched ({place}{finding.line}: {finding.cause})"
        if self.report.patches and not self.on_disk:
            return "cannot be patched: git tracks it, but it is not on disk (is this a sparse checkout?)"
        if self.report.needs_unwrapped and _has_a_wrapped_entry(source):
            return "would take other text from an entry that is wrapped over several lines"
        return None

    @property
    def obstacle(self) -> str | None:
        """Why it would not see inlined entries after this run, although it is understood."""
        return "is left out of this run" if self.report.patches and not self.patchable else None


def _has_a_wrapped_entry(source: Source) -> bool:
    for table in source.tables:
        for entry in table.entries:
            if entry.wrapper or entry.end > source.text.line_end(entry.start):
                return True
    return False
