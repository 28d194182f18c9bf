"""Brings the versions of a Python script to one form."""

from __future__ import annotations

from kregmod.engine.codemod import ScriptCodemod
from kregmod.engine.recipe import migration_codemods
from kregmod.merge.migrating import CannotCarry
from kregmod.merge.text_merge import Versions
from kregmod.workspace.tree import Tree


def align_script(tree: Tree, path: str, versions: Versions) -> Versions:
    """Where a side has taught a script the new spelling, all versions learn it."""
    for codemod in migration_codemods():
        if not isinstance(codemod, ScriptCodemod):
            continue
        base, ours, theirs = [codemod.inspect(path, data, tree.config) for data in versions]
        if max(ours.patched, theirs.patched) > base.patched:
            texts = []
            for data in versions:
                texts.append(_patched(tree, path, data, codemod, had_findings=bool(base.findings)))
            versions = Versions(*texts)
    return versions


def _patched(tree: Tree, path: str, data: bytes, codemod: ScriptCodemod, *, had_findings: bool) -> bytes:
    if codemod.inspect(path, data, tree.config).patches:
        data = codemod.patch(data, tree.config)
    report = codemod.inspect(path, data, tree.config)
    if report.patches:
        raise CannotCarry("the patched script still needs patching")
    if not had_findings:
        for finding in reversed(report.findings):
            if finding.severity != "note":
                raise CannotCarry(f"the script may misread migrated files: {finding.cause}")
    return data
