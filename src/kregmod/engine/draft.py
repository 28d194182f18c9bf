"""The plan for one file while the codemods add to it. All edits are at the offsets of the file as it was read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kregmod.cpp.conditions import Guards
from kregmod.cpp.outline import Namespace
from kregmod.engine.edits import Change, Edit, Move, Moved, Stage, deletion, flatten, splice
from kregmod.engine.script import Script
from kregmod.engine.tidy import deletions
from kregmod.kernels.model import Entry, Kernel, Table
from kregmod.kernels.names.lookup import Lookup
from kregmod.kernels.names.surroundings import Sources, Surroundings
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import Validator, read_validators
from kregmod.messages import Finding, Message
from kregmod.workspace.settings import VALIDATOR
from kregmod.workspace.tree import HEADERS, Tree, matches


class Project:
    """Paths are relative to the root, with /."""

    def __init__(
        self, tree: Tree, scripts: Sequence[Script] = (), *, with_tests: bool = False, sources: Sources | None = None
    ) -> None:
        self.tree = tree
        self.sources = sources or Sources(tree)
        self.includes = self.sources.includes
        self.scripts = scripts
        self.with_tests = with_tests

    def with_texts(self, texts: Mapping[str, bytes | None]) -> Project:
        """As the tree would be with other contents for some files; None for one that is gone."""
        return Project(self.tree.with_texts(texts), self.scripts)

    def exists(self, path: str) -> bool:
        return self.tree.exists(path)

    def read(self, path: str) -> bytes | None:
        """None if there is no such file."""
        return self.tree.read(path)

    def source(self, path: str) -> Source | None:
        """The model of another file; None if it is missing or cannot be read."""
        return self.sources.alone(path)

    def is_excluded(self, path: str) -> bool:
        return self.tree.is_excluded(path)

    def may_edit(self, path: str) -> bool:
        """False for a file that is excluded, is not checked out, or is a link."""
        return not self.tree.is_excluded(path) and self.tree.is_checked_out(path) and self.tree.real(path) == path

    def nearest(self, path: str, relative: str) -> str | None:
        """The file or folder `relative`, in the closest folder above `path` that has it."""
        return self.tree.nearest(path, relative)

    def locate(self, spelling: str, includer: str) -> list[str]:
        """The headers that `#include "spelling"` may mean."""
        return self.includes.locate(spelling, includer)

    def include_spelling(self, header: str, includer: str) -> str:
        """What goes between the quotes of an #include of the header."""
        return self.tree.include_spelling(header, includer)

    def sources_with(self, words: Sequence[bytes]) -> list[str]:
        """The C++ files of the whole tree that hold one of these. It reads them all."""
        return self.tree.files_with(self.tree.cpp_files, words)

    @cached_property
    def validators(self) -> list[Validator]:
        """Those in the tree's headers."""
        headers = self.sources.readable(self.tree.files_with(self.tree.headers, [VALIDATOR]))
        return [item for path, header in headers.items() for item in read_validators(path, header)]

    def readers(self, path: str) -> list[Script]:
        """The scripts that may read a file as text, and depend on how entries are spelled."""
        return [script for script in self.scripts if script.minds_spelling and script.reads(path)]

    def is_read_by_line(self, path: str) -> bool:
        """Whether some program may read the file and miss a part of an entry that is on a further line."""
        config = self.tree.config
        if config.reader_commands or matches(path, config.scraped_files):
            return True
        return any(script.report.by_line and script.reads(path) for script in self.scripts)

    def reading_starts(self, path: str) -> list[bytes]:
        """The names from whose first mention some script reads the file."""
        return sorted({name for script in self.scripts if script.reads(path) for name in script.report.starts_at})

    def after(self, changes: Iterable[Change]) -> Project:
        """As the tree would be with these changes."""
        return self.with_texts({change.path: change.result for change in changes})

    @property
    def files(self) -> list[str]:
        return self.tree.files


class EditBuffer:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self._leading: list[Edit] = []
        self._edits: list[Edit] = []
        self._moves: list[Move] = []
        self._deleted: list[tuple[int, int]] = []
        self.padding: dict[int, bytes] = {}  # by the start of the line, for comments that were moved to the right

    def replace(self, start: int, end: int, text: bytes) -> None:
        self._edits.append(Edit(start, end, text))

    def insert(self, offset: int, text: bytes) -> None:
        self._edits.append(Edit(offset, offset, text))

    def insert_lines(self, offset: int, lines: Iterable[bytes], *, first: bool = False) -> None:
        """Puts whole lines at the start of a line, with the file's line ending; `first`, above others put there."""
        text = b"".join(self._in_column(offset, line) + self.text.newline for line in lines)
        (self._leading if first else self._edits).append(Edit(offset, offset, text))

    def _in_column(self, offset: int, line: bytes) -> bytes:
        """A line that is aligned with the comment below it moves with that."""
        if offset not in self.padding:
            return line
        indent = self.text.indent(offset)
        return line.replace(indent, indent + self.padding[offset]) if line.startswith(indent) else line

    def move(self, offset: int, parts: Iterable[bytes | Moved]) -> None:
        """Inserts new text and ranges of the file, which carry their edits along. Delete each range too."""
        self._moves.append(Move(offset, tuple(parts)))

    def delete(self, start: int, end: int) -> None:
        """Deletes a span, and its lines if nothing else is on them."""
        self._deleted.append((start, end))

    def edits(self) -> list[Edit]:
        """In order, with the moves written out. Raises `Overlap` if two claim the same bytes."""
        edits = [*self._leading, *self._edits, *deletions(self.source, self._deleted)]
        return flatten(self.text.data, edits, self._moves)

    def result(self) -> bytes:
        """The file with the edits so far."""
        return splice(self.text.data, self.edits())


@dataclass
class Outcome:
    """What a table will be after the codemods that have planned so far."""

    name: bytes
    namespace: Namespace
    local: bool
    constexpr: bool
    refused: bool = False
    indent_change: int = 0  # in columns, if it moves
    heading: bytes = b""  # a comment to put above it, if it moves
    preferred_name: bytes | None = None  # if it gets a new name
    added: list[tuple[Kernel, Guards]] = field(default_factory=list)
    removed: list[Entry] = field(default_factory=list)


class Draft(EditBuffer):
    """Codemods read `source` and record edits at its offsets; nothing changes until all have planned."""

    def __init__(self, project: Project, path: str, source: Source) -> None:
        super().__init__(source)
        self.project = project
        self.path = path
        self.config = source.config
        self.findings: list[Finding] = []
        self.counts: Counter[str] = Counter()
        self.companions: dict[str, Draft] = {}
        self.outcomes = {
            table: Outcome(table.name, table.namespace, bool(table.function), b"constexpr" in table.specifiers)
            for table in source.tables
        }
        self.is_header = path.endswith(HEADERS)
        self.is_scraped = matches(path, self.config.scraped_files)
        self.stage = Stage.HEADER if self.is_header else Stage.SOURCE
        self.surroundings = Surroundings(project.sources, path, source)
        self.offered: Collection[Table] = self.outcomes.keys()  # to the codemod that is planning
        self._created: dict[str, bytes] = {}
        self.removals: dict[str, Change] = {}

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.source)

    def tables(self) -> list[Table]:
        """The tables that the running codemod may change: not those that are opted out or were refused."""
        offered = [table for table, outcome in self.outcomes.items() if table in self.offered and not outcome.refused]
        return [table for table in offered if not self.source.is_skipped(table.start)]

    def report(self, message: Message, offset: int, cause: str) -> None:
        self.findings.append(message.at(self.path, self.text.position(offset), cause))

    def refuse(self, table: Table, message: Message, offset: int, cause: str) -> None:
        """Reports, and keeps later codemods away from the table."""
        self.outcomes[table].refused = True
        self.report(message, offset, cause)

    def will_add(self, table: Table, name: bytes, guards: Guards | None = None) -> None:
        """Declares that the edits add an entry for `CLASS_NAME(...)`; by default, under the table's own guards."""
        macro, opening, arguments = name.strip().partition(b"(")
        named = self.source.macros.kernel(macro.strip(), arguments[:-1] if opening else None, table.start)
        if named is None:
            raise ValueError(f"{name!r} is no call of a class-name macro")
        self.outcomes[table].added.append((named[1], table.guards if guards is None else guards))

    def will_remove(self, table: Table, entry: Entry) -> None:
        """Declares that the edits remove an entry."""
        self.outcomes[table].removed.append(entry)

    def create(self, path: str, data: bytes) -> None:
        """Asks for a new file. One that exists is never overwritten."""
        if not self.project.exists(path):
            self._created.setdefault(path, data)

    def remove_file(self, path: str) -> None:
        """Asks for a file to be deleted, which may be this one."""
        if (data := self.project.read(path)) is not None:
            self.removals[path] = deletion(path, data)

    def companion(self, path: str, source: Source) -> Draft:
        """The draft of another file that this one's change needs, such as its header."""
        if path not in self.companions:
            self.companions[path] = Draft(self.project, path, source)
        return self.companions[path]

    def changes(self) -> tuple[Change, ...]:
        """To this file, its companions and the files that come or go."""
        found = list(self.removals.values())
        for path, data in self._created.items():
            stage = Stage.NEW_HEADER if path.endswith(HEADERS) else Stage.NEW_SOURCE
            found.append(Change(path, None, [Edit(0, 0, data)], {}, stage))
        for companion in self.companions.values():
            found += companion.changes()
        own = Change(self.path, self.text.data, self.edits(), dict(+self.counts), self.stage)
        if own.edits and own.after != own.before:
            found.append(own)
        return tuple(found)


def headers_naming(draft: Draft, name: bytes) -> list[str]:
    """The headers of the tree that the file includes, directly or not, and that hold an identifier."""
    return draft.surroundings.headers_naming(name)


def is_taken(draft: Draft, name: bytes) -> bool:
    """Whether the file, a companion or a header uses an identifier in any way."""
    sources = [file.source for file in (draft, *draft.companions.values())]
    return any(source.mentions(name) or name in source.macros for source in sources) or bool(
        headers_naming(draft, name)
    )
