"""Brings the three versions of a file to the form that its migrated side has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kregmod.codemod import Codemod, ScriptCodemod, installed_codemods
from kregmod.cpp.model import Table
from kregmod.cpp.source import Source
from kregmod.errors import KregmodError
from kregmod.includes import Includes
from kregmod.messages import CHECK_FAILED
from kregmod.planner import finish
from kregmod.rewrite.draft import Draft, Form, Session
from kregmod.scripts import find_scripts
from kregmod.tree import Tree

Identity = tuple[object, int]  # a table's function, and its number among that function's tables


class Versions(NamedTuple):
    base: bytes
    ours: bytes
    theirs: bytes


class Aligned(NamedTuple):
    versions: Versions
    backport: bool = False  # our side lacks a migration that the base has


class _Shown(NamedTuple):
    table: Table
    codemods: frozenset[str]


def align(tree: Tree, path: str, versions: Versions) -> Aligned:
    """The versions as they are if neither side is migrated. Raises if one cannot be handled."""
    codemods = installed_codemods()
    if path.endswith(".py"):
        for codemod in codemods:
            if isinstance(codemod, ScriptCodemod):
                versions = _align_script(tree, path, versions, codemod)
        return Aligned(versions)
    rewriting = [codemod for codemod in codemods if any(codemod.wants(data, tree.config) for data in versions)]
    if not rewriting:
        return Aligned(versions)
    includes = Includes(tree)
    sources = [includes.source(path, data) for data in versions]
    base, ours, theirs = shown = [_shown(source, rewriting) for source in sources]
    # Their side undoes the migration, as a revert of it does. Migrating that side would cancel their change.
    if _lacks(theirs, base):
        return Aligned(versions)
    if any(_lacks(one, other) for one in shown for other in (ours, theirs)):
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
    return Aligned(Versions(*(draft.result() for draft in (first, *sides))), _lacks(ours, base))


def _align_script(tree: Tree, path: str, versions: Versions, codemod: ScriptCodemod) -> Versions:
    base, ours, theirs = reports = [codemod.inspect(path, data, tree.config) for data in versions]
    if max(ours.patched, theirs.patched) <= base.patched:
        return versions
    pairs = zip(versions, reports, strict=True)
    return Versions(*(codemod.patch(data, tree.config) if report.patches else data for data, report in pairs))


def _shown(source: Source, codemods: Sequence[Codemod]) -> dict[Identity, _Shown]:
    found = {}
    numbers: Counter[object] = Counter()
    for table in source.tables:
        function = source.owner(table)
        key = (source.outline.namespace_at(function.item.start), function.full_name) if function else table.name
        numbers[key] += 1
        names = frozenset(codemod.name for codemod in codemods if codemod.shown_by(source, table))
        found[key, numbers[key]] = _Shown(table, names)
    return dict(found.items())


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
