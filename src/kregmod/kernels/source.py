"""One C++ file, read: the model that every codemod plans against."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache

from kregmod.cpp.conditions import Guards
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.syntax import Function, Syntax
from kregmod.cpp.text import Span, Text, Unreadable, Words, blank, words_with
from kregmod.kernels.model import Declaration, Entry, Kernel, Reference, Table
from kregmod.kernels.names.references import Macros, SupportName, find_support_names, read_declarations, read_references
from kregmod.kernels.tables.reading import (
    Candidate,
    EntryReader,
    entries_outside_tables,
    entry_pattern,
    find_candidates,
    loose_entries,
    read_table,
)
from kregmod.kernels.tables.uses import UseReader, Uses
from kregmod.workspace.memo import remembered
from kregmod.workspace.settings import Config

# `// kregmod: skip`, `# kregmod: skip-file`
SKIP = re.compile(
    rb"""
    (?: // | /\* | \# ) \s*
    kregmod: \s* skip\b (?P<file> -file\b )?
    """,
    re.VERBOSE,
)


class Source:
    """Raises `Unreadable` if the file as a whole cannot be read; single tables that cannot are in `unread`."""

    def __init__(self, data: bytes, config: Config, headers: Sequence[Source] = ()) -> None:
        self.config = config
        self.headers = headers  # the included files that say something about kernels
        self.table_type, self.template = config.table_words
        self.text = Text(data)
        self.preprocessor = Preprocessor(self.text)
        self.outline = Outline(self.preprocessor)
        inherited = [macro for header in headers for macro in header.macros.exported]
        self.macros: Macros = Macros(self.preprocessor, config.class_name_macros, self.template, inherited)
        self.entry_reader = EntryReader(self.template, self.macros, self.preprocessor)

        candidates = list(find_candidates(self.outline, *config.table_words))
        arrays = [
            item.initializer for item in candidates if item.array and item.initializer.start in self.outline.closing
        ]
        self.syntax = Syntax(self.outline, self.macros, arrays)
        self.tables: list[Table] = []
        self.unread: list[Unreadable] = []
        self._read_tables(candidates)
        self.entries = [entry for table in self.tables for entry in table.entries]
        code = self._without_entries()
        self.declarations = read_declarations(bytes(code), self.outline, self.macros)
        for declaration in self.declarations:
            blank(code, declaration.start, declaration.end)
        self.rest = bytes(code)  # the code without declarations and understood entries
        self.references = list(read_references(self.rest, self.outline, self.macros))
        starts = entries_outside_tables(self.rest, self.references, self.entry_reader)
        self.loose_entries = loose_entries(self.rest, self.outline, starts, [item.initializer for item in candidates])
        self.unread += self.loose_entries

        self.words = Words(self.rest)
        self._use_reader = UseReader(self.syntax, self.words, self.tables)

    def _read_tables(self, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            if self.tables and candidate.type_start < self.tables[-1].end:
                continue
            inside = _inside(candidate.initializer)
            entries = tuple(self.entry_reader.read(self.text.code, inside)) if candidate.array else ()
            try:
                self.tables.append(read_table(self.syntax, candidate, entries))
            except Unreadable as problem:
                self.unread.append(problem)

    def _without_entries(self) -> bytearray:
        """The code, with the entries blank that are understood."""
        code = bytearray(self.text.code)
        for table in self.tables:
            blank(code, *_inside(table.initializer))
        for entry in self.entries:
            if entry.kind == "other":
                code[entry.start : entry.end] = self.text.code[entry.start : entry.end]
        return code

    def guards_at(self, offset: int) -> Guards:
        """The conditions of the #if branches around a place, outermost first."""
        return self.preprocessor.guards_at(offset)

    def namespace_at(self, offset: int) -> Namespace:
        """The names of the namespaces around a place, outermost first; an anonymous one is empty."""
        return self.outline.namespace_at(offset)

    def mentions(self, word: bytes, within: Span | None = None) -> list[int]:
        """Where an identifier stands, outside comments, directives, declarations and understood entries."""
        return self.words.offsets(word, within)

    @remembered
    def uses(self, table: Table) -> Uses:
        return self._use_reader.read(table)

    @cached_property
    def has_unknown_entries(self) -> bool:
        """Whether some table may register a kernel that the model does not show."""
        return bool(self.unread) or any(entry.kind == "other" for entry in self.entries)

    def function_at(self, offset: int) -> Function | None:
        body = self.outline.body_at(offset)
        return body and self.syntax.function(body, self.syntax.path_to(body, Span(offset, offset + 1)))

    def owner(self, table: Table) -> Function | None:
        """The function that holds the table, or the first one that uses it."""
        return table.function or next((use.function for use in self.uses(table).found if use.function), None)

    @cached_property
    def support_names(self) -> list[SupportName]:
        return find_support_names(self.rest, self.outline, *self.config.table_words)

    def is_skipped(self, offset: int) -> bool:
        """Whether a `kregmod: skip` comment covers this place."""
        return any(span.holds(offset) for span in self._skipped)

    @cached_property
    def _skipped(self) -> list[Span]:
        text = self.text
        marks = [SKIP.match(text.data, *comment) for comment in text.comments] if b"kregmod:" in text.data else []
        return [
            (not mark["file"] and self._marked(mark.start())) or Span(0, len(text.data)) for mark in filter(None, marks)
        ]

    def _marked(self, comment: int) -> Span | None:
        """The table that a comment stands above, beside or in; else its function, if that has a table or a chain."""
        text, bodies = self.text, self.outline.bodies
        index = bisect_left(self.tables, comment, key=lambda table: text.trail_end(table.end))
        for table in self.tables[index : index + 1]:
            if comment >= text.lead_start(table.start):
                return Span(table.start, table.end)
        index = bisect_left(bodies, comment, key=lambda body: body.end)
        for item in map(self.outline.item, bodies[index : index + 1]):
            has_subject = self.mentions(self.table_type, item) or self.mentions(self.config.type_lookup_name, item)
            if has_subject and comment >= text.lead_start(item.start):
                return item
        return None

    @property
    def unknown_reference(self) -> Reference | None:
        """The first that may name any kernel."""
        return next((reference for reference in self.references if reference.kernel is None), None)


def _inside(braces: Span) -> Span:
    return Span(braces.start + 1, braces.end - 1)


def may_hold_tables(data: bytes, config: Config) -> bool:
    """Whether the table type is there, other than where `using` defines it, or an entry that a container may hold."""
    return _may_hold_tables(data, *config.table_words)


@lru_cache(maxsize=1)  # each codemod asks about the same file
def _may_hold_tables(data: bytes, table_type: bytes, template: bytes) -> bool:
    is_used = any(not data.startswith(b" =", end) for _, end in words_with(data, table_type))
    return is_used or entry_pattern(template).search(data) is not None


def heads_and_bodies(source: Source) -> list[tuple[Span, Span]]:
    """Of each function, class and initializer at namespace scope."""
    return [(source.outline.head(body), body) for body in source.outline.bodies]


def kernels_in(source: Source) -> list[Kernel]:
    items: list[Declaration | Reference | Entry] = [*source.declarations, *source.references, *source.entries]
    return [item.kernel for item in items if item.kernel]


def file_is_skipped(data: bytes) -> bool:
    """Whether a file that cannot be read as a whole asks to be left alone."""
    return b"kregmod:" in data and SKIP.search(data) is not None
