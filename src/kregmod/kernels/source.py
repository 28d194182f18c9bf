"""One C++ file, read: the model that every codemod plans against."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache

from kregmod.cpp.conditions import Guards
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.spans import Span, blank
from kregmod.cpp.syntax import Function, Syntax
from kregmod.cpp.text import Text, Words, words_with
from kregmod.kernels.model import Entry, Kernel, Reference, Table
from kregmod.kernels.names.macros import Macros
from kregmod.kernels.names.references import read_declarations, read_references
from kregmod.kernels.names.support_names import SupportName, find_support_names
from kregmod.kernels.skips import SKIP as SKIP
from kregmod.kernels.skips import file_is_skipped as file_is_skipped
from kregmod.kernels.skips import skipped_spans
from kregmod.kernels.tables.arrays import Candidate, TableReader, find_candidates
from kregmod.kernels.tables.entries import EntryReader
from kregmod.kernels.tables.loose_entries import entries_outside_tables, entry_pattern, loose_entries
from kregmod.kernels.tables.uses import UseReader, Uses
from kregmod.workspace.settings import Config


class Source:
    """Raises `Unreadable` if the file as a whole cannot be read; single tables that cannot are in `unread`."""

    def __init__(self, data: bytes, config: Config, headers: Sequence[Source] = ()) -> None:
        self.config = config
        self.headers = headers  # the included files that say something about kernels
        self.template = config.entry_template.encode()
        self.table_type = config.table_type.encode()
        self.text = Text(data)
        self.preprocessor = Preprocessor(self.text)
        self.outline = Outline(self.text, self.preprocessor)
        self.macros: Macros = self._read_macros()
        self.entry_reader = EntryReader(self.template, self.macros, self.preprocessor)

        candidates = list(find_candidates(self.text, self.outline, self.table_type, self.template))
        self.syntax = Syntax(self.text, self.outline, self.macros, self._array_initializers(candidates))
        self.tables: list[Table] = []
        self.unread: list[Unreadable] = []
        self._read_tables(candidates)

        code = self._without_entries()
        self.declarations = read_declarations(bytes(code), self.text, self.outline, self.preprocessor, self.macros)
        for declaration in self.declarations:
            blank(code, declaration.start, declaration.end)
        self.rest = bytes(code)  # the code without declarations and understood entries
        self.references = list(read_references(self.rest, self.outline, self.preprocessor, self.macros))
        self._report_loose_entries(candidates)

        self.words = Words(self.rest)
        self._use_reader = UseReader(self.text, self.outline, self.syntax, self.words, self.tables)
        self._uses: dict[Table, Uses] = {}

    def _read_macros(self) -> Macros:
        inherited = []
        for header in self.headers:
            inherited += header.macros.exported
        return Macros(self.preprocessor, self.config.class_name_macros, self.template, inherited)

    def _array_initializers(self, candidates: list[Candidate]) -> list[Span]:
        initializers = []
        for candidate in candidates:
            if candidate.array and candidate.initializer.start in self.outline.closing:
                initializers.append(candidate.initializer)
        return initializers

    def _read_tables(self, candidates: list[Candidate]) -> None:
        reader = TableReader(self.text, self.preprocessor, self.outline, self.syntax)
        for candidate in candidates:
            if self.tables and candidate.type_start < self.tables[-1].end:
                continue
            entries: tuple[Entry, ...] = ()
            if candidate.array:
                entries = tuple(self.entry_reader.read(self.text.code, _inside(candidate.initializer)))
            try:
                self.tables.append(reader.read(candidate, entries))
            except Unreadable as problem:
                self.unread.append(problem)

    def _without_entries(self) -> bytearray:
        """The code, with the entries blank that are understood."""
        code = bytearray(self.text.code)
        for table in self.tables:
            inside = _inside(table.initializer)
            blank(code, inside.start, inside.end)
            for entry in table.entries:
                if entry.kind == "other":
                    code[entry.start : entry.end] = self.text.code[entry.start : entry.end]
        return code

    def _report_loose_entries(self, candidates: list[Candidate]) -> None:
        starts = entries_outside_tables(self.rest, self.template, self.references, self.entry_reader)
        known = sorted(candidate.initializer for candidate in candidates)
        self.loose_entries = list(loose_entries(self.rest, self.outline, starts, known))
        self.unread += self.loose_entries

    def guards_at(self, offset: int) -> Guards:
        return self.preprocessor.guards_at(offset)

    def namespace_at(self, offset: int) -> Namespace:
        return self.outline.namespace_at(offset)

    def mentions(self, word: bytes, within: Span | None = None) -> list[int]:
        """Where an identifier stands, outside comments, directives, declarations and understood entries."""
        return self.words.offsets(word, within)

    def uses(self, table: Table) -> Uses:
        if table not in self._uses:
            self._uses[table] = self._use_reader.read(table)
        return self._uses[table]

    def references_in(self, start: int, end: int) -> list[Reference]:
        first = bisect_left(self.references, start, key=lambda reference: reference.start)
        last = bisect_left(self.references, end, key=lambda reference: reference.start)
        return self.references[first:last]

    @cached_property
    def has_unknown_entries(self) -> bool:
        """Whether some table may register a kernel that the model does not show."""
        for table in self.tables:
            for entry in table.entries:
                if entry.kind == "other":
                    return True
        return bool(self.unread)

    def function_at(self, offset: int) -> Function | None:
        body = self.outline.body_at(offset)
        if body is None:
            return None
        path = self.syntax.path_to(body, Span(offset, offset + 1))
        return self.syntax.function(body, path)

    def owner(self, table: Table) -> Function | None:
        """The function that holds the table, or the first one that uses it."""
        if table.function:
            return table.function
        for use in self.uses(table).found:
            if use.function:
                return use.function
        return None

    @cached_property
    def support_names(self) -> list[SupportName]:
        return find_support_names(self.rest, self.outline, self.template, self.table_type)

    def is_skipped(self, offset: int) -> bool:
        """Whether a `kregmod: skip` comment covers this place."""
        return any(span.holds(offset) for span in self._skipped)

    @cached_property
    def _skipped(self) -> list[Span]:
        subjects = (self.table_type, self.config.type_lookup_name)
        return skipped_spans(self.text, self.outline, self.tables, self.words, subjects)


def _inside(braces: Span) -> Span:
    return Span(braces.start + 1, braces.end - 1)


def may_hold_tables(data: bytes, config: Config) -> bool:
    """Whether the table type is there, other than where `using` defines it, or an entry that a container may hold."""
    return _may_hold_tables(data, config.table_type.encode(), config.entry_template.encode())


@lru_cache(maxsize=1)  # each codemod asks about the same file
def _may_hold_tables(data: bytes, table_type: bytes, template: bytes) -> bool:
    for _, end in words_with(data, table_type):
        if not data.startswith(b" =", end):
            return True
    return entry_pattern(template).search(data) is not None


def heads_and_bodies(source: Source) -> list[tuple[Span, Span]]:
    """Of each function, class and initializer at namespace scope."""
    found = []
    for body in source.outline.bodies:
        head = Span(source.outline.item(body).start, body.start)
        found.append((head, body))
    return found


def kernels_in(source: Source) -> list[Kernel]:
    found = [declaration.kernel for declaration in source.declarations]
    for reference in source.references:
        if reference.kernel:
            found.append(reference.kernel)
    for table in source.tables:
        for entry in table.entries:
            if entry.kernel:
                found.append(entry.kernel)
    return found
