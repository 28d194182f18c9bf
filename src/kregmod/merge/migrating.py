"""Runs the codemods on the versions of a merge."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from kregmod.engine.codemod import Codemod, ScriptCodemod, migration_codemods
from kregmod.engine.draft import Draft, Project
from kregmod.engine.file_plan import finish, plan_file
from kregmod.engine.readers import find_readers
from kregmod.engine.script import ScriptReport
from kregmod.kernels.chains import find_chains
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.merge.styles import (
    Identity,
    Style,
    TableForm,
    common_codemods,
    has_own_checks,
    identities,
    without_checks,
)
from kregmod.merge.text_merge import Versions
from kregmod.messages import KregmodError
from kregmod.messages.engine import CHECK_FAILED
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree


class CannotCarry(KregmodError):
    """A version cannot be brought into the other style safely. The text says why."""


class Alignment(NamedTuple):
    versions: Versions
    obstacles: list[str]  # the changes that a codemod could not carry
    differed: bool  # whether a codemod found that the versions are not migrated alike


class Migrator:
    """Migrates versions of one C++ file, in the light of the work tree's headers and scripts."""

    def __init__(self, project: Project, path: str, versions: Sequence[bytes]) -> None:
        self.path = path
        self.project = project
        config = project.tree.config
        self.codemods = [item for item in migration_codemods() if any(item.wants(data, config) for data in versions)]

    def read(self, data: bytes) -> Source:
        return self.project.sources.read(self.path, data)

    @cached_property
    def _with_scripts(self) -> Project:
        # Whether a script can follow was decided when the migrated side was made.
        scripts = self.project.scripts or find_readers(self.project.tree, migration_codemods())
        return Project(self.project.tree, [item.taken_as_patched() for item in scripts], sources=self.project.sources)

    def migrate_tables(self, source: Source, target: Style, required: set[Identity]) -> bytes:
        """Passes the safety check of `apply`. A table that is refused stays as it is, unless it is `required`."""
        tables = identities(source)
        draft = Draft(self._with_scripts, self.path, source)
        open_tables: dict[str, set[Table]] = {}
        for key, table in tables.items():
            draft.outcomes[table].preferred_name = target[key].name
            for name in target[key].codemods:
                open_tables.setdefault(name, set()).add(table)
        plan = finish(draft, [codemod for codemod in self.codemods if codemod.name in open_tables], open_tables)
        stuck = any(draft.outcomes[tables[key]].refused for key in required & tables.keys())
        for finding in plan.findings:
            if finding.code == CHECK_FAILED.code or (stuck and finding.severity == "refusal"):
                raise CannotCarry(finding.cause)
        return plan.own_change.after if plan.own_change else source.text.data

    def style(self, source: Source) -> Style:
        style = {}
        for key, table in identities(source).items():
            shown = frozenset(codemod.name for codemod in self.codemods if codemod.shown_by(source, table))
            style[key] = TableForm(shown, None if table.function else table.name)
        return style

    def migrate_like(self, source: Source, model: Source) -> bytes:
        """As far as that needs no change to another file. A table that the model lacks follows its others."""
        style = self.style(model)
        target = {key: style.get(key, TableForm(common_codemods(style), None)) for key in identities(source)}
        if has_own_checks(source) or has_own_checks(model):
            target = without_checks(target)
        data = source.text.data
        with suppress(CannotCarry):
            data = self.migrate_tables(source, target, set())
        texts = self.migrate_fully(data, other_codemods()) if len(find_chains(model)) < len(find_chains(source)) else {}
        return texts[self.path] if texts.keys() == {self.path} else data

    def give_way(self, sources: Sequence[Source]) -> list[Source]:
        drafts = [Draft(self.project, self.path, source) for source in sources]
        for codemod in self.codemods:
            codemod.give_way(drafts[0], drafts[1:])
        for finding in drafts[0].findings:
            raise CannotCarry(finding.cause)
        return [self.read(draft.result()) if draft.edits() else draft.source for draft in drafts]

    def align_other_code(self, sources: Sequence[Source]) -> Alignment:
        """Lets each codemod bring what is not a table to one form.

        What it reports on a draft is an obstacle. If it counts anything, the versions differed in style.
        """
        drafts = [Draft(self.project, self.path, source) for source in sources]
        for codemod in self.codemods:
            codemod.align(drafts[0], drafts[1:])
        obstacles = [finding.cause for draft in drafts for finding in draft.findings]
        return Alignment(Versions(*map(Draft.result, drafts)), obstacles, any(draft.counts for draft in drafts))

    def migrate_fully(self, data: bytes, codemods: Sequence[Codemod] | None = None) -> dict[str, bytes]:
        """What `apply` would write for the file, by path: the file itself, and perhaps its header."""
        plan = plan_file(self._with_scripts, self.path, data, self.codemods if codemods is None else codemods)
        return {change.path: change.after for change in plan.changes}


def align_script(tree: Tree, path: str, versions: Versions) -> Versions:
    """Where a side has taught a script the new spelling, all versions learn it."""
    for codemod in migration_codemods():
        if isinstance(codemod, ScriptCodemod):
            base, ours, theirs = [codemod.inspect(path, data, tree.config) for data in versions]
            if max(ours.patched, theirs.patched) > base.patched:
                versions = Versions(*(_patched(tree, path, data, codemod, base) for data in versions))
    return versions


def _patched(tree: Tree, path: str, data: bytes, codemod: ScriptCodemod, base: ScriptReport) -> bytes:
    if codemod.inspect(path, data, tree.config).patches:
        data = codemod.patch(data, tree.config)
    for finding in () if base.findings else codemod.inspect(path, data, tree.config).findings:
        if finding.severity != "note":
            raise CannotCarry(f"the script may misread migrated files: {finding.cause}")
    return data


def is_about_tables(codemod: Codemod) -> bool:
    return type(codemod).shown_by is not Codemod.shown_by


def other_codemods() -> list[Codemod]:
    """Those for other C++ than tables, such as type-policy."""
    return [item for item in migration_codemods() if not is_about_tables(item) and not isinstance(item, ScriptCodemod)]


def has_policy(data: bytes | None, config: Config) -> bool:
    """Or a chain."""
    return any(codemod.wants(data or b"", config) for codemod in other_codemods())
