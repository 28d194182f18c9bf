"""The plan for one file while the codemods add to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.outline import Namespace
from kregmod.engine.change import Change, Stage
from kregmod.engine.codemod import Codemod
from kregmod.engine.edits import Edit, Move, Moved, flatten, splice
from kregmod.engine.scripts import Script
from kregmod.engine.tidy import deletions
from kregmod.kernels.includes import Includes
from kregmod.kernels.lookup import Lookup
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.kernels.surroundings import Surroundings
from kregmod.messages import Finding, Message
from kregmod.workspace.tree import HEADERS, Tree


class Session(NamedTuple):
    """What all the files of one run share."""

    tree: Tree
    includes: Includes
    codemods: Sequence[Codemod]
    scripts: Sequence[Script] = ()
    with_tests: bool = False


@dataclass
class Outcome:
    """What a table will be after the codemods that have planned so far."""

    name: bytes
    namespace: Namespace
    local: bool
    constexpr: bool
    refused: bool = False


@dataclass(frozen=True)
class Form:
    """Narrows a merge to the codemods and the table name that its migrated side shows."""

    codemods: frozenset[str]
    name: bytes | None = None


@dataclass
class Draft:
    """Codemods read `source` and record edits at its offsets; nothing changes until all have planned."""

    session: Session
    path: str
    source: Source
    forms: Mapping[Table, Form] | None = None
    findings: list[Finding] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.config = self.source.config
        self.tree = self.session.tree
        self.text = self.source.text
        self.outcomes = {
            table: Outcome(table.name, table.namespace, table.function is not None, b"constexpr" in table.specifiers)
            for table in self.source.tables
        }
        self._codemod = ""
        self._edits: list[Edit] = []
        self._leading: list[Edit] = []
        self._moves: list[Move] = []
        self._deleted: list[tuple[int, int]] = []
        self._created: dict[str, bytes] = {}
        self.companions: dict[str, Draft] = {}

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.source)

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.tree, self.session.includes, self.path, self.source)

    def headers_naming(self, word: bytes) -> list[str]:
        """The headers in the tree that this file includes and that hold an identifier."""
        return self.surroundings.headers_naming(word)

    @property
    def is_header(self) -> bool:
        return self.path.endswith(HEADERS)

    def run(self, codemod: Codemod) -> None:
        self._codemod = codemod.name
        codemod.plan(self)

    def tables(self) -> list[Table]:
        """The tables that the running codemod may change: not those that are opted out or were refused."""
        return [
            table
            for table, outcome in self.outcomes.items()
            if not outcome.refused
            and not self.source.is_skipped(table.start)
            and (self.forms is None or self._codemod in self.forms[table].codemods)
        ]

    def report(self, message: Message, offset: int, cause: str) -> None:
        self.findings.append(message.at(self.path, self.text.position(offset), cause))

    def refuse(self, table: Table, message: Message, offset: int, cause: str) -> None:
        """Reports, and keeps later codemods away from the table."""
        self.outcomes[table].refused = True
        self.report(message, offset, cause)

    def replace(self, start: int, end: int, text: bytes) -> None:
        self._edits.append(Edit(start, end, text))

    def insert(self, offset: int, text: bytes) -> None:
        self._edits.append(Edit(offset, offset, text))

    def insert_lines(self, offset: int, lines: Iterable[bytes], *, first: bool = False) -> None:
        """Puts whole lines at the start of a line, with the file's line ending; `first`, above others put there."""
        edit = Edit(offset, offset, b"".join(line + self.text.newline for line in lines))
        (self._leading if first else self._edits).append(edit)

    def move(self, offset: int, parts: Iterable[bytes | Moved]) -> None:
        self._moves.append(Move(offset, tuple(parts)))

    def delete(self, start: int, end: int) -> None:
        """Deletes a span, and its lines if nothing else is on them."""
        self._deleted.append((start, end))

    def create(self, path: str, data: bytes) -> None:
        """Asks for a new file. One that exists is never overwritten."""
        if not (self.tree.root / path).exists():
            self._created.setdefault(path, data)

    def companion(self, path: str, source: Source) -> Draft:
        """The draft of another file that this one's change needs, such as its header."""
        if path not in self.companions:
            self.companions[path] = Draft(self.session, path, source)
        return self.companions[path]

    def _flat_edits(self) -> list[Edit]:
        edits = [*self._leading, *self._edits, *deletions(self.source, self._deleted)]
        return flatten(self.text.data, edits, self._moves)

    def result(self) -> bytes:
        """This file with the edits so far."""
        return splice(self.text.data, self._flat_edits())

    def changes(self) -> tuple[Change, ...]:
        found = [
            Change(path, None, [Edit(0, 0, data)], {}, Stage.NEW_HEADER if path.endswith(HEADERS) else Stage.NEW_SOURCE)
            for path, data in self._created.items()
        ]
        for companion in self.companions.values():
            found += companion.changes()
        if edits := self._flat_edits():
            stage = Stage.HEADER if self.is_header else Stage.SOURCE
            found.append(Change(self.path, self.text.data, edits, dict(+self.counts), stage))
        return tuple(change for change in found if change.after != change.before)
