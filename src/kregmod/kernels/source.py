"""One C++ file, read: the model that every codemod plans against."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.preprocessor import Guards, Preprocessor
from kregmod.cpp.syntax import Function, Syntax
from kregmod.cpp.text import Span, Text, blank, words_with
from kregmod.cpp.words import Words
from kregmod.kernels.entries import EntryReader
from kregmod.kernels.macros import Macros
from kregmod.kernels.model import Reference, Table
from kregmod.kernels.references import read_declarations, read_references
from kregmod.kernels.strays import entries_outside_tables, entry_pattern, stray_entries
from kregmod.kernels.tables import TableReader, find_candidates
from kregmod.kernels.uses import UseReader, Uses
from kregmod.workspace.settings import Config

SKIP = re.compile(rb"(?://|/\*|#)\s*kregmod:\s*skip\b(-file\b)?")
_STATEMENT_END = re.compile(rb"[;{}]")
_LONGEST_HEAD = 400
_TEMPLATE_FOLLOWS = re.compile(rb"\s*(<\s*void\s*>\s*)?\(")


class SupportName(NamedTuple):
    """A declaration of the entry template or the table type, or the sentinel's specialization."""

    name: bytes
    start: int
    namespace: Namespace
    specialization: bool = False


class Source:
    """Raises `Unreadable` if the file as a whole cannot be read; single tables that cannot are in `unread`."""

    def __init__(self, data: bytes, config: Config, headers: Sequence[Source] = ()) -> None:
        self.config = config
        self.headers = headers  # the included files that say something about kernels
        self.template = config.entry_template.encode()
        self.table_type = config.table_type.encode()
        self.text = text = Text(data)
        self.preprocessor = preprocessor = Preprocessor(text)
        self.outline = outline = Outline(text, preprocessor)
        inherited = [macro for header in headers for macro in header.macros.exported]
        self.macros: Macros = Macros(text, preprocessor, config.class_name_macros, self.template, inherited)
        self.entry_reader = EntryReader(self.template, self.macros, preprocessor)

        candidates = list(find_candidates(text, outline, self.table_type, self.template))
        arrays = [item.initializer for item in candidates if item.array and item.initializer.start in outline.closing]
        self.syntax = Syntax(text, outline, self.macros, arrays)
        reader = TableReader(text, preprocessor, outline, self.syntax)
        self.tables: list[Table] = []
        self.unread: list[Unreadable] = []
        rest = bytearray(text.code)
        for candidate in candidates:
            if self.tables and candidate.type_start < self.tables[-1].end:
                continue
            inside = Span(candidate.initializer.start + 1, candidate.initializer.end - 1)
            entries = tuple(self.entry_reader.read(text.code, inside)) if candidate.array else ()
            try:
                self.tables.append(reader.read(candidate, entries))
            except Unreadable as problem:
                self.unread.append(problem)
                continue
            blank(rest, *inside)
            for entry in entries:
                if entry.kind == "other":
                    rest[entry.start : entry.end] = text.code[entry.start : entry.end]

        self.declarations = read_declarations(bytes(rest), text, outline, preprocessor, self.macros)
        for declaration in self.declarations:
            rest[declaration.start : declaration.end] = b" " * (declaration.end - declaration.start)
        self.rest = bytes(rest)  # the code without declarations and understood entries
        self.references = list(read_references(self.rest, outline, preprocessor, self.macros))
        starts = entries_outside_tables(self.rest, self.template, self.references, self.entry_reader)
        self.unread += stray_entries(self.rest, outline, starts, sorted(item.initializer for item in candidates))
        self.words = Words(self.rest)
        self._use_reader = UseReader(text, outline, self.syntax, self.words, self.tables)
        self._uses: dict[Table, Uses] = {}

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
        first, last = (bisect_left(self.references, offset, key=lambda item: item.start) for offset in (start, end))
        return self.references[first:last]

    @cached_property
    def has_unknown_entries(self) -> bool:
        """Whether some table may register a kernel that the model does not show."""
        return bool(self.unread) or any(entry.kind == "other" for table in self.tables for entry in table.entries)

    def function_at(self, offset: int) -> Function | None:
        body = self.outline.body_at(offset)
        return self.syntax.function(body, self.syntax.path_to(body, Span(offset, offset + 1))) if body else None

    def owner(self, table: Table) -> Function | None:
        """The function that holds the table, or the first one that uses it."""
        return table.function or next((use.function for use in self.uses(table).found if use.function), None)

    @cached_property
    def support_names(self) -> list[SupportName]:
        found = []
        code = self.rest
        for name in (self.template, self.table_type):
            for start, end in words_with(code, name):
                if end - start != len(name) or self.outline.body_at(start):
                    continue
                head = _STATEMENT_END.split(code[max(start - _LONGEST_HEAD, 0) : start])[-1]
                namespace = self.outline.namespace_at(start)
                if name == self.table_type:
                    if re.search(rb"\busing\s+\Z|\btypedef\b", head):
                        found.append(SupportName(name, start, namespace))
                elif (follows := _TEMPLATE_FOLLOWS.match(code, end)) and re.search(
                    rb"\btemplate\b.*[^:]\Z", head, re.S
                ):
                    found.append(SupportName(name, start, namespace, bool(follows[1])))
        return found

    def is_skipped(self, offset: int) -> bool:
        """Whether a `kregmod: skip` comment covers this place."""
        return any(span.holds(offset) for span in self._skipped)

    @cached_property
    def _skipped(self) -> list[Span]:
        data = self.text.data
        if b"kregmod:" not in data:
            return []
        marks = [(comment, SKIP.match(data, *comment)) for comment in self.text.comments]
        whole = Span(0, len(data))
        return [whole if mark[1] else self._skip_target(comment) or whole for comment, mark in marks if mark]

    def _skip_target(self, comment: Span) -> Span | None:
        """The table, else the function, that a comment stands above, beside or in."""
        text = self.text
        index = bisect_left(self.tables, comment.start, key=lambda table: text.trail_end(table.end))
        if index < len(self.tables) and text.lead_start((table := self.tables[index]).start) <= comment.start:
            return Span(table.start, table.end)
        bodies = self.outline.bodies
        index = bisect_left(bodies, comment.start, key=lambda body: body.end)
        if index == len(bodies):
            return None
        item = self.outline.item(bodies[index])
        subjects = (self.table_type, self.config.type_lookup_name)
        relevant = any(self.words.offsets(subject, item) for subject in subjects)
        return item if relevant and text.lead_start(item.start) <= comment.start else None


def may_hold_tables(data: bytes, config: Config) -> bool:
    """Whether the table type is there, other than where `using` defines it, or an entry that is not called."""
    for _, end in words_with(data, config.table_type.encode()):
        if not data.startswith(b" =", end):
            return True
    return entry_pattern(config.entry_template.encode()).search(data) is not None


def file_is_skipped(data: bytes) -> bool:
    """Whether a file that cannot be read as a whole asks to be left alone."""
    return b"kregmod:" in data and SKIP.search(data) is not None
