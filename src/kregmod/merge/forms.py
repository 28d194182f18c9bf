"""Brings the three versions of a file to the form that its migrated side has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kregmod.codemod import Codemod, ScriptCodemod, installed_codemods
from kregmod.cpp.model import Table
from kregmod.cpp.source import Source
from kregmod.errors import KregmodError
from kregmod.includes import Includes
from kregmod.merge.identity import Identity, identities
from kregmod.merge.text_merge import Versions
from kregmod.messages import CHECK_FAILED
from kregmod.planner import finish
from kregmod.rewrite.draft import Draft, Form, Session
from kregmod.scripts import find_scripts
from kregmod.tree import Tree


class Unmigrated(Exception):
    """One side lacks a migration that the base has, so the other side's change must be carried back to it."""

    def __init__(self, sources: Sequence[Source], *, ours: bool) -> None:
        self.sources = sources
        self.ours = ours


class _Shown(NamedTuple):
    table: Table
    codemods: frozenset[str]


def align(tree: Tree, path: str, versions: Versions) -> Versions:
    """The versions as they are if neither side is migrated. Raises if one cannot be handled."""
    codemods = installed_codemods()
    if path.endswith(".py"):
        for codemod in codemods:
            if isinstance(codemod, ScriptCodemod):
                versions = _align_script(tree, path, versions, codemod)
        return versions
    rewriting = [codemod for codemod in codemods if any(codemod.wants(data, tree.config) for data in versions)]
    if not rewriting:
        return versions
    includes = Includes(tree)
    sources = [includes.source(path, data) for data in versions]
    base, ours, theirs = shown = [_shown(source, rewriting) for source in sources]
    if _lacks(ours, base) or _lacks(theirs, base):
        raise Unmigrated(sources, ours=_lacks(ours, base))
    if migrating := any(_lacks(one, other) for one in shown for other in (ours, theirs)):
        # Whether a script can follow was decided when the migrated side was made.
        scripts = [script.taken_as_patched() for script in find_scripts(tree, codemods)]
        session = Session(tree, includes, rewriting, scripts)
        forms = _target_forms(base, ours, theirs)
        known = ours.keys() & theirs.keys()
        migrated = [_migrate(session, path, *pair, forms, known) for pair in zip(sources, shown, strict=True)]
        sources = [Source(data, tree.config, source.headers) for data, source in zip(migrated, sources, strict=True)]
    first, *sides = (Draft(Session(tree, includes, rewriting), path, source) for source in sources)
    for codemod in rewriting:
        codemod.align(first, sides)
    if migrating:
        _drop_deleted_declarations(first, sides)
    return Versions(*(draft.result() for draft in (first, *sides)))


def _drop_deleted_declarations(base: Draft, sides: Sequence[Draft]) -> None:
    """The declarations that a migration leaves become neighbours, where unrelated deletions would conflict."""
    had, *have = ({(item.namespace, item.kernel.key) for item in draft.source.declarations} for draft in (base, *sides))
    deleted = had - (have[0] & have[1])
    for draft in (base, *sides):
        for item in draft.source.declarations:
            if (item.namespace, item.kernel.key) in deleted and draft.text.ends_line(item.end):
                draft.delete(item.start, item.end)


def _align_script(tree: Tree, path: str, versions: Versions, codemod: ScriptCodemod) -> Versions:
    base, ours, theirs = reports = [codemod.inspect(path, data, tree.config) for data in versions]
    if max(ours.patched, theirs.patched) <= base.patched:
        return versions
    pairs = zip(versions, reports, strict=True)
    return Versions(*(codemod.patch(data, tree.config) if report.patches else data for data, report in pairs))


def _shown(source: Source, codemods: Sequence[Codemod]) -> dict[Identity, _Shown]:
    return {
        key: _Shown(table, frozenset(codemod.name for codemod in codemods if codemod.shown_by(source, table)))
        for key, table in identities(source).items()
    }


def _lacks(one: dict[Identity, _Shown], other: dict[Identity, _Shown]) -> bool:
    return any(other[key].codemods - one[key].codemods for key in one.keys() & other.keys())


def _target_forms(
    base: dict[Identity, _Shown], ours: dict[Identity, _Shown], theirs: dict[Identity, _Shown]
) -> dict[Identity, Form]:
    forms = {}
    usual = [frozenset.intersection(*(item.codemods for item in side.values())) for side in (ours, theirs) if side]
    for key in {*base, *ours, *theirs}:
        present = [side[key] for side in (ours, theirs) if key in side]
        # A table that a side does not have takes the form that all of that side's tables have.
        codemods = frozenset[str]().union(*(item.codemods for item in present), *(usual if len(present) < 2 else ()))
        forms[key] = Form(codemods, next((item.table.name for item in present if not item.table.function), None))
    for migrated, other in ((ours, theirs), (theirs, ours)):
        gone, new = (base.keys() & migrated.keys()) - other.keys(), other.keys() - base.keys() - migrated.keys()
        if len(gone) == len(new) == 1:  # the other side renamed the function
            forms[new.pop()] = forms[gone.pop()]
    return forms


def _migrate(
    session: Session,
    path: str,
    source: Source,
    shown: dict[Identity, _Shown],
    forms: dict[Identity, Form],
    on_both_sides: set[Identity],
) -> bytes:
    draft = Draft(session, path, source, {item.table: forms[key] for key, item in shown.items()})
    wanted = frozenset[str]().union(*(form.codemods for form in forms.values()))
    plan = finish(draft, [codemod for codemod in session.codemods if codemod.name in wanted])
    stuck = any(draft.outcomes[item.table].refused for key, item in shown.items() if key in on_both_sides)
    for finding in plan.findings:
        if finding.code == CHECK_FAILED.code or (stuck and finding.severity == "refusal"):
            raise KregmodError(finding.cause)
    return next((change.after for change in plan.changes if change.path == path), source.text.data)
