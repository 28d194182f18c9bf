"""Puts new rows between the lines of a file, inside the #if blocks that they need, and takes old ones out."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, beyond, equivalent, implies
from kregmod.cpp.preprocessor import Conditional
from kregmod.cpp.text import Span, Text, blank, end_of
from kregmod.engine.draft import Draft
from kregmod.engine.edits import Edit
from kregmod.kernels.model import Table
from kregmod.sync.listing import Anchor, nearest

_DEFINED = re.compile(r"(!?)defined\((\w+)\)")
_NEGATED = re.compile(r"!\((!?)(defined\(\w+\))\)")  # the guard of an #else, such as !(defined(A))
_BLANKS = re.compile(rb"[ \t]*")
_INDENT = b"    "
_BEFORE_A_COMMENT = 2  # blanks


class NewRow(NamedTuple):
    order: tuple[object, ...]  # among the rows of one gap
    lines: list[bytes]
    guards: Guards  # that it needs besides the gap's
    heading: tuple[bytes, ...] = ()  # the lines of a new heading that it stands under
    outer_indent: bytes | None = None  # of its table's head, which a heading above a directive takes


def with_directives(text: Text, rows: list[NewRow]) -> list[bytes]:
    lines: list[bytes] = []
    opened: Guards = ()
    heading: tuple[bytes, ...] = ()
    for row in sorted(rows, key=lambda row: row.order):
        starts_section = row.heading != heading
        while opened and (starts_section or opened != row.guards[: len(opened)]):
            lines.append(b"#endif")
            opened = opened[:-1]
        if starts_section:
            heading = row.heading
            lines += _heading_above(row)
        for guard in row.guards[len(opened) :]:
            lines.append(_directive(text, guard))
        opened = row.guards
        lines += row.lines
    return lines + [b"#endif"] * len(opened)


def _heading_above(row: NewRow) -> list[bytes]:
    if not row.guards or row.outer_indent is None:
        return list(row.heading)
    lines = []
    for line in row.heading:
        lines.append(row.outer_indent + line.lstrip() if line else line)
    return lines


def _directive(text: Text, guard: str) -> bytes:
    """`#ifdef A` or `#if defined(A)`: as the file writes this condition, else as it writes others."""
    simple = _DEFINED.fullmatch(guard)
    if simple and _prefers_ifdef(text, simple[2].encode()):
        keyword = b"#ifndef " if simple[1] else b"#ifdef "
        return keyword + simple[2].encode()
    return b"#if " + guard.encode()


def _prefers_ifdef(text: Text, macro: bytes) -> bool:
    of_any = []
    of_macro = []
    for directive in text.directives:
        if directive.name.startswith(b"if"):
            of_any.append(directive.name)
            if macro in directive.body:
                of_macro.append(directive.name)
    names = of_macro or of_any
    return 2 * names.count(b"if") <= len(names)


def tidied(guards: Guards) -> Guards:
    """`!defined(A)` for the `!(defined(A))` of an #else."""
    result = []
    for guard in guards:
        negated = _NEGATED.fullmatch(guard)
        if negated:
            result.append(negated[2] if negated[1] else f"!{negated[2]}")
        else:
            result.append(guard)
    return tuple(result)


class Gap(NamedTuple):
    """Where new rows go. It is the start of a line, unless code shares the line."""

    offset: int
    guards: Guards  # those that hold there


class Lines:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._text = draft.text
        self._source = draft.source
        self._new: dict[int, list[NewRow]] = defaultdict(list)
        self._removed: list[Span] = []

    def gap_at(self, anchor: Anchor, guards: Guards, within: int) -> Gap:
        """It leaves the #if blocks that start after `within`, and that `guards` do not imply."""
        if anchor.is_before:
            return self._gap_before(anchor.row.start, guards, within)
        if anchor.heading:  # the new one stands in no block that its model is outside of
            shared = self._source.guards_at(max(within, 0))
            for guard in self._source.guards_at(anchor.heading.start):
                if implies(guards, (guard,)):
                    shared += (guard,)
            guards = shared
        return self.gap_after(anchor.row.end, guards, within)

    def gap_after(self, end: int, guards: Guards, within: int) -> Gap:
        text = self._text
        end = text.trail_end(self.past_comma(end))
        offset = text.next_line(end) if text.ends_line(end) else end_of(_BLANKS, text.data, end)
        for conditional in self._blocks_to_leave(offset, guards, within):
            offset = text.next_line(conditional.span.end)
        return self._joining(offset, guards)

    def _gap_before(self, start: int, guards: Guards, within: int) -> Gap:
        text = self._text
        offset = text.line_start(start) if text.starts_line(start) else start
        for conditional in self._blocks_to_leave(offset, guards, within):
            offset = text.line_start(conditional.span.start)
        return Gap(offset, self._source.guards_at(offset))

    def past_comma(self, end: int) -> int:
        following = self._text.next_code(end)
        is_own = self._text.code.startswith(b",", following) and not self._text.directives_in(end, following)
        return following + 1 if is_own else end

    def _blocks_to_leave(self, offset: int, guards: Guards, within: int) -> list[Conditional]:
        """Inner ones first."""
        blocks = []
        for conditional in self._source.preprocessor.conditionals:
            if conditional.span.start > within and conditional.span.start < offset < conditional.span.end:
                blocks.append(conditional)
        depth = len(self._source.guards_at(offset))
        leaving = []
        for conditional in blocks:
            if not implies(guards, self._source.guards_at(offset)[:depth]):
                leaving.append(conditional)
            depth -= 1
        return leaving

    def _joining(self, offset: int, guards: Guards) -> Gap:
        """If a block under just these guards starts at `offset`, the row goes to its end."""
        here = self._source.guards_at(offset)
        if not beyond(guards, here):
            return Gap(offset, here)
        for conditional in self._source.preprocessor.conditionals:
            if conditional.span.start >= offset and not self._text.data[offset : conditional.span.start].strip():
                for _, body in conditional.branches():
                    inside = self._source.guards_at(body.start)
                    code = self._text.code[body.start : body.end]
                    is_flat = b"{" not in code and b"}" not in code
                    if is_flat and equivalent(inside, here + guards):
                        return Gap(self._text.line_start(body.end), inside)
        return Gap(offset, here)

    def add(self, gap: Gap, row: NewRow) -> None:
        self._new[gap.offset].append(row)

    def remove(self, start: int, end: int, *, keeps_comments: bool = True) -> None:
        """With its comma. The comments in it and at the end of its line get lines of their own."""
        span = self._with_trail(start, end)
        self._removed.append(span)
        if keeps_comments and (comments := self.comments_of(start, end)):
            offset = self._text.line_start(start) if self._text.starts_line(start) else start
            self._new[offset].append(NewRow((-1,), [self._text.indent(start) + line for line in comments], ()))

    def comments_of(self, start: int, end: int) -> list[bytes]:
        return [self._text.data[slice(*span)] for span in self._text.comments_in(*self._with_trail(start, end))]

    def _with_trail(self, start: int, end: int) -> Span:
        return Span(start, self._text.trail_end(self.past_comma(end)))

    @property
    def gaps(self) -> list[int]:
        return list(self._new)

    def write(self) -> None:
        self._join_gaps()
        for offset, rows in self._new.items():
            self._insert(offset, with_directives(self._text, rows))
        for span in self._removed:
            self._delete(span)

    def _join_gaps(self) -> None:
        """Rows that only removed lines divide become one run, so that they share their #if blocks."""
        text = self._text
        past_removal = {}
        for span in self._removed:
            if text.starts_line(span.start) and text.ends_line(span.end):
                past_removal[text.line_start(span.start)] = text.next_line(span.end)
        joined: dict[int, list[NewRow]] = defaultdict(list)
        for offset, rows in self._new.items():
            last = following = offset
            while following in past_removal:
                following = past_removal[following]
                if following in self._new:
                    last = following
            for row in rows:
                joined[last].append(row._replace(order=(offset, *row.order)))
        self._new = joined

    def _insert(self, offset: int, lines: list[bytes]) -> None:
        text = self._text
        if offset == text.line_start(offset):
            self._draft.insert_lines(offset, lines)
            return
        start = text.line_start(offset)
        before = bytearray(text.data[start:offset])
        for span in self._removed:
            if span.end > start and span.start < offset:
                blank(before, max(span.start - start, 0), span.end - start)
        kept = len(text.data[start:offset].rstrip())
        opening = [b""] if before.strip() else []
        for span in self._removed:
            if start + kept <= span.end <= offset:
                kept = offset - start  # the removal takes the blanks
                break
        self._draft.replace(start + kept, offset, text.newline.join([*opening, *lines, self.indent_for(offset)]))

    def indent_for(self, offset: int) -> bytes:
        """For the code at `offset`, once it starts a line. A table's closing brace stands under its head."""
        for table in self._source.tables:
            if offset == table.initializer.end - 1:
                return self._text.indent(table.start)
        return self._text.indent(offset)

    def _delete(self, span: Span) -> None:
        text = self._text
        following = end_of(_BLANKS, text.data, span.end)
        if not text.starts_line(span.start):
            self._draft.replace(span.start, following, b"")
        elif not text.ends_line(span.end):  # as in `entry};`
            resumed = b"" if following in self._new else self.indent_for(following)
            self._draft.replace(text.line_start(span.start), following, resumed)
        elif self._is_near_new_rows(span):  # the engine would tidy away an #if block or a blank line that they need
            self._draft.replace(text.line_start(span.start), text.next_line(span.end), b"")
        else:
            self._draft.delete(*span)

    def _is_near_new_rows(self, span: Span) -> bool:
        if self._text.line_start(span.start) in self._new or self._text.next_line(span.end) in self._new:
            return True
        branches = self._source.preprocessor.branches_at
        here = branches(span.start)
        if not here:
            return False
        return any(branches(offset)[: len(here)] == here for offset in self._new)


def entry_indent(text: Text, table: Table, offset: int) -> bytes:
    """That of the nearest entry which starts a line."""
    for entry in nearest(table.entries, offset):
        if text.starts_line(entry.start):
            return text.indent(entry.start)
    return text.indent(table.start) + _INDENT


def reindent_comments(draft: Draft, tables: list[Table]) -> None:
    """A comment in a table is indented like the entry below it, but like the table's head above a directive."""
    old = draft.text
    shifts = _Shifts(draft.edits())
    new = Text(draft.result())
    for table in tables:
        for comment in old.comments_in(*table.initializer):
            start = shifts.of(comment.start)
            if start is None or not old.starts_line(comment.start):
                continue
            is_above = _is_above_directive(new, start)
            if is_above != _is_above_directive(old, comment.start):
                indent = old.indent(table.start) if is_above else entry_indent(old, table, comment.start)
                draft.replace(old.line_start(comment.start), comment.start, indent)


def realign_comments(draft: Draft) -> None:
    """Comments at the ends of adjacent lines share a column. Those that were not so aligned stay as they are."""
    old = draft.text
    shifts = _Shifts(draft.edits())
    before = _paddings(old)
    after = _paddings(Text(draft.result()))
    for start, padding in before.items():
        moved = shifts.of(start)
        if moved is None or after.get(moved, padding) == padding:
            continue
        blanks = start - padding
        is_aligned = old.data[blanks:start].isspace() and not old.data[blanks - 1 : blanks].isspace()
        if is_aligned and shifts.of(blanks) is not None:
            draft.replace(blanks, start, b" " * after[moved])


def _paddings(text: Text) -> dict[int, int]:
    """For each comment after code, by its start, the number of blanks that aligns it with its neighbours."""
    groups: list[dict[int, int]] = []
    following_line = -1
    for start, end in text.comments:
        line = text.line_start(start)
        if not text.data.startswith(b"//", start) or not text.code[line:start].strip():
            continue
        if line != following_line:
            groups.append({})
        groups[-1][start] = len(text.data[line:start].rstrip())
        following_line = text.next_line(end)
    paddings = {}
    for widths in groups:
        column = max(widths.values()) + _BEFORE_A_COMMENT
        for start, width in widths.items():
            paddings[start] = column - width
    return paddings


def _is_above_directive(text: Text, offset: int) -> bool:
    return bool(text.directives_in(offset, text.next_code(offset)))


class _Shifts:
    """Where the bytes of a file are after some edits."""

    def __init__(self, edits: list[Edit]) -> None:
        self._edits = edits
        self._growth = [0, *accumulate(len(text) - (end - start) for start, end, text in edits)]

    def of(self, offset: int) -> int | None:
        """None if the edits take it away."""
        done = bisect_right(self._edits, offset, key=lambda edit: edit.end)
        is_taken = done < len(self._edits) and self._edits[done].start <= offset
        return None if is_taken else offset + self._growth[done]
