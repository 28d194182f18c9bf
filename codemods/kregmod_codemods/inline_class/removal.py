"""Removes declarations, and carries their comments over to the entries."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

from kregmod.cpp.text import ADJACENT, OPENING, Span, Text, search_before
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Declaration, Entry, Table
from kregmod.kernels.names.references import fixed_part, is_class_name
from kregmod.kernels.tables.commented import commented_declarations, commented_entries
from kregmod.messages import Finding, Message
from kregmod.workspace.grouping import runs_of
from kregmod.workspace.search import searchable
from kregmod.workspace.tree import Tree
from kregmod_codemods.inline_class.keywords import EXAMPLE_NAME

STALE_COMMENT = Message(
    "stale-comment",
    "note",
    "A comment or a Markdown page teaches the style that the tables no longer have.",
    "Rewrite it: a new kernel needs only its entry.",
    f"// To add a kernel, first write class {EXAMPLE_NAME}; here.",
    f"// To add a kernel, write BuildKernelCreateInfo<class {EXAMPLE_NAME}> below.",
)
Paragraph = list[Span]  # comments on consecutive lines
# `// Forward declarations of op kernels.`
HEADING = re.compile(
    rb"""
    \W* forward [ -] decl \w*
    (?: [ ] (?:of|for) [ ] (?:[\w-]+[ ]){0,4} (?:kernels?|class(?:es)?|ops|operators) )?
    \W*
    """,
    re.VERBOSE | re.IGNORECASE,
)
PINNED = re.compile(rb"clang-format o|NOLINT(?:BEGIN|END)|kregmod:|Copyright|SPDX-")  # these never move
_DECLARES = re.compile(rb"class(?<![<\w]class)\s+(\w+)\s*\(")
# `class NAME(a);` or `<NAME(a)>,`, but not as in the macro that defines a kernel.
_OLD_STYLE = re.compile(rb"(?:\bclass\s+(?=\w+\([^()]*\);)|<(?=\w+\([^()]*\)>(?!\s*\()))(\w+)(?!.*\\$)")
_SPEAKS_OF_DECLARING = re.compile(rb"forward[ -]decl", re.IGNORECASE)
_WORDS = re.compile(rb"[A-Za-z0-9\x80-\xff]+|[-<>=!+?]+(?=[\w ])")
_OPENS_NAMESPACES = re.compile(rb"(?:\s*namespace[\w\s:]*\{)*\s*")
_NAMESPACE_HEAD = re.compile(rb"\bnamespace[\w\s:]*\{\Z")
_LONGEST_HEAD = 400
_BLANK_LINE = re.compile(rb"\n[ \t]*\r?\n")


@cache
def wording(comment: bytes) -> bytes:
    """What a comment says, without its markers, case and line breaks."""
    return b" ".join(_WORDS.findall(comment)).lower()


def paragraphs(draft: Draft, comments: list[Span]) -> list[Paragraph]:
    return runs_of(comments, lambda last, comment: ADJACENT.fullmatch(draft.text.data, last.end, comment.start))


def _whole(paragraph: Paragraph) -> Span:
    return Span(paragraph[0].start, paragraph[-1].end)


def said_in(draft: Draft, tables: list[Table]) -> set[bytes]:
    """The wording of each comment and paragraph in these tables."""
    comments = [comment for table in tables for comment in draft.text.comments_in(*table.initializer)]
    return {wording(span.of(draft.text.data)) for span in (*comments, *map(_whole, paragraphs(draft, comments)))}


def said_at(draft: Draft, entry: Entry) -> set[bytes]:
    """The wording of the comments above and beside an entry, which may be commented out itself."""
    text = draft.text
    beside = text.data[entry.end : text.line_end(entry.end)].rpartition(b"//")[2]
    comments = text.comments_in(text.lead_start(entry.start), text.next_line(entry.end))
    return {wording(beside), *(wording(comment.of(text.data)) for comment in comments)}


def teaches_old_style(draft: Draft, start: int, end: int) -> bool:
    """Whether a comment shows a forward declaration."""
    return any(map(draft.source.macros.names_kernels, _DECLARES.findall(draft.text.data, start, end)))


def stale_pages(tree: Tree) -> Iterator[Finding]:
    """The Markdown files that show a declaration or an entry without `class`, or speak of declaring one."""
    config = tree.config
    pages = filter(tree.is_selected, tree.ending_in(".md"))
    words = [config.entry_template.encode(), *map(fixed_part, config.class_name_macros)]
    for path in tree.files_with(pages, words):
        with suppress(OSError):
            for number, line in enumerate(searchable(tree.read(path) or b"").splitlines(), 1):
                shows_one = any(is_class_name(macro, config.class_name_macros) for macro in _OLD_STYLE.findall(line))
                speaks_of_one = _SPEAKS_OF_DECLARING.search(line) and any(word in line for word in words)
                if (shows_one or speaks_of_one) and not re.match(rb"-(?! \S)", line):  # a diff may take it out
                    yield STALE_COMMENT.at(path, (number, 1), "this page teaches the old style")


def is_said(draft: Draft, paragraph: Paragraph, said: set[bytes]) -> bool:
    """Whether these wordings hold that of the paragraph, as a whole or line by line."""
    whole, *lines = (wording(span.of(draft.text.data)) for span in (_whole(paragraph), *paragraph))
    return whole in said or said.issuperset(filter(None, lines))


def line_above(draft: Draft, entry: Entry) -> int | None:
    """Where a comment can go, unless other code precedes the entry on its line."""
    start = draft.text.line_start(entry.start)
    return None if draft.text.data[start : entry.start].strip(b" \t/") else start


def line_below(draft: Draft, entry: Entry) -> int | None:
    """Where a comment can go, unless other code or a comment runs on from the entry's line."""
    text = draft.text
    following = text.next_line(entry.end)
    if text.code[entry.end : following].strip() not in (b",", b""):
        return None
    return following if text.trail_end(text.previous_code(following)) < following else None


def remove_declarations(draft: Draft, tables: list[Table], going: dict[int, Entry | None]) -> None:
    """`going` has the start of each declaration, and the entry that takes over its comments."""
    draft.counts["declarations_removed"] += len(going)
    commented = list(commented_declarations(draft.source))
    if commented and not draft.is_scraped:
        going = going | _with_entries(draft, tables, commented)
    not_prose = {comment for item in commented for comment in draft.text.comments_in(item.start, item.end)}
    if going:
        remover = _Remover(draft, going, not_prose, said_in(draft, tables))
        for block in runs_of(sorted(draft.source.declarations + commented), partial(_in_one_block, draft.text)):
            remover.remove(block)
    for comment in draft.text.comments:
        if comment not in not_prose and teaches_old_style(draft, *comment):
            draft.report(STALE_COMMENT, comment.start, "this comment shows the old style")


def _with_entries(draft: Draft, tables: list[Table], declarations: list[Declaration]) -> dict[int, Entry]:
    """The commented-out declarations that have an entry; one that is commented out too comes first."""
    candidates = [entry for table in tables for entry in commented_entries(draft.source, table)]
    candidates += [entry for table in tables for entry in table.entries]
    entries = {entry.kernel.key: entry for entry in reversed(candidates) if entry.kernel}
    return {item.start: entries[item.kernel.key] for item in declarations if item.kernel.key in entries}


def _in_one_block(text: Text, last: Declaration, following: Declaration) -> bool:
    """Whether nothing but comments and conditionals stands between them."""
    gap = Span(last.end, following.start)
    return gap.of(text.data).isspace() or not (gap.of(text.code).strip() or text.unconditional_in(*gap))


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
        prose = [
            item for item in text.comments_in(start, end) if text.has_own_lines(*item) and item not in self._not_prose
        ]
        return paragraphs(self._draft, prose)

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
        if head := search_before(_NAMESPACE_HEAD, text.code, start, _LONGEST_HEAD):
            start = text.previous_code(head.start())
        for last in map(_whole, self._prose(start, top)[-1:]):
            if HEADING.fullmatch(text.data, *last) and _OPENS_NAMESPACES.fullmatch(text.code, last.end, top):
                self._draft.delete(*last)

    def _remove_with_own_comments(self, declaration: Declaration) -> None:
        if declaration.start not in self._going:
            return
        text = self._text
        entry = self._going[declaration.start]
        end = text.trail_end(declaration.end)
        if declaration.commented:
            end = max(end, text.line_end(declaration.end))
        elif inner := text.comments_in(declaration.start, declaration.end):
            comments = [comment.of(text.data) for comment in inner]
            if not entry or not self._write_above(entry, comments):
                self._draft.counts["declarations_removed"] -= 1
                return  # its comments have nowhere to go
        trailing = text.data[declaration.end : end].strip()
        if trailing and not (entry and self._hand_over(trailing, end, entry)):
            end = text.data.index(trailing, declaration.end)  # the comment stays where it is
        self._draft.delete(declaration.start, end)

    def _hand_over(self, comment: bytes, end: int, entry: Entry) -> bool:
        """Whether the entry now says what a trailing comment said."""
        if wording(comment) in said_at(self._draft, entry):
            return True
        return not PINNED.search(comment) and self._text.ends_line(end) and self._write_above(entry, [comment])

    def _write_above(self, entry: Entry, comments: list[bytes]) -> bool:
        place = line_above(self._draft, entry)
        if place is not None:
            self._draft.insert_lines(place, [self._text.indent(entry.start) + comment for comment in comments])
        return place is not None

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
        ends_a_branch = any(directive.name not in OPENING for directive in text.directives_in(end, stop))
        return ends_a_branch or _BLANK_LINE.match(text.data, text.next_line(end) - 1) is not None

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
        start, end = _whole(paragraph)
        if PINNED.search(text.data, start, end) or teaches_old_style(draft, start, end):
            return
        if not is_said(draft, paragraph, self._said):
            place = line_below(draft, entry) if below else line_above(draft, entry)
            if place is None:
                return
            indent = text.indent(entry.start)
            moved = text.data[start:end].replace(b"\n" + text.indent(start), b"\n" + indent)
            draft.insert_lines(place, [indent + moved])
        draft.delete(start, end)
