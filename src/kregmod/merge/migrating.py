"""Runs the codemods on the versions of a merge."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from functools import cached_property, partial
from typing import Literal, NamedTuple

from kregmod.cpp.text import Text
from kregmod.engine.codemod import Codemod, ScriptCodemod, migration_codemods
from kregmod.engine.draft import Draft, Project
from kregmod.engine.edits import Edit, splice
from kregmod.engine.file_plan import FilePlan, finish, plan_file
from kregmod.engine.readers import find_readers
from kregmod.engine.undo import Inverse, inverses, undo_file
from kregmod.kernels.chains import Chain, find_chains
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import checks_of, is_generated_check
from kregmod.merge.state import headers_in_play
from kregmod.merge.styles import VALIDATION, Identity, Style, TableForm, common_codemods, identities, without_checks
from kregmod.merge.text_merge import Versions
from kregmod.messages import Finding, KregmodError
from kregmod.messages.engine import CHECK_FAILED
from kregmod.workspace.grouping import by_key
from kregmod.workspace.memo import remembered
from kregmod.workspace.settings import VALIDATOR, Config
from kregmod.workspace.tree import HEADERS, SOURCES, Tree


class CannotCarry(KregmodError):
    """A version cannot be brought into the other style safely. The text says why."""


def refuse(fault: str | None) -> None:
    """If there is one."""
    if fault:
        raise CannotCarry(fault)


class Migrator:
    """What the versions of one C++ file share: the work tree's headers and scripts, and the codemods that apply."""

    def __init__(self, project: Project, path: str, texts: Sequence[bytes]) -> None:
        self.path = path
        self.project = project
        config = project.tree.config
        self.codemods = [item for item in migration_codemods() if any(item.wants(data, config) for data in texts)]

    @remembered
    def edition(self, data: bytes) -> Edition:
        edition = Edition(data)
        edition.migrator, edition.project, edition.path = self, self.project, self.path
        return edition

    @cached_property
    def with_scripts(self) -> Project:
        # Whether a script can follow was decided when the migrated side was made.
        scripts = self.project.scripts or find_readers(self.project.tree, migration_codemods())
        return Project(self.project.tree, [item.taken_as_patched() for item in scripts], sources=self.project.sources)


class Edition(bytes):
    """One text of the file, which is read when that is first needed. Its `Migrator` makes it, and each only once."""

    migrator: Migrator
    project: Project
    path: str

    @cached_property
    def source(self) -> Source:
        """Raises `Unreadable`."""
        return self.project.sources.read(self.path, bytes(self))

    @property
    def text(self) -> Text:
        return self.source.text

    @cached_property
    def tables(self) -> dict[Identity, Table]:
        return identities(self.source)

    @cached_property
    def chains(self) -> list[Chain]:
        return find_chains(self.source)

    @cached_property
    def style(self) -> Style:
        style = {}
        for key, table in self.tables.items():
            shown = frozenset(item.name for item in self.migrator.codemods if item.shown_by(self.source, table))
            style[key] = TableForm(shown, None if table.function else table.name)
        return style

    def lags(self, other: Edition) -> bool:
        """Whether some table is migrated further in `other`."""
        return any(other.style[key].codemods - self.style[key].codemods for key in shared_identities([self, other]))

    @cached_property
    def checks(self) -> list[bytes]:
        """The assertions that pass a table to a function."""
        return [span.of(self) for table in self.source.tables for span in checks_of(self.source, table)]

    @property
    def has_generated_checks(self) -> bool:
        return any(map(is_generated_check, self.checks))

    @property
    def has_own_checks(self) -> bool:
        return any(VALIDATOR in check and not is_generated_check(check) for check in self.checks)

    def draft(self) -> Draft:
        return Draft(self.project, self.path, self.source)

    def with_text(self, data: bytes) -> Edition:
        return self.migrator.edition(data)

    def edited(self, edits: Iterable[Edit]) -> Edition:
        return self.with_text(splice(self, sorted(edits)))

    def migrated_to(self, target: Style, required: Set[Identity]) -> Edition:
        """Passes the safety check of `apply`. A table that is refused stays as it is, unless it is `required`."""
        draft = Draft(self.migrator.with_scripts, self.path, self.source)
        for key, table in self.tables.items():
            draft.outcomes[table].preferred_name = target[key].name
        open_tables = by_key((name, table) for key, table in self.tables.items() for name in target[key].codemods)
        plan = finish(draft, [item for item in self.migrator.codemods if item.name in open_tables], open_tables)
        stuck = any(draft.outcomes[table].refused for key, table in self.tables.items() if key in required)
        for finding in plan.findings:
            if finding.code == CHECK_FAILED.code or (stuck and finding.severity == "refusal"):
                raise CannotCarry(finding.cause)
        return self._after(plan)

    def migrated_like(self, model: Edition) -> Edition:
        """As far as that needs no change to another file. A table that the model lacks follows its others."""
        target = dict.fromkeys(self.tables, TableForm(common_codemods(model.style), None)) | model.style
        if self.has_own_checks or model.has_own_checks:
            target = without_checks(target)
        result = self
        with suppress(CannotCarry):
            result = self.migrated_to(target, set())
        texts = result.applied(other_codemods()) if len(model.chains) < len(self.chains) else {}
        return self.with_text(texts[self.path]) if texts.keys() == {self.path} else result

    def applied(self, codemods: Sequence[Codemod]) -> dict[str, bytes]:
        """What `apply` would write for the file, by path: the file itself, and perhaps its header."""
        plan = plan_file(self.migrator.with_scripts, self.path, bytes(self), codemods)
        return {change.path: change.after for change in plan.changes}

    def without_generated_checks(self) -> Edition:
        """Also without their include, and a person's checks beside them."""
        steps = inverses([codemod for codemod in self.migrator.codemods if codemod.name == VALIDATION])
        return self.undone(steps, self.project) if self.has_generated_checks else self

    def undone(self, steps: Sequence[Inverse], project: Project) -> Edition:
        """The check of the result judges what is left behind."""
        plan = undo_file(project, steps, self.path, bytes(self))
        require_no_error(plan.findings)
        return self._after(plan)

    def _after(self, plan: FilePlan) -> Edition:
        return self.with_text(plan.own_change.after) if plan.own_change else self

    def other_code_undone(self, project: Project) -> Edition:
        """A header keeps its policies: their users are in files that this merge does not see."""
        steps = inverses(other_codemods())
        undone = self.undone(steps, project)
        clearing = [Inverse(step.codemod, step.codemod.clear_up) for step in steps]
        return undone if self.path.endswith(HEADERS) else undone.undone(clearing, project)

    @cached_property
    def without_policies(self) -> Edition:
        """A policy may be in a header that only the commits have. Their versions of it must then agree."""
        headers = headers_in_play(self.project.tree, self.path, self) if self.path.endswith(SOURCES) else ()
        projects = [self.project, *(self.project.with_texts({header: text}) for header, text in headers)]
        results = set(map(self.other_code_undone, projects)) - {self}
        return results.pop() if len(results) == 1 else self

    @property
    def has_policies(self) -> bool:
        return self.without_policies != self


Editions = list[Edition]  # in a merge, those of base, ours and theirs


def editions(project: Project, path: str, *texts: bytes) -> Editions:
    return list(map(Migrator(project, path, texts).edition, texts))


def shared_identities(versions: Editions) -> set[Identity]:
    return set.intersection(*(set(version.tables) for version in versions))


def require_no_error(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.severity == "error":
            raise CannotCarry(f"{finding.path}: {finding.cause}")


class Alignment(NamedTuple):
    versions: Editions
    obstacle: str | None  # a change that a codemod could not carry
    differed: bool  # whether a codemod found that the versions are not migrated alike


def align(versions: Editions, hook: Literal["align", "give_way"] = "align") -> Alignment:
    """Lets each codemod bring what is not a table to one form.

    What it reports on a draft is an obstacle. If it counts anything, the versions differed in style.
    """
    drafts = [version.draft() for version in versions]
    for codemod in versions[0].migrator.codemods:
        getattr(codemod, hook)(drafts[0], drafts[1:])
    obstacle = next((finding.cause for draft in drafts for finding in draft.findings), None)
    results = [versions[0].with_text(draft.result()) for draft in drafts]
    return Alignment(results, obstacle, any(draft.counts for draft in drafts))


def align_script(tree: Tree, path: str, versions: Versions) -> Versions:
    """Where a side has taught a script the new spelling, all versions learn it."""
    for codemod in migration_codemods():
        if isinstance(codemod, ScriptCodemod):
            inspect = partial(codemod.inspect, path, config=tree.config)
            base, ours, theirs = map(inspect, versions)
            if max(ours.patched, theirs.patched) > base.patched:
                versions = [codemod.patch(data, tree.config) if inspect(data).patches else data for data in versions]
                findings = [
                    finding for data in versions for finding in inspect(data).findings if finding.severity != "note"
                ]
                if findings and not base.findings:
                    raise CannotCarry(f"the script may misread migrated files: {findings[0].cause}")
    return versions


def is_about_tables(codemod: Codemod) -> bool:
    return type(codemod).shown_by is not Codemod.shown_by


def other_codemods() -> list[Codemod]:
    """Those for other C++ than tables, such as type-policy."""
    return [item for item in migration_codemods() if not is_about_tables(item) and not isinstance(item, ScriptCodemod)]


def has_policy(data: bytes | None, config: Config) -> bool:
    """Or a chain."""
    return any(codemod.wants(data or b"", config) for codemod in other_codemods())
