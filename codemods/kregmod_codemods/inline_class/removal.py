"""Removes declarations, and carries their comments over to the entries."""

from __future__ import annotations

import re

from kregmod.cpp.preprocessor import CONDITIONAL, OPENING
from kregmod.cpp.spans import Span
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Declaration, Entry, Table
from kregmod.kernels.tables.commented import commented_declarations, commented_entries
from kregmod_codemods.inline_class import prose
from kregmod_codemods.inline_class.messages import STALE_COMMENT
from kregmod_codemods.inline_class.prose import HEADING, PINNED, Paragraph, wording

_OPENS_NAMESPACES = re.compile(rb"(?:\s*namespace[\w\s:]*\{)*\s*")
_NAMESPACE_HEAD = re.compile(rb"\bnamespace[\w\s:]*\{\Z")
_LONGEST_HEAD = 400
_BLANK_LINE = re.compile(rb"\n[ \t]*\r?\n")


def remove_declarations(draft: Draft, tables: list[Table], going: dict[int, Entry | None]) -> None:
    """`going` has the start of each declaration, and the entry that takes over its comments."""
    draft.counts["declarations_removed"] += len(going)
    commented = list(commented_declarations(draft.source))
    if commented and not draft.is_scraped:
        going = going | _with_entries(draft, tables, commented)
    not_prose: set[Span] = set()
    for declaration in commented:
        not_prose.update(draft.text.comments_in(declaration.start, declaration.end))
    if going:
        remover = _Remover(draft, going, not_prose, prose.said_in(draft, tables))
        for block in _blocks(draft, sorted(draft.source.declarations + commented)):
            remover.remove(block)
    for comment in draft.text.comments_in(0, len(draft.text.data)):
        if comment not in not_prose and prose.teaches_old_style(draft, *comment):
            draft.report(STALE_COMMENT, comment.start, "this comment shows the old style")


def _with_entries(draft: Draft, tables: list[Table], declarations: list[Declaration]) -> dict[int, Entry]:
    """The commented-out declarations that have an entry; one that is commented out too comes first."""
    candidates: list[Entry] = []
    for table in tables:
        candidates += commented_entries(draft.source, table)
    for table in tables:
        candidates += table.entries
    entries: dict[bytes, Entry] = {}
    for entry in candidates:
        if entry.kernel:
            entries.setdefault(entry.kernel.key, entry)
    found = {}
    for declaration in declarations:
        if declaration.kernel.key in entries:
            found[declaration.start] = entries[declaration.kernel.key]
    return found


def _blocks(draft: Draft, declarations: list[Declaration]) -> list[list[Declaration]]:
    """Runs of declarations with nothing but comments and conditionals between them."""
    blocks: list[list[Declaration]] = []
    for declaration in declarations:
        if blocks and not _is_divided(draft, blocks[-1][-1].end, declaration.start):
            blocks[-1].append(declaration)
        else:
            blocks.append([declaration])
    return blocks


def _is_divided(draft: Draft, start: int, end: int) -> bool:
    text = draft.text
    if text.data[start:end].isspace():  # nearly always
        return False
    if text.code[start:end].strip():
        return True
    return any(directive.name not in CONDITIONAL for directive in text.directives_in(start, end))


class _Remover:
    def __init__(self, draft: Draft, going: dict[int, Entry | None], not_prose: set[Span], said: set[bytes]) -> None:
        self._draft = draft
        self._text = draft.text
        self._going = going
        self._not_prose = not_prose
        self._said = said

    def remove(self, block: list[Declaration]) -> None:
        top = self._top(block)
        whole = all(item.start in self._going or item.commented for item in block)
        if whole:
            self._drop_heading(top)
        for paragraph in self._prose(top, block[0].start):
            self._carry(paragraph, block[0], drop_heading=whole)
        for previous, following in zip(block, (*block[1:], None), strict=True):
            stop = following.start if following else self._text.next_code(previous.end)
            if self._text.data.find(b"/", previous.start, stop) >= 0:
                self._remove_with_own_comments(previous)
                self._carry_between(previous, following, stop, drop_heading=whole)
            elif previous.start in self._going:
                self._draft.delete(previous.start, previous.end)

    def _prose(self, start: int, end: int) -> list[Paragraph]:
        """The paragraphs between two offsets that stand on lines of their own."""
        text = self._text
        comments = []
        for comment in text.comments_in(start, end):
            if comment not in self._not_prose and text.starts_line(comment.start) and text.ends_line(comment.end):
                comments.append(comment)
        return prose.paragraphs(self._draft, comments)

    def _top(self, block: list[Declaration]) -> int:
        """Where the comments above the block start, also above an #if that holds only declarations."""
        text, source = self._text, self._draft.source
        depth_after = len(source.guards_at(text.next_code(block[-1].end)))
        top = text.lead_start(block[0].start)
        while True:
            line = text.line_start(top)
            above = text.directives_in(text.line_start(max(line - 1, 0)), line)
            if not above or above[0].name not in OPENING or depth_after > len(source.guards_at(above[0].start)):
                return top
            top = text.lead_start(above[0].start)

    def _drop_heading(self, top: int) -> None:
        """A bare heading may stand further up, above a blank line, an #if or the opening of a namespace."""
        text = self._text
        start = text.previous_code(top)
        if head := _NAMESPACE_HEAD.search(text.code, max(start - _LONGEST_HEAD, 0), start):
            start = text.previous_code(head.start())
        paragraphs = self._prose(start, top)
        if not paragraphs:
            return
        start, end = paragraphs[-1][0].start, paragraphs[-1][-1].end
        if HEADING.fullmatch(text.data, start, end) and _OPENS_NAMESPACES.fullmatch(text.code, end, top):
            self._draft.delete(start, end)

    def _remove_with_own_comments(self, declaration: Declaration) -> None:
        if declaration.start not in self._going:
            return
        text = self._text
        entry = self._going[declaration.start]
        end = text.trail_end(declaration.end)
        if declaration.commented:
            end = max(end, text.line_end(declaration.end))
        elif inner := text.comments_in(declaration.start, declaration.end):
            comments = [text.data[start:stop] for start, stop in inner]
            if not entry or not self._write_above(entry, comments):
                self._draft.counts["declarations_removed"] -= 1
                return  # its comments have nowhere to go
        trailing = text.data[declaration.end : end].strip()
        if trailing and not (entry and self._hand_over(trailing, end, entry)):
            end = text.data.index(trailing, declaration.end)  # the comment stays where it is
        self._draft.delete(declaration.start, end)

    def _hand_over(self, comment: bytes, end: int, entry: Entry) -> bool:
        """Whether the entry now says what a trailing comment said."""
        if wording(comment) in prose.said_at(self._draft, entry):
            return True
        if PINNED.search(comment) or not self._text.ends_line(end):
            return False
        return self._write_above(entry, [comment])

    def _write_above(self, entry: Entry, comments: list[bytes]) -> bool:
        place = prose.line_above(self._draft, entry)
        if place is None:
            return False
        indent = self._text.indent(entry.start)
        self._draft.insert_lines(place, [indent + comment for comment in comments])
        return True

    def _carry_between(
        self, previous: Declaration, following: Declaration | None, stop: int, *, drop_heading: bool
    ) -> None:
        for paragraph in self._prose(previous.end, stop):
            if self._closes(paragraph, previous, stop):
                self._carry(paragraph, previous, below=True)
            elif following:
                self._carry(paragraph, following, drop_heading=drop_heading)

    def _closes(self, paragraph: Paragraph, previous: Declaration, stop: int) -> bool:
        """A comment that touches only the declaration above it closes what stands there."""
        text = self._text
        if text.next_line(text.trail_end(previous.end)) != text.line_start(paragraph[0].start):
            return False
        end = paragraph[-1].end
        for directive in text.directives_in(end, stop):
            if directive.name not in OPENING:  # the branch ends
                return True
        return _BLANK_LINE.match(text.data, text.next_line(end) - 1) is not None

    def _carry(
        self, paragraph: Paragraph, owner: Declaration, *, below: bool = False, drop_heading: bool = False
    ) -> None:
        draft, text = self._draft, self._text
        while paragraph and HEADING.fullmatch(text.data, *paragraph[0]):
            if drop_heading:
                draft.delete(*paragraph[0])
            paragraph = paragraph[1:]
        entry = self._going.get(owner.start)
        if not paragraph or not entry:
            return
        start, end = paragraph[0].start, paragraph[-1].end
        if PINNED.search(text.data, start, end) or prose.teaches_old_style(draft, start, end):
            return
        if not prose.is_said(draft, paragraph, self._said):
            place = prose.line_below(draft, entry) if below else prose.line_above(draft, entry)
            if place is None:
                return
            indent = text.indent(entry.start)
            moved = text.data[start:end].replace(b"\n" + text.indent(start), b"\n" + indent)
            draft.insert_lines(place, [indent + moved])
        draft.delete(start, end)
