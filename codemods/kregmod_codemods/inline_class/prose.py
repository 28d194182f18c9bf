"""The comments around declarations and entries: their paragraphs, and what they say."""

from __future__ import annotations

import re
from functools import cache

from kregmod.cpp.spans import Span
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Entry, Table
from kregmod_codemods.inline_class.keywords import names_kernels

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
_DECLARES = re.compile(rb"(?<![<\w])class\s+(\w+)\s*\(")
_WORDS = re.compile(rb"[A-Za-z0-9\x80-\xff]+|[-<>=!+?]+(?=[\w ])")


@cache
def wording(comment: bytes) -> bytes:
    """What a comment says, without its markers, case and line breaks."""
    return b" ".join(_WORDS.findall(comment)).lower()


def paragraphs(draft: Draft, comments: list[Span]) -> list[Paragraph]:
    found: list[Paragraph] = []
    for comment in comments:
        if found and _are_adjacent(draft.text.data, found[-1][-1], comment):
            found[-1].append(comment)
        else:
            found.append([comment])
    return found


def _are_adjacent(data: bytes, first: Span, second: Span) -> bool:
    gap = data[first.end : second.start]
    return not gap.strip() and gap.count(b"\n") <= 1


def said_in(draft: Draft, tables: list[Table]) -> set[bytes]:
    """The wording of each comment and paragraph in these tables."""
    text = draft.text
    said = set()
    for table in tables:
        for paragraph in paragraphs(draft, text.comments_in(*table.initializer)):
            said.add(wording(text.data[paragraph[0].start : paragraph[-1].end]))
            for start, end in paragraph:
                said.add(wording(text.data[start:end]))
    return said


def said_at(draft: Draft, entry: Entry) -> set[bytes]:
    """The wording of the comments above and beside an entry, which may be commented out itself."""
    text = draft.text
    rest_of_line = text.data[entry.end : text.line_end(entry.end)]
    said = {wording(rest_of_line.rpartition(b"//")[2])}
    for start, end in text.comments_in(text.lead_start(entry.start), text.next_line(entry.end)):
        said.add(wording(text.data[start:end]))
    return said


def teaches_old_style(draft: Draft, start: int, end: int) -> bool:
    """Whether a comment shows a forward declaration."""
    if draft.text.data.find(b"class", start, end) < 0:
        return False
    macros = _DECLARES.findall(draft.text.data, start, end)
    return any(names_kernels(draft.source, macro) for macro in macros)


def is_said(draft: Draft, paragraph: Paragraph, said: set[bytes]) -> bool:
    """Whether these wordings hold that of the paragraph, as a whole or line by line."""
    data = draft.text.data
    if wording(data[paragraph[0].start : paragraph[-1].end]) in said:
        return True
    for start, end in paragraph:
        line = wording(data[start:end])
        if line and line not in said:
            return False
    return True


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
