"""Where `class` can be written without changing what an entry names, and what then still needs each declaration."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.macros import Macro
from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Declaration, Entry, Kernel, Table, pasted_name
from kregmod.kernels.names.lookup import Homes
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_entries
from kregmod.workspace.grouping import by_key
from kregmod.workspace.memo import remembered

EXAMPLE_NAME = "ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs)"
_LITERAL_VERSION = re.compile(rb",\s*\d+\s*,")
SCRAPED = "a script reads it from this file, and its entry is behind a macro"


def safe_keywords(draft: Draft, tables: Sequence[Table]) -> dict[int, bytes]:
    """The keyword that each site lacks: in entries, in their wrapper macros, and in commented-out entries."""
    keywords = _for_entries(draft, set(tables))
    if any(entry.keyword or entry.site in keywords for table in tables for entry in table.entries):
        keywords |= dict.fromkeys(_unused_wrapper_sites(draft), b"class")
    if draft.is_scraped:  # a scraper reads comments too, so there they must stay as they are
        return keywords
    for table in tables:
        for entry in commented_entries(draft.source, table):
            if not entry.kernel or entry.keyword or entry.wrapper or entry.spelling:
                continue
            if keyword := _keyword(draft, entry.kernel.key):
                keywords[entry.site] = keyword
    return keywords


def _for_entries(draft: Draft, eligible: set[Table]) -> dict[int, bytes]:
    source = draft.source
    if source.unknown_reference:
        return {}
    allowed = {b"class"}
    if not draft.is_scraped and not draft.project.readers(draft.path):  # the patched scripts know `class` alone
        allowed.add(b"struct")
    undeclared = _undeclared_in_refused_tables(draft)
    wanted: dict[int, bytes] = {}
    votes: dict[int, set[bytes]] = defaultdict(set)
    for table in source.tables:
        for entry, keyword in _candidates(draft, table, undeclared):
            if entry.wrapper:
                votes[entry.site].add(keyword)
            if table in eligible and keyword in allowed and entry.site >= 0:
                wanted[entry.site] = keyword
    _drop_disputed(draft, wanted, votes)
    return wanted


def _candidates(draft: Draft, table: Table, undeclared: set[bytes]) -> Iterator[tuple[Entry, bytes]]:
    """Each entry without a keyword, and the one that it could take; empty if none."""
    outcome = draft.outcomes[table]
    own = frozenset({outcome.namespace})
    for entry, homes in draft.lookup.entries(table):
        if entry.keyword:
            continue
        if not entry.kernel or entry.is_qualified or (not homes and entry.kernel.key in undeclared):
            yield entry, b""
        elif (homes == own and not outcome.local) or _finds_the_same(draft, table, entry, homes):
            yield entry, _keyword(draft, entry.kernel.key)
        else:
            yield entry, b""


def _drop_disputed(draft: Draft, wanted: dict[int, bytes], votes: dict[int, set[bytes]]) -> None:
    """All the users of a wrapper macro share its site, so they must agree."""
    for reference in draft.source.references:
        if reference.site in votes and reference.kernel:
            found = draft.lookup.homes_of(reference)
            votes[reference.site].add(_keyword(draft, reference.kernel.key) if found else b"")
    for site, keywords in votes.items():
        if site in wanted and (len(keywords) > 1 or _misleads_a_scraper(draft, macro_at(draft.source, site))):
            del wanted[site]


def _misleads_a_scraper(draft: Draft, macro: Macro) -> bool:
    """`class` before a literal version would read as one more kernel."""
    return draft.is_scraped and _LITERAL_VERSION.search(macro.body or b"") is not None


def _undeclared_in_refused_tables(draft: Draft) -> set[bytes]:
    """A table behind a local `using` may mean another class of the name, so no entry may declare one for it to find."""
    tables = [table for table, outcome in draft.outcomes.items() if outcome.local and table.usings]
    pairs = [pair for table in tables for pair in draft.lookup.entries(table)]
    return {entry.kernel.key for entry, homes in pairs if entry.kernel and not homes}


def _keyword(draft: Draft, key: bytes) -> bytes:
    """What every declaration of the class says; empty if they differ or one is an alias."""
    keywords = {place.keyword for place in draft.lookup.declared.get(key, ())} or {b"class"}
    return keywords.pop() if len(keywords) == 1 else b""


def _finds_the_same(draft: Draft, table: Table, entry: Entry, homes: Homes) -> bool:
    """Where a plain name would not be found, one with a keyword declares a new class."""
    outcome = draft.outcomes[table]
    if not entry.kernel or not homes:
        return not outcome.local
    if not outcome.local and outcome.namespace in homes:
        return True
    return draft.lookup.is_declared(table, entry)


def macro_at(source: Source, site: int) -> Macro:
    """The file's own macro whose body holds a site."""
    own = source.macros.own
    return own[bisect_right(own, site, key=lambda macro: macro.span.start) - 1]


def _unused_wrapper_sites(draft: Draft) -> Iterator[int]:
    """A wrapper macro that nothing uses yet takes `class` too, so that its first entry needs no declaration."""
    source, macros = draft.source, draft.source.macros
    if draft.is_header:
        return
    opening = re.compile(rb"\b%b\s*<\s*(\w+)\s*\(" % source.template)
    called = {entry.wrapper for entry in source.entries}
    for macro in macros.own:
        if macro.name in called or _misleads_a_scraper(draft, macro):
            continue
        for site in opening.finditer(macro.body or b""):
            used = macro.name in macros.users or source.mentions(macro.name)
            if not used and macros.is_class_name(site[1]):
                yield macro.span.start + site.start(1)


def names_kernels(source: Source, macro: bytes) -> bool:
    """Whether a macro is a class-name macro, or leads to one."""
    return source.macros.names_kernels(macro)


class Need(NamedTuple):
    declaration: Declaration
    entries: Sequence[Entry]  # those that name its class
    cause: str | None  # why the program needs it; None if it does not


def declaration_needs(draft: Draft, tables: Sequence[Table], sites: Collection[int]) -> list[Need]:
    """For when these sites have a keyword. Declarations that only other tables name are left out."""
    if not draft.source.declarations:
        return []
    judge = _Judge(draft, tables, sites)
    return [
        Need(item, *need) for item in draft.source.declarations if (need := judge.need_of(item.kernel, item.namespace))
    ]


class _Judge:
    def __init__(self, draft: Draft, tables: Sequence[Table], sites: Collection[int]) -> None:
        self._draft = draft
        self._eligible = set(tables)
        self._sites = sites
        self._doubt = _whole_file_doubt(draft)
        self._other_uses = _other_uses(draft)
        self._has_pasted_names = re.search(rb"_ver\d", draft.source.rest) is not None
        self._entries = by_key(
            (entry.kernel.key, (table, entry, homes))
            for table in draft.source.tables
            for entry, homes in draft.lookup.entries(table)
            if entry.kernel
        )

    def _use_outside_tables(self, kernel: Kernel) -> str | None:
        if kernel.key in self._other_uses:
            return self._other_uses[kernel.key]
        if self._has_pasted_names and (offsets := self._draft.source.mentions(pasted_name(kernel))):
            return f"line {self._draft.text.line(offsets[0])} also names it"
        return None

    @remembered
    def need_of(self, kernel: Kernel, namespace: Namespace) -> tuple[list[Entry], str | None] | None:
        """The entries that name a declared class, and why it must stay declared. None if only other tables name it."""
        entries = []
        concerned = False
        cause = self._doubt or self._use_outside_tables(kernel)
        for table, entry, homes in self._entries[kernel.key]:
            if namespace in (homes or [table.namespace]):
                entries.append(entry)
                concerned = concerned or table in self._eligible
                cause = cause or self._need_of_entry(kernel, namespace, table, entry)
        if not entries and not cause and self._draft.source.has_unknown_entries:
            cause = "an entry that kregmod cannot read may name it"
        return (entries, cause) if concerned or not entries else None

    def _need_of_entry(self, kernel: Kernel, home: Namespace, table: Table, entry: Entry) -> str | None:
        draft = self._draft
        namespace = draft.outcomes[table].namespace
        if table not in self._eligible or not (entry.keyword or entry.site in self._sites):
            return f"the entry in line {draft.text.line(entry.start)} keeps its spelling"
        if namespace != home or entry.is_qualified:
            return f"its table is in {show_namespace(namespace)}, where `class` would declare another class"
        if draft.is_scraped and (entry.wrapper or entry.alias or entry.kernel != kernel):
            return SCRAPED
        return draft.surroundings.namesake(draft.lookup, kernel, namespace)


def _other_uses(draft: Draft) -> dict[bytes, str]:
    """The classes that code outside the tables names, with where it does."""
    uses: dict[bytes, str] = {}
    for reference in draft.source.references:
        if reference.kernel and (reference.role in ("use", "alias") or reference.local):
            uses.setdefault(reference.kernel.key, f"line {draft.text.line(reference.start)} also names it")
    for header in draft.source.headers:
        for reference in header.references:
            if reference.kernel and reference.role == "use":
                uses.setdefault(reference.kernel.key, "an included file also names it")
    return uses


def _whole_file_doubt(draft: Draft) -> str | None:
    source = draft.source
    if draft.is_header:
        return "the files that include this header may need it"
    if reference := source.unknown_reference:
        return f"the macro in line {draft.text.line(reference.start)} may name any kernel"
    if source.outline.doubtful_from < source.tables[-1].start:
        return f"the #if in line {draft.text.line(source.outline.doubtful_from)} decides the namespace"
    if name := draft.surroundings.macro_with_namespace():
        return f"the macro `{show(name)}` may open, close or use a namespace"
    for directive in source.text.directives_in(source.declarations[0].start, len(source.rest)):
        inside = source.namespace_at(directive.start) or source.outline.body_at(directive.start)
        if directive.name == b"include" and inside:
            return f"the file included in line {draft.text.line(directive.start)} may need it"
    return None
