"""Decides where `class` or `struct` can be written without changing what an entry names, and writes it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from kregmod.cpp.macros import Macro
from kregmod.cpp.text import Span
from kregmod.engine.draft import Draft
from kregmod.engine.layout import realign, shift_continuations
from kregmod.kernels.comments import commented_entries
from kregmod.kernels.lookup import Homes
from kregmod.kernels.model import Entry, Table

_SPLICE = re.compile(rb"\\\r?\n")
_LITERAL_VERSION = re.compile(rb",\s*\d+\s*,")


def choose_keywords(draft: Draft, tables: list[Table], *, scraped: bool) -> dict[int, bytes]:
    """The keyword for each site. All the users of a wrapper macro share its site, so they must agree."""
    source = draft.source
    if any(reference.kernel is None for reference in source.references):
        return {}
    # The patched scripts know `class` alone.
    read = scraped or any(script.reads(draft.path) for script in draft.project.scripts)
    allowed = {b"class"} if read else {b"class", b"struct"}
    eligible = set(tables)
    undeclared = _undeclared_in_refused_tables(draft)
    wanted: dict[int, bytes] = {}
    votes: dict[int, set[bytes]] = defaultdict(set)
    for table in source.tables:
        outcome = draft.outcomes[table]
        own = frozenset({outcome.namespace})
        for entry, homes in zip(table.entries, draft.lookup.homes[table], strict=True):
            if entry.keyword or not (entry.wrapper or table in eligible):
                continue
            keyword = _keyword(draft, entry.kernel.key) if entry.kernel else b""
            if keyword and (homes != own or outcome.local) and not _finds_the_same(draft, table, entry, homes):
                keyword = b""
            if entry.is_qualified or (not homes and entry.kernel and entry.kernel.key in undeclared):
                keyword = b""
            if entry.wrapper:
                votes[entry.site].add(keyword)
            if table in eligible and keyword in allowed and entry.site >= 0:
                wanted[entry.site] = keyword
    for reference in source.references:
        if reference.site in votes and reference.kernel:
            found = draft.lookup.homes_of(reference)
            votes[reference.site].add(_keyword(draft, reference.kernel.key) if found else b"")
    for site, keywords in votes.items():
        # In a scraped file, `class` before a literal version would read as one more kernel.
        if len(keywords) > 1 or (
            scraped and site in wanted and _LITERAL_VERSION.search(_macro_at(draft, site).body or b"")
        ):
            wanted.pop(site, None)
    return wanted


def _undeclared_in_refused_tables(draft: Draft) -> set[bytes]:
    """A table behind a local `using` may mean another class of the name, so no entry may declare one for it to find."""
    return {
        entry.kernel.key
        for table, outcome in draft.outcomes.items()
        if outcome.local and table.usings
        for entry, homes in zip(table.entries, draft.lookup.homes[table], strict=True)
        if entry.kernel and not homes
    }


def _keyword(draft: Draft, key: bytes) -> bytes:
    """What every declaration of the class says; empty if they differ or one is an alias."""
    places = draft.lookup.declared.get(key)
    if not places:
        return b"class"
    return places[0].keyword if len(places) == 1 or len({place.keyword for place in places}) == 1 else b""


def _finds_the_same(draft: Draft, table: Table, entry: Entry, homes: Homes) -> bool:
    """Where a plain name would not be found, one with a keyword declares a new class."""
    outcome = draft.outcomes[table]
    if not entry.kernel or not homes:
        return not outcome.local
    if not outcome.local and outcome.namespace in homes:
        return True
    return draft.lookup.find(entry.kernel.key, draft.lookup.levels_of(table), entry.start, entry.guards)[1]


def _macro_at(draft: Draft, site: int) -> Macro:
    own = draft.source.macros.own
    return own[bisect_right(own, site, key=lambda macro: macro.span.start) - 1]


def _unused_wrapper_sites(draft: Draft, *, scraped: bool) -> Iterator[int]:
    """A wrapper macro that nothing uses yet takes `class` too, so that its first entry needs no declaration."""
    source, macros = draft.source, draft.source.macros
    opening = re.compile(rb"\b%b\s*<\s*(\w+)\s*\(" % source.template)
    called = {entry.wrapper for table in source.tables for entry in table.entries}
    for macro in () if draft.is_header else (macro for macro in macros.own if macro.name not in called):
        sites = list(opening.finditer(macro.body or b""))
        if not sites or macros.mentions_word(macro.name) or (scraped and _LITERAL_VERSION.search(macro.body or b"")):
            continue
        if not source.words.offsets(macro.name):
            yield from (macro.span.start + site.start(1) for site in sites if macros.is_class_name(site[1]))


def write_keywords(draft: Draft, tables: list[Table], keywords: dict[int, bytes], *, scraped: bool) -> list[Entry]:
    """Returns the commented-out entries, which take the new spelling too."""
    text = draft.text
    growth: dict[int, int] = {}
    in_macros: dict[int, bytes] = {}
    commented = []

    def write(site: int, end: int, keyword: bytes) -> None:
        draft.insert(site, keyword + b" ")
        line = text.data.rfind(b"\n", 0, site) + 1
        growth[line] = growth.get(line, 0) + len(keyword) + 1
        if text.data.find(b"\n", site, end) >= 0:
            shift_continuations(draft, site, end, len(keyword) + 1, growth)

    for table in tables:
        inlined = 0
        for entry in table.entries:
            if not entry.keyword and (keyword := keywords.get(entry.site)):
                inlined += 1
                if entry.wrapper:
                    in_macros[entry.site] = keyword
                else:
                    write(entry.site, entry.end, keyword)
        draft.counts["entries_inlined"] += inlined
        if inlined:
            realign(draft, (comment.start for comment in text.comments_in(*table.initializer)), growth)
        # A scraper reads comments too, so there they must stay as they are.
        for entry in () if scraped else commented_entries(draft.source, table):
            commented.append(entry)
            plain = entry.kernel and not (entry.keyword or entry.wrapper or entry.spelling)
            if plain and entry.kernel and (keyword := _keyword(draft, entry.kernel.key)):
                draft.insert(entry.site, keyword + b" ")
    if any(entry.keyword or entry.site in keywords for table in tables for entry in table.entries):
        in_macros |= dict.fromkeys(_unused_wrapper_sites(draft, scraped=scraped), b"class")
    bodies: set[Span] = set()
    for site, keyword in in_macros.items():
        body = _macro_at(draft, site).span
        bodies.add(body)
        write(site, text.data.find(b">", site, body.end), keyword)
    for body in sorted(bodies):
        realign(draft, (splice.start() for splice in _SPLICE.finditer(text.data, *body)), growth)
    return commented
