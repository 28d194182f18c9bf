"""What a codemod is, and how the installed ones are found."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from kregmod.messages import Finding, Message
from kregmod.messages.errors import KregmodError
from kregmod.workspace.settings import Config

if TYPE_CHECKING:
    from kregmod.engine.draft import Draft
    from kregmod.kernels.model import Table
    from kregmod.kernels.source import Source

ENTRY_POINT_GROUP = "kregmod.codemods"


class Codemod:
    """A rewrite of C++ files. Register a subclass under the entry point group `kregmod.codemods`."""

    name: ClassVar[str]
    summary: ClassVar[str]
    before: ClassVar[str] = ""
    after: ClassVar[str] = ""
    messages: ClassVar[tuple[Message, ...]] = ()
    order: ClassVar[int] = 100  # lower numbers plan first; those built in use 10 to 60

    def needles(self, config: Config) -> Iterable[bytes]:
        """Files that hold none of these are never read."""
        return (config.table_type.encode(),)

    def wants(self, data: bytes, config: Config) -> bool:
        """Whether a file is worth parsing for this codemod."""
        from kregmod.kernels.source import may_hold_tables

        table_type = config.table_type.encode()
        return any(
            may_hold_tables(data, config) if needle == table_type else needle in data for needle in self.needles(config)
        )

    def plan(self, draft: Draft) -> None:
        """Adds edits and findings to the draft."""

    def check(self, draft: Draft, result: Source) -> str | None:
        """What is wrong with the planned output, beyond the tables, which the engine compares."""
        return None

    def shown_by(self, source: Source, table: Table) -> bool:
        """Whether the table has been through this codemod, so that a merge should apply it to the other side."""
        return False

    def align(self, base: Draft, sides: Sequence[Draft]) -> None:
        """For a merge of code other than tables: edits base, ours and theirs into the migrated side's form."""


class ScriptReport(NamedTuple):
    patches: int  # places that can be taught the new spelling
    patched: int  # places that accept it already
    findings: tuple[Finding, ...]  # a refusal means that the script would misread migrated files
    shared_names: tuple[tuple[str, Finding], ...] = ()  # constants, with the refusal due if others import them


class ScriptCodemod(Codemod):
    """A rewrite of the Python scripts that read provider files."""

    def wants(self, data: bytes, config: Config) -> bool:
        return False

    def inspect(self, path: str, data: bytes, config: Config) -> ScriptReport:
        """Must be quick: it runs on every script with a needle, before any C++ is planned."""
        raise NotImplementedError

    def patch(self, data: bytes, config: Config) -> bytes:
        raise NotImplementedError


def source_needles(codemods: Iterable[Codemod], config: Config) -> list[bytes]:
    """What a C++ file must hold to matter to any of these codemods."""
    rewriting = (codemod for codemod in codemods if not isinstance(codemod, ScriptCodemod))
    needles = {needle for codemod in rewriting for needle in codemod.needles(config)}
    if config.table_type.encode() in needles:  # entries may be in a container of another type
        needles.add(config.entry_template.encode())
    return sorted(needles)


@cache
def installed_codemods() -> tuple[Codemod, ...]:
    from importlib.metadata import entry_points

    found = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            codemod = entry.load()()
            found[codemod.name] = codemod
        except Exception as error:
            raise KregmodError(f"cannot load the codemod '{entry.name}' ({entry.value}): {error!r}") from error
    if not found:
        raise KregmodError("no codemods are registered; install kregmod with pip instead of running it from source")
    return tuple(sorted(found.values(), key=lambda codemod: (codemod.order, codemod.name)))


def select_codemods(only: Iterable[str], skip: Iterable[str], config: Config) -> tuple[Codemod, ...]:
    """`only` overrides the configuration's `skip`; `skip` adds to it."""
    known = [codemod.name for codemod in installed_codemods()]
    wanted, unwanted = ([name.strip() for item in names for name in item.split(",")] for names in (only, skip))
    for name in (*wanted, *unwanted, *config.skip):
        if name not in known:
            raise KregmodError(f"unknown codemod '{name}'; the codemods are {', '.join(known)}")
    chosen = set(wanted or set(known) - set(config.skip)) - set(unwanted)
    return tuple(codemod for codemod in installed_codemods() if codemod.name in chosen)
