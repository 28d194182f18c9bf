"""What still needs each forward declaration, once entries have their keywords."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Declaration, Entry, Kernel, Table
from kregmod.kernels.names.namespaces import Homes
from kregmod.kernels.signature import pasted_name

SCRAPED = "a script reads it from this file, and its entry is behind a macro"


class Need(NamedTuple):
    declaration: Declaration
    entries: Sequence[Entry]  # those that name its class
    cause: str | None  # why the program needs it; None if it does not


def declaration_needs(draft: Draft, tables: Sequence[Table], sites: Collection[int]) -> list[Need]:
    """For when these sites have a keyword. Declarations that only other tables name are left out."""
    if not draft.source.declarations:
        return []
    judge = _Judge(draft, tables, sites)
    needs = []
    for declaration in draft.source.declarations:
        if need := judge.need_of(declaration):
            needs.append(need)
    return needs


class _Judge:
    def __init__(self, draft: Draft, tables: Sequence[Table], sites: Collection[int]) -> None:
        self._draft = draft
        self._eligible = set(tables)
        self._sites = sites
        self._needs: dict[tuple[Kernel, Namespace], Need | None] = {}
        self._doubt = _whole_file_doubt(draft)
        self._other_uses = _other_uses(draft)
        self._has_pasted_names = re.search(rb"_ver\d", draft.source.rest) is not None
        self._entries: dict[bytes, list[tuple[Table, Entry, Homes]]] = defaultdict(list)
        for table in draft.source.tables:
            self._read(table)

    def _read(self, table: Table) -> None:
        lookup = self._draft.lookup
        for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
            if entry.kernel:
                self._entries[entry.kernel.key].append((table, entry, homes))

    def need_of(self, declaration: Declaration) -> Need | None:
        identity = declaration.kernel, declaration.namespace
        if identity not in self._needs:
            self._needs[identity] = self._judge(declaration)
            return self._needs[identity]
        first = self._needs[identity]
        return first._replace(declaration=declaration) if first else None

    def _judge(self, declaration: Declaration) -> Need | None:
        entries = []
        concerned = False
        cause = self._doubt or self._use_outside_tables(declaration.kernel)
        for table, entry, homes in self._entries.get(declaration.kernel.key, ()):
            if declaration.namespace in homes or (not homes and table.namespace == declaration.namespace):
                entries.append(entry)
                concerned = concerned or table in self._eligible
                cause = cause or self._need_of_entry(declaration, table, entry)
        if entries and not concerned:
            return None
        if not entries and not cause and self._draft.source.has_unknown_entries:
            cause = "an entry that kregmod cannot read may name it"
        return Need(declaration, entries, cause)

    def _use_outside_tables(self, kernel: Kernel) -> str | None:
        if kernel.key in self._other_uses:
            return self._other_uses[kernel.key]
        if self._has_pasted_names and (offsets := self._draft.source.mentions(pasted_name(kernel))):
            return f"line {_line(self._draft, offsets[0])} also names it"
        return None

    def _need_of_entry(self, declaration: Declaration, table: Table, entry: Entry) -> str | None:
        kernel = declaration.kernel
        namespace = self._draft.outcomes[table].namespace
        if table not in self._eligible or not (entry.keyword or entry.site in self._sites):
            return f"the entry in line {_line(self._draft, entry.start)} keeps its spelling"
        if namespace != declaration.namespace or entry.is_qualified:
            return f"its table is in {show_namespace(namespace)}, where `class` would declare another class"
        if self._draft.is_scraped and (entry.wrapper or entry.alias or entry.kernel != kernel):
            return SCRAPED
        return self._draft.surroundings.namesake(self._draft.lookup, kernel, namespace)


def _line(draft: Draft, offset: int) -> int:
    return draft.text.position(offset)[0]


def _other_uses(draft: Draft) -> dict[bytes, str]:
    """The classes that code outside the tables names, with where it does."""
    uses: dict[bytes, str] = {}
    for reference in draft.source.references:
        if reference.kernel and (reference.role in ("use", "alias") or reference.local):
            uses.setdefault(reference.kernel.key, f"line {_line(draft, reference.start)} also names it")
    for header in draft.source.headers:
        for reference in header.references:
            if reference.kernel and reference.role == "use":
                uses.setdefault(reference.kernel.key, "an included file also names it")
    return uses


def _whole_file_doubt(draft: Draft) -> str | None:
    source = draft.source
    if draft.is_header:
        return "the files that include this header may need it"
    for reference in source.references:
        if reference.kernel is None:
            return f"the macro in line {_line(draft, reference.start)} may name any kernel"
    if doubt := _namespace_doubt(draft):
        return doubt
    for directive in source.text.directives_in(source.declarations[0].start, len(source.rest)):
        inside = source.namespace_at(directive.start) or source.outline.body_at(directive.start)
        if directive.name == b"include" and inside:
            return f"the file included in line {_line(draft, directive.start)} may need it"
    return None


def _namespace_doubt(draft: Draft) -> str | None:
    source = draft.source
    if source.outline.doubtful_from < source.tables[-1].start:
        return f"the #if in line {_line(draft, source.outline.doubtful_from)} decides the namespace"
    if name := draft.surroundings.macro_with_namespace():
        return f"the macro `{show(name)}` may open, close or use a namespace"
    return None
