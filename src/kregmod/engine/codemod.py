"""What a codemod is."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Protocol

from kregmod.engine.draft import Draft
from kregmod.engine.project import Project
from kregmod.engine.scripts.script import ScriptReport
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source, may_hold_tables
from kregmod.messages import Message, Tally
from kregmod.workspace.setting import Setting
from kregmod.workspace.settings import Config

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
