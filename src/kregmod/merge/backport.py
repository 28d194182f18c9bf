"""Carries a change that was made to a migrated file over to a version that lacks the migration.

This is a backport to an old branch, or a revert of the migration. Migrating that version would undo its own state,
and leave it without the header and the scripts that a migrated file needs.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

from kregmod.cpp.lookup import Lookup
from kregmod.cpp.model import Declaration, Table
from kregmod.cpp.preprocessor import covers
from kregmod.cpp.source import Source
from kregmod.cpp.text import Span
from kregmod.merge.identity import Identity, identities
from kregmod.merge.text_merge import Merged, Versions
from kregmod.rewrite.edits import Edit, flatten, splice
from kregmod.rewrite.tidy import deletions

Merge = Callable[..., Merged]  # takes the base, the old and the new version, and options of `git merge-file`

_COMMENT_LINE = re.compile(rb"(?m)^[ \t]*(//.*)\n")


def carry_over(base: Source, old: Source, new: Source, merge: Merge) -> Merged | None:
    """Merges the entries of each table apart from the rest of the file, since the tables have other places.

    Entries may conflict. None if the rest does, or the versions do not have the same tables.
    """
    tables = [identities(source) for source in (base, old, new)]
    if not tables[0].keys() == tables[1].keys() == tables[2].keys():
        return None
    sides = list(zip((base, old, new), tables, strict=True))
    frame = merge(Versions(*(_frame(source, own, base, old, tables[1]) for source, own in sides)))
    if frame.conflicts or identities(hollow := _read(frame.data, old)).keys() != tables[1].keys():
        return None
    rows = {
        key: _without_moved_comments(Versions(*(_initializer(source, own[key], old, target) for source, own in sides)))
        for key, target in tables[1].items()
    }
    # Whichever way a conflict is resolved, its kernels are declared.
    union = _read(_filled(hollow, {key: merge(versions, "--union") for key, versions in rows.items()}), old)
    declared = _read(splice(union.text.data, flatten(union.text.data, _declarations(union, base, old, new))), old)
    merged = {key: merge(versions) for key, versions in rows.items()}
    return Merged(_filled(declared, merged), sum(item.conflicts for item in merged.values()), aligned=True)


def _read(data: bytes, like: Source) -> Source:
    return Source(data, like.config, like.headers)


def _filled(source: Source, initializers: Mapping[Identity, Merged]) -> bytes:
    edits = []
    for key, table in identities(source).items():
        rows = initializers[key].data.removesuffix(source.text.newline)
        # A conflict marker needs a line of its own.
        before, after = (
            source.text.newline * marker for marker in (not rows.startswith(b"{"), not rows.endswith(b"}"))
        )
        edits.append(Edit(*table.initializer, before + rows + after))
    return splice(source.text.data, sorted(edits))


def _frame(
    source: Source, own: dict[Identity, Table], base: Source, old: Source, targets: dict[Identity, Table]
) -> bytes:
    """The file with empty tables. A migrated one also takes the old names, and loses the declarations it had left."""
    edits = set()
    for key, table in own.items():
        name, uses = targets[key].name, source.uses(table).found
        edits |= {Edit(*table.initializer, b"{}"), Edit(table.name_start, table.name_start + len(table.name), name)}
        if name != table.name:
            outside = (use for use in uses if not table.initializer.holds(use.start))
            edits |= {Edit(use.start - len(use.qualifier), use.end, name) for use in outside}
    if source is not old:
        known = {base.text.data[start:end] for start, end in _comments_of_declarations(base)}
        comments = [
            span for span in _comments_of_declarations(source) if source.text.data[span.start : span.end] in known
        ]
        edits.update(deletions(source, [*comments, *(declaration[:2] for declaration in source.declarations)]))
    return splice(source.text.data, flatten(source.text.data, edits))


def _comments_of_declarations(source: Source) -> Iterator[Span]:
    text = source.text
    for declaration in source.declarations:
        above = text.comments_in(text.previous_code(declaration.start), declaration.start)
        yield from (comment for comment in above if text.starts_line(comment.start))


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


def _without_moved_comments(rows: Versions) -> Versions:
    """The old version has them at its declarations."""
    base, old, new = rows
    moved = set(_COMMENT_LINE.findall(base)) - set(_COMMENT_LINE.findall(old))
    base, new = (_COMMENT_LINE.sub(lambda line: b"" if line[1] in moved else line[0], text) for text in (base, new))
    return Versions(base, old, new)


def _declarations(result: Source, base: Source, old: Source, new: Source) -> Iterator[Edit]:
    """Declares what the change needs declared, and drops the declarations of what it removed."""
    text, lookup = result.text, Lookup(result)
    declared = {declaration.kernel.key: declaration for declaration in result.declarations}
    before = {(entry.kernel, entry.guards) for table in old.tables for entry in table.entries}
    added = [item for item in new.declarations if item.kernel.key not in declared.keys() | _declared(base)]
    for table in result.tables:
        levels = lookup.levels_of(table)
        usable = [item for item in result.declarations if covers(item.guards, table.guards)]
        anchor: Declaration | None = next((item for item in usable if item.namespace == lookup.context(table)), None)
        wanted = []
        for entry in table.entries:
            if entry.kernel and (own := declared.get(entry.kernel.key)) and covers(own.guards, table.guards):
                anchor = own
            elif entry.kernel and (entry.kernel, entry.guards) not in before:
                found = lookup.find(entry.kernel.key, levels, entry.start, entry.guards)[1]
                wanted += [] if found and own else [(anchor, entry.kernel)]
        # Declarations that the change itself added go to the first table of their namespace.
        own_new = [item.kernel for item in added if item.namespace == (anchor.namespace if anchor else table.namespace)]
        wanted += [(anchor, kernel) for kernel in own_new if kernel not in (kernel for _, kernel in wanted)]
        added = [item for item in added if item.kernel not in own_new]
        head = text.line_start(text.lead_start(table.function.item.start if table.function else table.start))
        for after, kernel in wanted:
            place = text.next_line(after.end) if after else head
            yield Edit(place, place, f"class {kernel};".encode() + text.newline)
    needed = _registered(result) | {reference.kernel.key for reference in result.references if reference.kernel}
    gone = (_registered(old) | _declared(base)) - needed - _declared(new)
    yield from deletions(result, (declared[key][:2] for key in gone & declared.keys()))


def _registered(source: Source) -> set[bytes]:
    return {entry.kernel.key for table in source.tables for entry in table.entries if entry.kernel}


def _declared(source: Source) -> set[bytes]:
    return {declaration.kernel.key for declaration in source.declarations}
