"""The `kregmod: skip` comments of a file, and what each one covers."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from kregmod.cpp.outline import Outline
from kregmod.cpp.spans import Span
from kregmod.cpp.text import Text, Words
from kregmod.kernels.model import Table

# `// kregmod: skip`, `# kregmod: skip-file`
SKIP = re.compile(
    rb"""
    (?: // | /\* | \# ) \s*
    kregmod: \s* skip\b (?P<file> -file\b )?
    """,
    re.VERBOSE,
)


def file_is_skipped(data: bytes) -> bool:
    """Whether a file that cannot be read as a whole asks to be left alone."""
    return b"kregmod:" in data and SKIP.search(data) is not None


def skipped_spans(
    text: Text, outline: Outline, tables: Sequence[Table], words: Words, subjects: Sequence[bytes]
) -> list[Span]:
    """A comment covers its table, else its function if that holds one of the `subjects`, else the whole file."""
    if b"kregmod:" not in text.data:
        return []
    spans = []
    for comment in text.comments:
        mark = SKIP.match(text.data, comment.start, comment.end)
        if mark is None:
            continue
        target = None
        if not mark["file"]:
            target = _table_of(comment, text, tables) or _item_of(comment, text, outline, words, subjects)
        spans.append(target or Span(0, len(text.data)))
    return spans


def _table_of(comment: Span, text: Text, tables: Sequence[Table]) -> Span | None:
    """The table that a comment stands above, beside or in."""
    index = bisect_left(tables, comment.start, key=lambda table: text.trail_end(table.end))
    if index == len(tables):
        return None
    table = tables[index]
    if comment.start < text.lead_start(table.start):
        return None
    return Span(table.start, table.end)


def _item_of(comment: Span, text: Text, outline: Outline, words: Words, subjects: Sequence[bytes]) -> Span | None:
    """The function or class that a comment stands above or in."""
    index = bisect_left(outline.bodies, comment.start, key=lambda body: body.end)
    if index == len(outline.bodies):
        return None
    item = outline.item(outline.bodies[index])
    if comment.start < text.lead_start(item.start):
        return None
    for subject in subjects:
        if words.offsets(subject, item):
            return item
    return None
