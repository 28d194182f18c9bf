"""Decides which declarations the inlined entries make redundant, and says why the others stay."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from kregmod.cpp.outline import show_namespace
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.kernels.lookup import Homes
from kregmod.kernels.model import Declaration, Entry, Kernel, Reference, Table
from kregmod.kernels.signature import pasted_name, signature_of
from kregmod.messages import Message
from kregmod_codemods import messages, settings

_NAMESPACE_MACRO = re.compile(rb"\b\w*(?:NAMESPACE\w*(?:BEGIN|END)|(?:BEGIN|END)\w*NAMESPACE)\w*")

Reason = tuple[Message, str]


class Redundant(NamedTuple):
    declaration: Declaration
    entry: Entry | None  # None for one that goes without an entry


def redundant_declarations(
    draft: Draft, tables: list[Table], keywords: dict[int, bytes], *, scraped: bool
) -> list[Redundant]:
    if not draft.source.declarations:
        return []
    judge = _Judge(draft, tables, keywords, scraped)
    return [found for declaration in draft.source.declarations if (found := judge.decide(declaration))]


class _Judge:
    def __init__(self, draft: Draft, tables: list[Table], keywords: dict[int, bytes], scraped: bool) -> None:
        source = draft.source
        self._draft = draft
        self._eligible = set(tables)
        self._keywords = keywords
        self._scraped = scraped
        self._verdicts: dict[object, tuple[Redundant | None, Reason | None]] = {}
        self._entries: dict[bytes, list[tuple[Table, Entry, Homes]]] = defaultdict(list)
        for table in source.tables:
            for entry, homes in zip(table.entries, draft.lookup.homes[table], strict=True):
                if entry.kernel:
                    self._entries[entry.kernel.key].append((table, entry, homes))
        self._used: dict[bytes, Reference] = {}
        for reference in source.references:
            if reference.kernel and (reference.role in ("use", "alias") or reference.local):
                self._used.setdefault(reference.kernel.key, reference)
        self._used_in_headers = {
            item.kernel.key
            for header in source.headers
            for item in header.references
            if item.kernel and item.role == "use"
        }
        self._pasted_names = re.search(rb"_ver\d", source.rest) is not None
        self._doubt = self._whole_file_doubt()
        self._visible = {
            table: frozenset().union(*draft.lookup.levels(outcome.namespace, table.start)) - {outcome.namespace}
            for table, outcome in draft.outcomes.items()
        }
        arguments = draft.lookup.macro_arguments
        self._maybe_defined = {
            table: set[bytes]().union(*(arguments.get(namespace, ()) for namespace in visible))
            for table, visible in self._visible.items()
        }

    def _line(self, offset: int) -> int:
        return self._draft.text.position(offset)[0]

    def _whole_file_doubt(self) -> str | None:
        source = self._draft.source
        if self._draft.is_header:
            return "the files that include this header may need it"
        if opaque := next((item for item in source.references if item.kernel is None), None):
            return f"the macro in line {self._line(opaque.start)} may name any kernel"
        if source.outline.doubtful_from < source.tables[-1].start:
            return f"the #if in line {self._line(source.outline.doubtful_from)} decides the namespace"
        between = source.declarations[0].start, source.tables[-1].start
        if b"NAMESPACE" in source.rest and (macro := _NAMESPACE_MACRO.search(source.rest, *between)):
            return f"the macro in line {self._line(macro.start())} may open or close a namespace"
        for macro_definition in source.macros.own:
            if b"namespace" in macro_definition.words and source.words.offsets(macro_definition.name):
                return f"the macro `{show(macro_definition.name)}` may open, close or use a namespace"
        if name := self._draft.surroundings.macro_with_namespace():
            return f"the macro `{show(name)}` may open, close or use a namespace"
        for directive in source.text.directives_in(source.declarations[0].start, len(source.rest)):
            inside = source.outline.namespace_at(directive.start) or source.outline.body_at(directive.start)
            if directive.name == b"include" and inside:
                return f"the file included in line {self._line(directive.start)} may need it"
        return None

    def decide(self, declaration: Declaration) -> Redundant | None:
        identity = declaration.kernel, declaration.namespace
        if identity not in self._verdicts:
            self._verdicts[identity] = self._verdict(declaration)
        going, reason = self._verdicts[identity]
        if reason and not self._draft.source.is_skipped(declaration.start):
            self._draft.report(reason[0], declaration.start, f"{declaration.kernel} stays: {reason[1]}")
        return Redundant(declaration, going.entry) if going else None

    def _verdict(self, declaration: Declaration) -> tuple[Redundant | None, Reason | None]:
        kernel = declaration.kernel
        entries = [
            (table, entry)
            for table, entry, homes in self._entries.get(kernel.key, ())
            if declaration.namespace in homes or (not homes and table.namespace == declaration.namespace)
        ]
        if entries and not any(table in self._eligible for table, _ in entries):
            return None, None  # its table was left alone, for a reason that has been given
        reason = self._other_need(kernel)
        for table, entry in entries:
            reason = reason or self._entry_need(declaration, table, entry)
        if not entries and not reason:
            if self._draft.source.has_unknown_entries:
                reason = messages.DECLARATION_NEEDED, "an entry that kregmod cannot read may name it"
            elif not self._draft.config.get(settings.REMOVE_UNREGISTERED) or self._scraped:
                reason = messages.UNREGISTERED, "no table registers it"
        return (None, reason) if reason else (Redundant(declaration, entries[0][1] if entries else None), None)

    def _other_need(self, kernel: Kernel) -> Reason | None:
        if self._doubt:
            return messages.DECLARATION_NEEDED, self._doubt
        if reference := self._used.get(kernel.key):
            return messages.DECLARATION_NEEDED, f"line {self._line(reference.start)} also names it"
        if kernel.key in self._used_in_headers:
            return messages.DECLARATION_NEEDED, "an included file also names it"
        if self._pasted_names and (offsets := self._draft.source.words.offsets(pasted_name(kernel))):
            return messages.DECLARATION_NEEDED, f"line {self._line(offsets[0])} also names it"
        return None

    def _entry_need(self, declaration: Declaration, table: Table, entry: Entry) -> Reason | None:
        kernel = declaration.kernel
        namespace = self._draft.outcomes[table].namespace
        if table not in self._eligible or not (entry.keyword or entry.site in self._keywords):
            return messages.DECLARATION_NEEDED, f"the entry in line {self._line(entry.start)} keeps its spelling"
        if namespace != declaration.namespace or entry.is_qualified:
            cause = f"its table is in {show_namespace(namespace)}, where `class` would declare another class"
            return messages.DECLARATION_NEEDED, cause
        if self._scraped and (entry.wrapper or entry.alias or (entry.kernel and entry.kernel != kernel)):
            return messages.DECLARATION_SCRAPED, "a script reads it from this file, and its entry is behind a macro"
        visible = self._visible[table]
        for place in self._draft.lookup.declared[kernel.key]:
            if place.namespace in visible:
                cause = f"without it, `class` would find the class of that name in {show_namespace(place.namespace)}"
                return messages.DECLARATION_NEEDED, cause
        if self._maybe_defined[table] and signature_of(kernel).operator.encode() in self._maybe_defined[table]:
            return messages.DECLARATION_NEEDED, "a macro may define a class of that name in an outer namespace"
        return None
