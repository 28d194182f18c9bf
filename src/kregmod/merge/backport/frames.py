"""Merges the entries of each table apart from the rest of the file, in which the table may have another place."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from kregmod.engine.edits import Edit, splice
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.merge.styles import Identity, identities, kernel_keys
from kregmod.merge.text_merge import Merged, Versions

Merge = Callable[..., Merged]  # takes the base, the old and the new version, and options of `git merge-file`

_COMMENT_LINE = re.compile(rb"(?m)^[ \t]*(//.*)\n")


class MergedApart(NamedTuple):
    union: bytes  # the file, with both sides of each conflict among entries
    marked: list[tuple[bytes, bytes]]  # the entries of each such table, and the same with conflict markers
    conflicts: int

    def with_conflicts(self, data: bytes) -> bytes:
        """For `union`, or a text that differs from it outside the tables."""
        for union, marked in self.marked:
            data = data.replace(union, marked, 1)
        return data


def merge_apart(base: Source, old: Source, new: Source, merge: Merge) -> MergedApart | None:
    """Entries may conflict. None if the rest does."""
    in_base = identities(base)
    in_old, in_new = _counterparts(in_base, old), _counterparts(in_base, new)
    stand_ins: dict[Table, bytes] = {}
    rows: dict[bytes, Versions] = {}
    for key, table in in_base.items():
        if key not in in_old:
            continue
        target = in_old[key]
        changed = _rows(new, in_new[key], old, target) if key in in_new else b""
        base_rows = _rows(base, table, old, target)
        old_rows = _rows(old, target, old, target)
        texts = _without_moved_comments(Versions(base_rows, old_rows, changed))
        if key in in_new:
            mark = b"{/* kregmod: table %d */}" % len(rows)
            rows[mark] = texts
            stand_ins.update({table: mark, target: mark, in_new[key]: mark})
        else:
            stand_ins[table] = texts.base.removesuffix(base.text.newline)
    frame = merge(Versions(_frame(base, stand_ins), _frame(old, stand_ins), _frame(new, stand_ins)))
    if frame.conflicts:
        return None
    for mark in rows:
        if frame.data.count(mark) != 1:
            return None
    return _filled(frame.data, rows, merge, old.text.newline)


def _counterparts(in_base: Mapping[Identity, Table], side: Source) -> dict[Identity, Table]:
    """By the base's identities. If one table is gone and one with some of its kernels is new, that is a renaming."""
    tables = identities(side)
    gone, fresh = in_base.keys() - tables.keys(), tables.keys() - in_base.keys()
    if len(gone) == len(fresh) == 1:
        key, table = gone.pop(), tables[fresh.pop()]
        if kernel_keys(in_base[key].entries) & kernel_keys(table.entries):
            tables[key] = table
    return tables


def _frame(source: Source, stand_ins: Mapping[Table, bytes]) -> bytes:
    edits = []
    for table in source.tables:
        if table in stand_ins:
            edits.append(Edit(*table.initializer, stand_ins[table]))
    return splice(source.text.data, edits)


def _rows(source: Source, table: Table, old: Source, target: Table) -> bytes:
    """The entries, indented as the old version's."""
    text = source.text
    rows = text.data[table.initializer.start : table.initializer.end]
    indent, wanted = text.indent(table.start), old.text.indent(target.start)
    if indent != wanted:
        rows = re.sub(rb"\n%b(?![\r\n#])" % indent, b"\n" + wanted, rows)
    return rows + text.newline


def _without_moved_comments(rows: Versions) -> Versions:
    """The old version has them at its declarations."""
    base, old, new = rows
    moved = set(_COMMENT_LINE.findall(base)) - set(_COMMENT_LINE.findall(old))

    def unless_moved(line: re.Match[bytes]) -> bytes:
        return b"" if line[1] in moved else line[0]

    return Versions(_COMMENT_LINE.sub(unless_moved, base), old, _COMMENT_LINE.sub(unless_moved, new))


def _filled(frame: bytes, rows: Mapping[bytes, Versions], merge: Merge, newline: bytes) -> MergedApart:
    marked = []
    conflicts = 0
    for mark, texts in rows.items():
        merged = merge(texts)
        union = (merge(texts, "--union") if merged.conflicts else merged).data.removesuffix(newline)
        frame = frame.replace(mark, union)
        if merged.conflicts:
            marked.append((union, _on_own_lines(merged.data.removesuffix(newline), newline)))
            conflicts += merged.conflicts
    return MergedApart(frame, marked, conflicts)


def _on_own_lines(rows: bytes, newline: bytes) -> bytes:
    """A conflict marker needs a line of its own."""
    if not rows.startswith(b"{"):
        rows = newline + rows
    if not rows.endswith(b"}"):
        rows += newline
    return rows
