"""Puts new rows between the lines of a file, inside the #if blocks that they need, and takes old ones out."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, beyond, equivalent, implies
from kregmod.cpp.preprocessor import Conditional
from kregmod.cpp.spans import Span, blank, end_of
from kregmod.cpp.text import Text
from kregmod.engine.draft import Draft
from kregmod.sync.writing.listing import Anchor

_DEFINED = re.compile(r"(!?)defined\((\w+)\)")
_NEGATED = re.compile(r"!\((!?)(defined\(\w+\))\)")  # the guard of an #else, such as !(defined(A))
_BLANKS = re.compile(rb"[ \t]*")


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
