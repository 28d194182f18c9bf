"""What a codemod is, and a recipe: a named list of codemods, with parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from kregmod.engine.draft import Draft, Project
from kregmod.engine.script import ScriptReport
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source, may_hold_tables
from kregmod.messages import KregmodError, Message, Tally
from kregmod.workspace.settings import Config, Setting, installed_extensions

MIGRATE = "migrate"


class Codemod:
    """A rewrite of C++ files. Register a subclass under the entry point group `kregmod.codemods`."""

    name: ClassVar[str]
    summary: ClassVar[str]
    before: ClassVar[str] = ""
    after: ClassVar[str] = ""
    messages: ClassVar[tuple[Message, ...]] = ()
    settings: ClassVar[tuple[Setting[Any], ...]] = ()
    tallies: ClassVar[tuple[Tally, ...]] = ()
    undo_tallies: ClassVar[tuple[Tally, ...]] = ()
    recipes: ClassVar[tuple[str, ...]] = (MIGRATE,)
    order: ClassVar[int] = 100  # lower numbers plan first; those built in use 10 to 70

    def needles(self, config: Config) -> Iterable[bytes]:
        """Files that hold none of these are never read."""
        return (config.table_type.encode(),)

    def wants(self, data: bytes, config: Config) -> bool:
        """Whether a file is worth parsing for this codemod."""
        for needle in self.needles(config):
            found = may_hold_tables(data, config) if needle == config.table_type.encode() else needle in data
            if found:
                return True
        return False

    def plan(self, draft: Draft) -> None:
        """Adds edits and findings to the draft."""

    def undo_needles(self, project: Project) -> Iterable[bytes]:
        """Files that hold none of these are never read on the way back."""
        return self.needles(project.tree.config)

    def undo(self, draft: Draft) -> None:
        """The inverse of `plan`. The file is as the inverses of the later codemods left it."""

    def clear_up(self, draft: Draft) -> None:
        """Removes what only undone code needed. `draft.project` shows the tree after every `undo`."""

    def check(self, draft: Draft, result: Source) -> str | None:
        """What is wrong with the planned output, beyond the tables, which the engine compares."""
        return None

    def shown_by(self, source: Source, table: Table) -> bool:
        """Whether the table has been through this codemod, so that a merge should apply it to the other side."""
        return False

    def give_way(self, base: Draft, sides: Sequence[Draft]) -> None:
        """Before a merge: takes this codemod's work out of one side, where a person has done the same on the other."""

    def align(self, base: Draft, sides: Sequence[Draft]) -> None:
        """For a merge of code other than tables: edits base, ours and theirs into the migrated side's form."""


class ScriptFiles(Protocol):
    """What a script codemod may ask of the tree around a script."""

    def read(self, path: str) -> bytes: ...

    def importers(self, path: str) -> list[str]: ...

    def providers_named_in(self, data: bytes) -> list[str]: ...


class ScriptCodemod(Codemod):
    """A rewrite of the Python scripts that read provider files. Its first tally counts the places that it patches."""

    def wants(self, data: bytes, config: Config) -> bool:
        return False

    def among(self, files: ScriptFiles) -> ScriptCodemod:
        """The codemod to use for one tree, if it wants to look beyond single scripts."""
        return self

    def inspect(self, path: str, data: bytes, config: Config) -> ScriptReport:
        """Must be quick: it runs on every script with a needle, before any C++ is planned."""
        raise NotImplementedError

    def inspect_foreign(self, path: str, data: bytes, config: Config) -> ScriptReport:
        """For a script in another language than Python, which is never patched."""
        return ScriptReport(0, 0, ())

    def patch(self, data: bytes, config: Config) -> bytes:
        raise NotImplementedError


def source_needles(codemods: Iterable[Codemod], config: Config) -> list[bytes]:
    """What a C++ file must hold to matter to any of these codemods."""
    needles: set[bytes] = set()
    for codemod in codemods:
        if not isinstance(codemod, ScriptCodemod):
            needles.update(codemod.needles(config))
    if config.table_type.encode() in needles:  # entries may be in a container of another type
        needles.add(config.entry_template.encode())
    return sorted(needles)


@dataclass(frozen=True)
class Recipe:
    name: str
    codemods: tuple[Codemod, ...]  # in the order in which they plan
    parameters: Mapping[str, object] = field(default_factory=dict)  # values for their settings, by key
    with_tests: bool = False


def installed_codemods() -> list[Codemod]:
    return sorted(installed_extensions(), key=lambda codemod: (codemod.order, codemod.name))


def migration_codemods() -> list[Codemod]:
    """The installed codemods that join the recipe `migrate`."""
    return [codemod for codemod in installed_codemods() if MIGRATE in codemod.recipes]


def known_recipes(config: Config) -> dict[str, list[str]]:
    """The names of each recipe's codemods. The settings may redefine a recipe that codemods join."""
    recipes: dict[str, list[str]] = {}
    for codemod in installed_codemods():
        for name in codemod.recipes:
            recipes.setdefault(name, []).append(codemod.name)
    for name, settings in config.recipes.items():
        recipes[name] = list(settings.codemods)
    return recipes


def choose_recipe(
    config: Config,
    name: str = MIGRATE,
    *,
    only: Iterable[str] = (),
    skip: Iterable[str] = (),
    parameters: Mapping[str, object] | None = None,
    with_tests: bool = False,
) -> Recipe:
    """`only` overrides the recipe's list and the settings' `skip`; `skip` adds to that."""
    recipes = known_recipes(config)
    if name not in recipes:
        raise KregmodError(f"unknown recipe '{name}'; the recipes are {', '.join(recipes)}")
    wanted = _split_at_commas(only)
    unwanted = _split_at_commas(skip)
    _require_known([*wanted, *unwanted, *config.skip, *recipes[name]])
    by_default = set(recipes[name]) - set(config.skip)
    chosen = set(wanted) or by_default
    codemods = []
    for codemod in installed_codemods():
        if codemod.name in chosen and codemod.name not in unwanted:
            codemods.append(codemod)
    values = dict(config.recipes[name].parameters) if name in config.recipes else {}
    values.update(parameters or {})
    return Recipe(name, tuple(codemods), values, with_tests)


def _split_at_commas(items: Iterable[str]) -> list[str]:
    names: list[str] = []
    for item in items:
        names += map(str.strip, item.split(","))
    return names


def _require_known(names: Iterable[str]) -> None:
    known = [codemod.name for codemod in installed_codemods()]
    for name in names:
        if name not in known:
            raise KregmodError(f"unknown codemod '{name}'; the codemods are {', '.join(known)}")
