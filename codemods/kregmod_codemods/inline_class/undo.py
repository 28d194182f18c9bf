"""The inverse of inline-class: declares the kernels, and takes `class` out of the entries."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.text import Span, show
from kregmod.engine.draft import Draft
from kregmod.engine.rows import declare
from kregmod.kernels.model import Entry, Obstacle, Table
from kregmod.kernels.tables.commented import commented_declarations, commented_entries
from kregmod.messages import Message, Tally
from kregmod_codemods.inline_class.columns import remove_words
from kregmod_codemods.inline_class.keywords import EXAMPLE_NAME

KEYWORD_NEEDED = Message(
    "keyword-needed",
    "refusal",
    "A new declaration might name another class than the entry's `class` does, so `undo` leaves the entries.",
    "Declare the kernel in its namespace yourself, and run `undo` again.",
    f"BuildKernelCreateInfo<class {EXAMPLE_NAME}>,",
    f"class {EXAMPLE_NAME};\n...\nBuildKernelCreateInfo<class {EXAMPLE_NAME}>,",
)
ENTRIES_RESTORED = Tally("entries_restored", "entry", "entries", "restored")
DECLARATIONS_ADDED = Tally("declarations_added", "declaration", "declarations", "added")
_KEYWORD = re.compile(rb"(?:class|struct)\b[ \t]*")
# `Template< class NAME`, perhaps over the lines of a #define, where splices are blank.
_IN_A_MACRO = rb"\b %b \s* < \s* (?P<keyword> (?:class|struct) \s+ ) (?P<name> \w+ )"


def restore_declarations(draft: Draft) -> None:
    tables = []
    for table in draft.tables():
        if obstacle := obstacle_to_declaring(draft, table):
            draft.refuse(table, KEYWORD_NEEDED, obstacle.offset, obstacle.cause)
        else:
            tables.append(table)
    entries, declarations = replace_keywords(draft, tables)
    draft.counts[ENTRIES_RESTORED.key] += entries
    draft.counts[DECLARATIONS_ADDED.key] += declarations


class Restored(NamedTuple):
    """What `replace_keywords` did."""

    entries: int
    declarations: int


def obstacle_to_declaring(draft: Draft, table: Table) -> Obstacle | None:
    """Why declarations above the table might not name the classes that its keywords name."""
    declaring = _declaring_entries(draft, table)
    for directive in draft.text.unconditional_in(table.start, table.end) if declaring else ():
        return Obstacle("keyword-needed", directive.start, f"this #{show(directive.name)} may change the entries")
    for entry, homes in draft.lookup.entries(table):
        if not entry.kernel or entry not in declaring:
            continue
        if (
            table.function
            or homes != {table.namespace}
            or draft.surroundings.unseen_namesake(entry.kernel, table.namespace)
        ):
            return Obstacle(
                "keyword-needed", entry.start, f"{entry.kernel} may be a local class, or one of an outer namespace"
            )
    return None


def _declaring_entries(draft: Draft, table: Table) -> set[Entry]:
    """Of equal ones, the first."""
    entries = reversed(draft.lookup.declaring(table))
    return set({(entry.kernel.key, entry.guards): entry for entry in entries if entry.kernel}.values())


def _only_defined(draft: Draft, table: Table, known: set[bytes]) -> list[Entry]:
    """Those that only a definition in this file declares. The old style has a declaration for them too."""
    found = []
    for entry, homes in draft.lookup.entries(table):
        is_inlined = entry.keyword and not entry.is_qualified and table.function is None
        if entry.kernel and is_inlined and entry.kernel.key not in known and homes == {table.namespace}:
            known.add(entry.kernel.key)
            if all(place.offset >= 0 for place in draft.lookup.declared[entry.kernel.key]):
                found.append(entry)
    return found


def replace_keywords(draft: Draft, tables: Sequence[Table]) -> Restored:
    """In entries, commented-out entries and the file's wrapper macros. A macro that other code needs keeps its own."""
    words = dict(_macro_keywords(draft, tables))  # from the span of each keyword to the end of its entry
    sites = {word.start for word in words}
    entries = declarations = 0
    declared = {declaration.kernel.key for declaration in draft.source.declarations}
    known = declared | {item.kernel.key for item in commented_declarations(draft.source)}
    known.update(kernel.key for table in tables for kernel in table.kernels)
    for table in tables:
        for entry in table.entries:
            if keyword := _own_keyword(draft, entry, draft.text.code):
                words[keyword] = entry.end
            entries += bool(keyword or entry.site in sites)
        wanted = _declaring_entries(draft, table).union(_only_defined(draft, table, declared))
        declarations += len(wanted)
        declare(draft, table, wanted, _take_commented(draft, table, words, known))
    remove_words(draft, words)
    return Restored(entries, declarations)


def _take_commented(draft: Draft, table: Table, words: dict[Span, int], known: set[bytes]) -> list[Entry]:
    """Adds their keywords to `words`, and returns those that have no declaration yet."""
    undeclared = []
    for entry in commented_entries(draft.source, table):
        assert entry.kernel
        keyword = _own_keyword(draft, entry, draft.text.data)
        if keyword:
            words[keyword] = entry.end
        # A scraper reads comments too. It saw the entry with `class`, but not one behind a macro.
        is_inlined = keyword or (entry.keyword and not draft.is_scraped)
        if is_inlined and entry.kernel.key not in known and table.function is None:
            known.add(entry.kernel.key)
            undeclared.append(entry)
    return undeclared


def _own_keyword(draft: Draft, entry: Entry, text: bytes) -> Span | None:
    if not entry.keyword or entry.wrapper:
        return None
    start = text.rfind(entry.keyword, text.index(b"<", entry.start), entry.site)
    keyword = _KEYWORD.match(draft.text.data, start) if start >= 0 else None
    return Span(*keyword.span()) if keyword else None


def _macro_keywords(draft: Draft, tables: Sequence[Table]) -> Iterator[tuple[Span, int]]:
    """Each keyword that a #define can lose, and where its entry ends."""
    source, text = draft.source, draft.text
    if draft.is_header or not tables or source.unknown_reference:
        return
    # The tables that stay as they are need theirs, and so does other code that has no declaration.
    needed = {entry.site for table in source.tables if table not in tables for entry in table.entries}
    needed.update(item.site for item in source.references if not draft.lookup.find_reference(item)[1])
    called = {entry.wrapper for table in tables for entry in table.entries}
    last_include = max((item.start for item in text.directives if item.included), default=0)
    for macro in source.macros.own:
        if macro.span.start < last_include and macro.name not in called:  # it may be meant for the included file
            continue
        for match in re.finditer(_IN_A_MACRO % source.template, macro.body or b"", re.VERBOSE):
            site = macro.span.start + match.start("keyword")
            keyword = _KEYWORD.match(text.data, site)
            if keyword and source.macros.names_kernels(match["name"]) and site not in needed:
                yield Span(*keyword.span()), text.data.find(b">", site, macro.span.end)
