"""The scripts that read provider files: which files each reads, and whether it can follow the migration."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kregmod.engine.codemod import Codemod, ScriptCodemod, ScriptReport
from kregmod.engine.recipe import installed_codemods
from kregmod.engine.scripts.files import TreeScripts
from kregmod.messages.engine import UNREADABLE
from kregmod.workspace.patterns import matches
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree

_SEARCHES_FOLDERS = re.compile(rb"\b(?:[ir]?glob|walk|listdir|scandir|iterdir)\s*\(")


class Script(NamedTuple):
    path: str
    data: bytes
    codemod: ScriptCodemod
    report: ScriptReport
    inputs: tuple[str, ...] | None  # None if it may read any file
    patchable: bool  # whether this run may write it
    on_disk: bool = True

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

    @property
    def minds_spelling(self) -> bool:
        return bool(self.report.patches or self.report.patched or self.report.findings)

    def taken_as_patched(self) -> Script:
        if not self.minds_spelling:
            return self
        return self._replace(report=ScriptReport(0, 1, (), self.report.by_line))

    @property
    def doubt(self) -> str | None:
        """Why it is not understood. Then any change to the files that it reads may upset it."""
        for finding in self.report.findings:
            if finding.severity != "note":
                place = "line " if finding.path == self.path else f"{finding.path}:"
                return f"cannot be patched ({place}{finding.line}: {finding.cause})"
        if self.report.patches and not self.on_disk:
            return "cannot be patched: git tracks it, but it is not on disk (is this a sparse checkout?)"
        return None

    @property
    def obstacle(self) -> str | None:
        """Why it would not see inlined entries after this run, although it is understood."""
        return "is left out of this run" if self.report.patches and not self.patchable else None


def find_scripts(tree: Tree, selected: Sequence[Codemod]) -> list[Script]:
    """Those that depend on how entries are spelled."""
    return [script for script in find_readers(tree, selected) if script.minds_spelling]


def find_readers(tree: Tree, selected: Sequence[Codemod]) -> Iterator[Script]:
    """Searches the whole tree, whatever was selected: a script depends on its files wherever it lives."""
    files = TreeScripts(tree)
    names = {codemod.name for codemod in selected}  # a worker has copies of the codemods
    for codemod in installed_codemods():
        if not isinstance(codemod, ScriptCodemod):
            continue
        needles = list(codemod.needles(tree.config))
        inspector = codemod.among(files)
        for path, is_python in files.candidates(needles).items():
            data, report = _inspect(inspector, files, path, is_python)
            if not (report.patches or report.patched or report.findings or report.by_line):
                continue
            on_disk = path not in files.absent
            writable = codemod.name in names and on_disk and not tree.is_excluded(path) and tree.real(path) is not None
            yield Script(path, data, inspector, report, _inputs(tree, path, data), writable, on_disk)
    files.forget_texts()


def _inspect(codemod: ScriptCodemod, files: TreeScripts, path: str, is_python: bool) -> tuple[bytes, ScriptReport]:
    config = files.tree.config
    try:
        data = files.read(path)
    except OSError as error:
        return b"", ScriptReport(0, 0, (UNREADABLE.at(path, (1, 1), error.strerror or str(error)),))
    if is_python:
        return data, codemod.inspect(path, data, config)
    return data, codemod.inspect_foreign(path, data, config)


def _inputs(tree: Tree, path: str, data: bytes) -> tuple[str, ...] | None:
    for script, inputs in tree.config.script_inputs.items():
        if not matches(path, [script]) or _SEARCHES_FOLDERS.search(data):
            continue
        is_default = inputs == Config().script_inputs.get(script)
        if is_default and not any(tree.nearest(path, item) for item in inputs):
            return None  # a tree with none of the default files is not the one that the default describes
        return inputs
    return None
