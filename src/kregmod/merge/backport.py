"""Carries a change that was made to a migrated file over to a version that lacks the migration.

This is a backport to an old branch, or a revert of the migration. Migrating that version would undo its own state,
and leave it without the header and the scripts that a migrated file needs.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from kregmod.cpp.lookup import Lookup
from kregmod.cpp.model import Declaration, Table
from kregmod.cpp.preprocessor import covers
from kregmod.cpp.source import Source
from kregmod.merge.identity import Identity, identities
from kregmod.rewrite.edits import Edit, flatten, splice

Merge = Callable[[bytes, bytes, bytes], bytes | None]  # base, old, new; None for a conflict


def carry_over(base: Source, old: Source, new: Source, merge: Merge) -> bytes | None:
    """Merges the entries of each table apart from the rest of the file, since the tables have other places."""
    tables = [identities(source) for source in (base, old, new)]
    if not tables[0].keys() == tables[1].keys() == tables[2].keys():
        return None
    versions = list(zip((base, old, new), tables, strict=True))
    frames = [_frame(source, own, old, tables[1]) for source, own in versions]
    if (frame := merge(*frames)) is None:
        return None
    hollow = identities(Source(frame, old.config, old.headers))
    edits = []
    for key, target in tables[1].items():
        rows = [_initializer(source, own[key], old, target) for source, own in versions]
        if key not in hollow or (merged := merge(*rows)) is None:
            return None
        edits.append(Edit(*hollow[key].initializer, merged.removesuffix(old.text.newline)))
    result = Source(splice(frame, sorted(edits)), old.config, old.headers)
    return splice(result.text.data, flatten(result.text.data, _declarations(result, old)))


def _frame(source: Source, own: dict[Identity, Table], old: Source, targets: dict[Identity, Table]) -> bytes:
    """The file with empty tables, under the names that they have in the old version."""
    edits = set()
    for key, table in own.items():
        name, uses = targets[key].name, source.uses(table).found
        edits |= {Edit(*table.initializer, b"{}"), Edit(table.name_start, table.name_start + len(table.name), name)}
        if source is not old and name != table.name:
            outside = (use for use in uses if not table.initializer.holds(use.start))
            edits |= {Edit(use.start - len(use.qualifier), use.end, name) for use in outside}
    return splice(source.text.data, flatten(source.text.data, edits))


def _initializer(source: Source, table: Table, old: Source, target: Table) -> bytes:
    """The entries in the spelling and indentation of the old version."""
    text = source.text
    rows = text.data[table.initializer.start : table.initializer.end]
    if source is not old and not any(entry.keyword and not entry.wrapper for entry in target.entries):

        def plain(entry: re.Match[bytes]) -> bytes:
            keyword, arguments = entry[2], entry[3]
            aligned = not re.match(rb"\w+\(\s*\n", arguments)
            return entry[1] + (re.sub(rb" {%d}(?=\w)" % len(keyword), b"", arguments) if aligned else arguments)

        rows = re.sub(rb"(\b%b<\s*)(class |struct )([^<>]*)" % source.template, plain, rows)
    indent, wanted = text.indent(table.start), old.text.indent(target.start)
    if indent != wanted:
        rows = re.sub(rb"\n%b(?![\r\n#])" % indent, b"\n" + wanted, rows)
    return rows + text.newline


def _declarations(result: Source, old: Source) -> Iterator[Edit]:
    """Declares the kernels that the change added, and drops the declarations of those that it removed."""
    text, lookup = result.text, Lookup(result)
    declared = {declaration.kernel.key: declaration for declaration in result.declarations}
    was, now = (
        {entry.kernel.key for table in file.tables for entry in table.entries if entry.kernel} for file in (old, result)
    )
    for table in result.tables:
        anchor: Declaration | None = None
        for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
            if entry.kernel is None:
                continue
            if (own := declared.get(entry.kernel.key)) and covers(own.guards, table.guards):
                anchor = own
            elif not homes and entry.kernel.key not in was:
                usable = (item for item in result.declarations if item.namespace in lookup.levels_of(table)[0])
                anchor = anchor or next((item for item in usable if covers(item.guards, table.guards)), None)
                head = table.function.item.start if table.function else table.start
                place = text.next_line(anchor.end) if anchor else text.line_start(text.lead_start(head))
                yield Edit(place, place, f"class {entry.kernel};".encode() + text.newline)
    used = {reference.kernel.key for reference in result.references if reference.kernel}
    for key in sorted((was - now - used) & declared.keys()):
        start, end = declared[key][:2]
        if text.starts_line(start) and text.ends_line(end):
            yield Edit(text.line_start(start), text.next_line(end), b"")
