"""What a codemod is, and a recipe: a named list of codemods, with parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from kregmod.engine.draft import Draft, Project
from kregmod.engine.script import ScriptReport
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source, may_hold_tables
from kregmod.messages import Finding, KregmodError, Message, Tally
from kregmod.workspace.grouping import by_key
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
        table_type = config.table_type.encode()
        needles = self.needles(config)
        return any(may_hold_tables(data, config) if needle == table_type else needle in data for needle in needles)

    def plan(self, draft: Draft) -> None:
        """Adds edits and findings to the draft."""

    def review(self, project: Project) -> Iterable[Finding]:
        """Notes on files other than C++ and scripts. It is asked once for each run that reads a table."""
        return ()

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
        """The script, taught the new spelling."""
        raise NotImplementedError


def source_needles(codemods: Iterable[Codemod], config: Config) -> list[bytes]:
    """What a C++ file must hold to matter to any of these codemods."""
    needles = {needle for item in codemods if not isinstance(item, ScriptCodemod) for needle in item.needles(config)}
    if config.table_type.encode() in needles:  # entries may be in a container of another type
        needles.update(config.table_words)
    return sorted(needles)


class Recipe(NamedTuple):
    name: str
    codemods: tuple[Codemod, ...]  # in the order in which they plan
    parameters: Mapping[str, object] = {}  # values for their settings, by key
    with_tests: bool = False


def installed_codemods() -> list[Codemod]:
    return sorted(installed_extensions(), key=lambda codemod: (codemod.order, codemod.name))


def migration_codemods() -> list[Codemod]:
    """The installed codemods that join the recipe `migrate`."""
    return [codemod for codemod in installed_codemods() if MIGRATE in codemod.recipes]


def known_recipes(config: Config) -> dict[str, list[str]]:
    """The names of each recipe's codemods. The settings may redefine a recipe that codemods join."""
    joined = by_key((name, codemod.name) for codemod in installed_codemods() for name in codemod.recipes)
    return {**joined, **{name: list(settings.codemods) for name, settings in config.recipes.items()}}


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
    wanted, unwanted = ([name.strip() for item in items for name in item.split(",")] for items in (only, skip))
    known = [codemod.name for codemod in installed_codemods()]
    for named in (*wanted, *unwanted, *config.skip, *recipes[name]):
        if named not in known:
            raise KregmodError(f"unknown codemod '{named}'; the codemods are {', '.join(known)}")
    chosen = (set(wanted) or set(recipes[name]) - set(config.skip)) - set(unwanted)
    values = {**(config.recipes[name].parameters if name in config.recipes else {}), **(parameters or {})}
    return Recipe(
        name, tuple(codemod for codemod in installed_codemods() if codemod.name in chosen), values, with_tests
    )
