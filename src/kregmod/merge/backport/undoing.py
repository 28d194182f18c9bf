"""Runs the codemods' inverses on the migrated versions of a backport."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from kregmod.engine.codemod import Codemod, migration_codemods
from kregmod.engine.draft import Draft, Project
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.undo import Inverse, inverses, undo_file
from kregmod.kernels.source import Source
from kregmod.merge.migrating import CannotCarry
from kregmod.merge.styles import Style, codemods_anywhere, identities, style_of
from kregmod.workspace.tree import HEADERS


class Undone(NamedTuple):
    texts: dict[str, bytes]
    deleted: list[str]  # generated files that went with what they tested


def _is_about_tables(codemod: Codemod) -> bool:
    return type(codemod).shown_by is not Codemod.shown_by


def _codemods(*, about_tables: bool) -> list[Codemod]:
    codemods = []
    for codemod in migration_codemods():
        if _is_about_tables(codemod) == about_tables:
            codemods.append(codemod)
    return codemods


def other_inverses() -> list[Inverse]:
    """Those of the codemods for other code than tables, such as type-policy."""
    return inverses(_codemods(about_tables=False))


def undo_tables(project: Project, path: str, source: Source, old: Source) -> bytes:
    """Each table loses what its counterpart in `old` lacks, and a new one what all of the old ones lack."""
    codemods = _codemods(about_tables=True)
    style = style_of(old, codemods)
    steps = []
    for step in inverses(codemods):
        steps.append(Inverse(step.codemod, partial(_undo_what_is_lacking, step.codemod, old, style)))
    return _text_after(undo_file(project, steps, path, source.text.data), source.text.data)


def _undo_what_is_lacking(codemod: Codemod, old: Source, style: Style, draft: Draft) -> None:
    is_anywhere = codemod.name in codemods_anywhere(style)
    counterparts = identities(old)
    offered = []
    for key, table in identities(draft.source).items():
        is_kept = codemod.name in style[key].codemods if key in style else is_anywhere
        if not is_kept:
            offered.append(table)
        if key in counterparts:
            draft.outcomes[table].preferred_name = counterparts[key].name
    draft.offered = offered
    codemod.undo(draft)


def undo_other_code(project: Project, path: str, data: bytes) -> bytes:
    """A header keeps its policies: their users are in files that this merge does not see."""
    undone = _text_after(undo_file(project, other_inverses(), path, data), data)
    if path.endswith(HEADERS):
        return undone
    return _text_after(undo_file(project, _clearing_steps(), path, undone), undone)


def undo_together(project: Project, texts: Mapping[str, bytes], absent: Collection[str]) -> Undone:
    """For some headers with policies, and all the files that use those, in one version.

    The `absent` ones are not on the old branch, so they need not be undone in full, and keep no policy there.
    """
    as_given = project.with_texts(texts)
    undone = {}
    for path, data in texts.items():
        undone[path] = _text_after(undo_file(as_given, other_inverses(), path, data), data, strict=path not in absent)
    without_users = project.with_texts({**undone, **dict.fromkeys(absent)})
    cleared = dict(undone)
    deleted: list[str] = []
    for path, data in undone.items():
        if path in absent:
            continue
        plan = undo_file(without_users, _clearing_steps(), path, data)
        cleared[path] = _text_after(plan, data, strict=True)
        for change in plan.changes:
            if change.deletes:
                deleted.append(change.path)
    return Undone(cleared, deleted)


def _clearing_steps() -> Sequence[Inverse]:
    return [Inverse(step.codemod, step.codemod.clear_up) for step in other_inverses()]


def _text_after(plan: FilePlan, data: bytes, *, strict: bool = False) -> bytes:
    """`strict` allows nothing to be left behind. Otherwise the check of the merge judges what is."""
    for finding in plan.findings:
        if finding.severity == "error" or (strict and finding.code != "no-inverse"):
            raise CannotCarry(f"{finding.path}: {finding.cause}")
    return plan.own_change.after if plan.own_change else data
