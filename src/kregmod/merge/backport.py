"""Carries a change that was made to a migrated file over to a version that lacks the migration.

This is a backport to an old branch, or a revert of the migration. Migrating that version would undo its own state,
and leave it without the header and the scripts that a migrated file needs.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

from kregmod.cpp.text import Span, squeeze
from kregmod.engine.edits import Edit, flatten, splice
from kregmod.engine.tidy import deletions
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.merge.declaring import comments_above, with_declarations
from kregmod.merge.identity import Identity, identities
from kregmod.merge.text_merge import Merged, Versions

Merge = Callable[..., Merged]  # takes the base, the old and the new version, and options of `git merge-file`

_NAME = re.compile(rb"\w+\([\w\s,]*\)>")
_COMMENT_LINE = re.compile(rb"(?m)^[ \t]*(//.*)\n")


def carry_over(base: Source, old: Source, new: Source, merge: Merge) -> Merged | None:
    """Merges the entries of each table apart from the rest of the file, since the tables have other places.

    Entries may conflict. None if the rest does, or the versions do not have the same tables.
    """
    sources = (base, old, new)
    tables = [identities(source) for source in sources]
    if not tables[0].keys() == tables[1].keys() == tables[2].keys():
        return None
    frame = merge(Versions(*(_frame(source, base, old) for source in sources)))
    if frame.conflicts:
        return None
    hollow = _read(frame.data, old)
    if identities(hollow).keys() != tables[1].keys():
        return None
    merged = {}
    unions = {}
    for key, target in tables[1].items():
        texts = []
        for source, own in zip(sources, tables, strict=True):
            texts.append(_initializer(source, own[key], old, target))
        rows = _without_moved_comments(_wrapped_like_old(Versions(*texts)))
        merged[key] = merge(rows)
        unions[key] = merge(rows, "--union")
    # Whichever way a conflict is resolved, its kernels are declared.
    union = _read(_filled(hollow, unions), old)
    declared = _read(with_declarations(union, base, old, new), old)
    conflicts = sum(item.conflicts for item in merged.values())
    return Merged(_filled(declared, merged), conflicts, aligned=True)


def _read(data: bytes, like: Source) -> Source:
    return Source(data, like.config, like.headers)


def _filled(source: Source, initializers: Mapping[Identity, Merged]) -> bytes:
    newline = source.text.newline
    edits = []
    for key, table in identities(source).items():
        rows = initializers[key].data.removesuffix(newline)
        # A conflict marker needs a line of its own.
        if not rows.startswith(b"{"):
            rows = newline + rows
        if not rows.endswith(b"}"):
            rows += newline
        edits.append(Edit(*table.initializer, rows))
    return splice(source.text.data, sorted(edits))


def _frame(source: Source, base: Source, old: Source) -> bytes:
    """The file with empty tables. A migrated one also takes the old names, and loses the declarations it had left."""
    targets = identities(old)
    edits = set()
    for key, table in identities(source).items():
        edits.add(Edit(*table.initializer, b"{}"))
        if targets[key].name != table.name:
            edits.update(_renamed(source, table, targets[key].name))
    if source is not old:
        edits.update(deletions(source, _leftovers(source, base)))
    return splice(source.text.data, flatten(source.text.data, edits))


def _renamed(source: Source, table: Table, name: bytes) -> Iterator[Edit]:
    yield Edit(table.name_start, table.name_start + len(table.name), name)
    for use in source.uses(table).found:
        if not table.initializer.holds(use.start):
            yield Edit(use.start - len(use.qualifier), use.end, name)


def _leftovers(source: Source, base: Source) -> Iterator[Span]:
    """The declarations of a migrated version, with those of their comments that the base has too."""
    known = set()
    for declaration in base.declarations:
        for start, end in comments_above(base, declaration):
            known.add(base.text.data[start:end])
    for declaration in source.declarations:
        yield Span(declaration.start, declaration.end)
        for comment in comments_above(source, declaration):
            if source.text.data[comment.start : comment.end] in known:
                yield comment


def _initializer(source: Source, table: Table, old: Source, target: Table) -> bytes:
    """The entries in the spelling and indentation of the old version."""
    text = source.text
    rows = text.data[table.initializer.start : table.initializer.end]
    target_is_inlined = any(entry.keyword and not entry.wrapper for entry in target.entries)
    if source is not old and not target_is_inlined:
        rows = re.sub(rb"(\b%b<\s*)(class |struct )([^<>]*)" % source.template, _without_keyword, rows)
    indent = text.indent(table.start)
    wanted = old.text.indent(target.start)
    if indent != wanted:
        rows = re.sub(rb"\n%b(?![\r\n#])" % indent, b"\n" + wanted, rows)
    return rows + text.newline


def _without_keyword(entry: re.Match[bytes]) -> bytes:
    template, keyword, name = entry.groups()
    if re.match(rb"\w+\(\s*\n", name):  # its further lines are not aligned to the first
        return template + name
    return template + re.sub(rb" {%d}(?=\w)" % len(keyword), b"", name)


def _wrapped_like_old(rows: Versions) -> Versions:
    """The migration rewraps entries that `class` makes too long."""
    in_old = {squeeze(name): name for name in _NAME.findall(rows.ours)}

    def as_in_old(name: re.Match[bytes]) -> bytes:
        return in_old.get(squeeze(name[0]), name[0]) if name[0] in rows.base else name[0]

    return Versions(_NAME.sub(as_in_old, rows.base), rows.ours, _NAME.sub(as_in_old, rows.theirs))


def _without_moved_comments(rows: Versions) -> Versions:
    """The old version has them at its declarations."""
    base, old, new = rows
    moved = set(_COMMENT_LINE.findall(base)) - set(_COMMENT_LINE.findall(old))

    def unless_moved(line: re.Match[bytes]) -> bytes:
        return b"" if line[1] in moved else line[0]

    return Versions(_COMMENT_LINE.sub(unless_moved, base), old, _COMMENT_LINE.sub(unless_moved, new))
