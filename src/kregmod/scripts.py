"""The Python scripts that read provider files: which files each reads, and whether it can follow the migration."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kregmod.codemod import Codemod, ScriptCodemod, ScriptReport, installed_codemods
from kregmod.config import Config, matches
from kregmod.messages import UNREADABLE, Finding
from kregmod.scan import files_with
from kregmod.tree import Tree

_SEARCHES_FOLDERS = re.compile(rb"\b(?:[ir]?glob|walk|listdir|scandir|iterdir)\s*\(")


class Script(NamedTuple):
    path: str
    data: bytes
    codemod: ScriptCodemod
    report: ScriptReport
    inputs: tuple[str, ...] | None  # None if it may read any file
    patchable: bool  # whether this run may write it

    def reads(self, path: str) -> bool:
        """Whether it may read the file."""
        return self.inputs is None or self.names(path)

    def names(self, path: str) -> bool:
        """Whether the configuration or its own text points at the file."""
        if matches(path, self.inputs or ()):
            return True
        # A fork may have added its own provider to the script and not to the configuration.
        folder, name = posixpath.basename(posixpath.dirname(path)), posixpath.basename(path)
        listed = any(f"/{folder}/" in f"/{item}" for item in self.inputs or ())
        words = [name] if listed or not folder else [name, f'"{folder}"', f"'{folder}'"]
        return any(os.fsencode(word) in self.data for word in words)

    def taken_as_patched(self) -> Script:
        return self._replace(report=ScriptReport(0, 1, ()))

    @property
    def doubt(self) -> str | None:
        """Why it is not understood. Then any change to the files that it reads may upset it."""
        for finding in self.report.findings:
            if finding.severity != "note":
                return f"cannot be patched (line {finding.line}: {finding.cause})"
        return None

    @property
    def obstacle(self) -> str | None:
        """Why it would not see inlined entries after this run, although it is understood."""
        return "is left out of this run" if self.report.patches and not self.patchable else None


def find_scripts(tree: Tree, selected: Sequence[Codemod]) -> Iterator[Script]:
    """Searches the whole tree, whatever was selected: a script depends on its files wherever it lives."""
    configured = {*tree.config.script_inputs, tree.config.registration_reader}  # even if git ignores them
    python = sorted({path for path in (*tree.files, *configured) if path.endswith(".py")})
    for codemod in installed_codemods():
        if not isinstance(codemod, ScriptCodemod):
            continue
        found = files_with(tree.root, python, list(codemod.needles(tree.config)))
        for path in sorted({tree.real(path) or path for path in found}):
            try:
                data = tree.read(path) or b""
                report = codemod.inspect(path, data, tree.config)
            except OSError as error:
                data, report = b"", ScriptReport(0, 0, (UNREADABLE.at(path, (1, 1), error.strerror or str(error)),))
            if report.shared_names:
                report = report._replace(findings=report.findings + tuple(_imported(tree, python, path, report)))
            if report.patches or report.patched or report.findings:
                writable = codemod in selected and not tree.is_excluded(path) and tree.real(path) is not None
                yield Script(path, data, codemod, report, _inputs(tree, path, data), writable)


def _inputs(tree: Tree, path: str, data: bytes) -> tuple[str, ...] | None:
    for script, inputs in tree.config.script_inputs.items():
        if matches(path, [script]) and not _SEARCHES_FOLDERS.search(data):
            # A tree with none of the default files is not the one that the default describes.
            foreign = inputs == Config().script_inputs.get(script) and not any(
                tree.nearest(path, item) for item in inputs
            )
            return None if foreign else inputs
    return None


def _imported(tree: Tree, python: list[str], path: str, report: ScriptReport) -> Iterator[Finding]:
    module = posixpath.basename(path).removesuffix(".py").encode(errors="replace")
    importers = files_with(tree.root, (other for other in python if other != path), [module])
    for name, finding in report.shared_names:
        for other in files_with(tree.root, importers, [name.encode()])[:1]:
            yield finding._replace(cause=f"{finding.cause} in {other}")
