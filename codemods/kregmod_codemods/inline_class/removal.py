"""Removes declarations, and carries their comments over to the entries."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from kregmod.cpp.preprocessor import CONDITIONAL, OPENING
from kregmod.cpp.text import Span, Text
from kregmod.engine.draft import Draft
from kregmod.kernels.comments import commented_declarations
from kregmod.kernels.model import Declaration, Entry, Table
from kregmod_codemods import messages
from kregmod_codemods.inline_class.declarations import Redundant

_HEADING = re.compile(
    rb"(?i)\W*forward[ -]decl\w*(?: (?:of|for) (?:[\w-]+ ){0,4}(?:kernels?|class(?:es)?|ops|operators))?\W*"
)
_PINNED = re.compile(rb"clang-format o|NOLINT(?:BEGIN|END)|kregmod:|Copyright|SPDX-")
_TEACHES = re.compile(rb"(?<![<\w])class\s+(\w+)\s*\(")
_OPENS_NAMESPACES = re.compile(rb"(?:\s*namespace[\w\s:]*\{)*\s*")
_BLANK_LINE = re.compile(rb"\n[ \t]*\r?\n")
_WORDS = re.compile(rb"[A-Za-z0-9\x80-\xff]+|[-<>=!+?]+(?=[\w ])")


def remove_declarations(
    draft: Draft, tables: list[Table], redundant: list[Redundant], commented: list[Entry], *, scraped: bool
) -> None:
    source = draft.source
    going = {item.declaration.start: item.entry for item in redundant}
    draft.counts["declarations_removed"] += len(going)
    ghosts = list(commented_declarations(source))
    if ghosts and not scraped:
        live = [entry for table in tables for entry in table.entries if entry.kernel]
        entries = {entry.kernel.key: entry for entry in reversed(commented + live) if entry.kernel}
        going |= {ghost.start: entries[ghost.kernel.key] for ghost in ghosts if ghost.kernel.key in entries}
    remover = _Remover(draft, tables, going, ghosts)
    if going:
        for block in _blocks(draft.text, sorted(source.declarations + ghosts)):
            remover.remove(block)
    remover.report_old_teaching()


def _blocks(text: Text, declarations: list[Declaration]) -> Iterator[list[Declaration]]:
    """Runs of declarations with nothing but comments and conditionals between them."""
    others = (directive.start for directive in text.directives if directive.name not in CONDITIONAL)
    block: list[Declaration] = []
    other = -1
    for declaration in declarations:
        if block:
            while other < block[-1].end:
                other = next(others, len(text.data))
            if other < declaration.start or text.code[block[-1].end : declaration.start].strip():
                yield block
                block = []
        block.append(declaration)
    yield block


@cache
def _wording(comment: bytes) -> bytes:
    """What a comment says, without its markers, case and line breaks."""
    return b" ".join(_WORDS.findall(comment)).lower()


class _Remover:
    def __init__(self, draft: Draft, tables: list[Table], going: dict[int, Entry | None], ghosts: list[Declaration]):
        self._draft = draft
        self._text = text = draft.text
        self._going = going
        self._in_ghosts = {part.start for ghost in ghosts for part in text.comments_in(ghost.start, ghost.end)}
        self._said: set[bytes] = set()
        for table in tables if going else ():
            for paragraph in self._paragraphs(text.comments_in(*table.initializer)):
                self._said.update(_wording(text.data[start:end]) for start, end in paragraph)
                self._said.add(_wording(text.data[paragraph[0].start : paragraph[-1].end]))

    def _paragraphs(self, comments: list[Span]) -> list[list[Span]]:
        paragraphs: list[list[Span]] = []
        for comment in comments:
            gap = self._text.data[paragraphs[-1][-1].end : comment.start] if paragraphs else b"first"
            if gap.strip() or gap.count(b"\n") > 1:
                paragraphs.append([])
            paragraphs[-1].append(comment)
        return paragraphs

    def _prose(self, start: int, end: int) -> list[list[Span]]:
        """The paragraphs between two offsets that stand on lines of their own."""
        text = self._text
        comments = [item for item in text.comments_in(start, end) if item.start not in self._in_ghosts]
        return self._paragraphs([item for item in comments if text.starts_line(item[0]) and text.ends_line(item[1])])

    def remove(self, block: list[Declaration]) -> None:
        text, data = self._text, self._text.data
        top = self._top(block)
        whole = all(item.start in self._going or item.commented for item in block)
        if whole:
            self._drop_heading(top)
        for paragraph in self._prose(top, block[0].start):
            self._carry(paragraph, block[0], drop_heading=whole)
        for previous, following in zip(block, (*block[1:], None), strict=True):
            stop = following.start if following else text.next_code(previous.end)
            if data.find(b"/", previous.start, stop) < 0:
                if previous.start in self._going:
                    self._draft.delete(previous.start, previous.end)
                continue
            self._remove_with_trailing_comment(previous)
            for paragraph in self._prose(previous.end, stop):
                # A comment that touches only the declaration above it closes what stands there.
                touches = text.next_line(text.trail_end(previous.end)) == text.line_start(paragraph[0].start)
                ends_branch = any(item.name not in OPENING for item in text.directives_in(paragraph[-1].end, stop))
                if touches and (ends_branch or _BLANK_LINE.match(data, text.next_line(paragraph[-1].end) - 1)):
                    self._carry(paragraph, previous, below=True)
                elif following:
                    self._carry(paragraph, following, drop_heading=whole)

    def _top(self, block: list[Declaration]) -> int:
        """Where the comments above the block start, also above an #if that holds only declarations."""
        text = self._text
        top, limit = block[0].start, text.next_code(block[-1].end)
        guards_at = self._draft.source.preprocessor.guards_at
        while (line := text.line_start(top := text.lead_start(top))) > text.start:
            above = text.directives_in(text.line_start(line - 1), line)
            if not above or above[0].name not in OPENING or len(guards_at(limit)) > len(guards_at(above[0].start)):
                break
            top = above[0].start
        return top

    def _drop_heading(self, top: int) -> None:
        """A bare heading may stand further up, above a blank line, an #if or the opening of a namespace."""
        text = self._text
        block = self._draft.source.outline.block_at(top)
        opens = text.previous_code(top) == block.open + 1
        for paragraph in self._prose(text.previous_code(block.head if opens else top), top)[-1:]:
            span = Span(paragraph[0].start, paragraph[-1].end)
            if _HEADING.fullmatch(text.data, *span) and _OPENS_NAMESPACES.fullmatch(text.code, span.end, top):
                self._draft.delete(*span)

    def _remove_with_trailing_comment(self, declaration: Declaration) -> None:
        if declaration.start not in self._going:
            return
        text = self._text
        end = text.trail_end(declaration.end)
        if declaration.commented:
            end = max(end, text.line_end(declaration.end))
        comment = text.data[declaration.end : end].strip()
        entry = self._going[declaration.start]
        if not declaration.commented and (inner := text.comments_in(declaration.start, declaration.end)):
            place = self._place(entry) if entry else None
            if not entry or place is None:
                self._draft.counts["declarations_removed"] -= 1
                return  # its comments have nowhere to go
            self._draft.insert_lines(place, (self._indent(entry) + text.data[start:stop] for start, stop in inner))
        if comment and entry and _wording(comment) not in self._said_at(entry):
            place = self._place(entry)
            if place is None or _PINNED.search(comment) or not text.ends_line(end):
                entry = None
            else:
                self._draft.insert_lines(place, [self._indent(entry) + comment])
        if comment and not entry:
            end = text.data.index(comment, declaration.end)  # the comment stays where it is
        self._draft.delete(declaration.start, end)

    def _said_at(self, entry: Entry) -> set[bytes]:
        text = self._text
        near = text.comments_in(text.lead_start(entry.start), text.next_line(entry.end))
        return {_wording(text.data[start:end]) for start, end in near} | {
            _wording(text.data[entry.end : text.line_end(entry.end)].rpartition(b"//")[2])
        }

    def _carry(
        self, paragraph: list[Span], owner: Declaration, *, below: bool = False, drop_heading: bool = False
    ) -> None:
        text, data = self._text, self._text.data
        while paragraph and _HEADING.fullmatch(data, *paragraph[0]):
            if drop_heading:
                self._draft.delete(*paragraph[0])
            paragraph = paragraph[1:]
        entry = self._going.get(owner.start)
        if not paragraph or not entry:
            return
        start, end = paragraph[0].start, paragraph[-1].end
        if _PINNED.search(data, start, end) or self._teaches(Span(start, end)):
            return
        lines = [_wording(data[comment.start : comment.end]) for comment in paragraph]
        if _wording(data[start:end]) not in self._said and not all(line in self._said for line in lines if line):
            if (place := self._place(entry, below=below)) is None:
                return
            indent = self._indent(entry)
            moved = data[start:end].replace(b"\n" + text.indent(start), b"\n" + indent)
            self._draft.insert_lines(place, [indent + moved])
        self._draft.delete(start, end)

    def _place(self, entry: Entry, *, below: bool = False) -> int | None:
        """The line above or below the entry, unless the entry shares that edge with other code."""
        text = self._text
        start, following = text.line_start(entry.start), text.next_line(entry.end)
        if below:
            closed = text.code[entry.end : following].strip() in (b",", b"")
            return following if closed and text.trail_end(text.previous_code(following)) < following else None
        return None if text.data[start : entry.start].strip(b" \t/") else start

    def _indent(self, entry: Entry) -> bytes:
        return self._text.indent(entry.start)

    def _teaches(self, span: Span) -> bool:
        macros = self._draft.source.macros
        names = _TEACHES.findall(self._text.data, *span)
        return any(name in macros.naming or macros.is_class_name(name) for name in names)

    def report_old_teaching(self) -> None:
        data = self._text.data
        for comment in self._text.comments:
            if data.find(b"class", *comment) >= 0 and comment.start not in self._in_ghosts and self._teaches(comment):
                self._draft.report(messages.STALE_COMMENT, comment.start, "this comment shows the old style")
