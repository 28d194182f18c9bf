"""Takes words out of entries, and keeps the columns around them aligned."""

from __future__ import annotations

import re
from collections.abc import Mapping

from kregmod.cpp.text import Span
from kregmod.engine.columns import Columns
from kregmod.engine.draft import Draft

_SPLICE = re.compile(rb"\\\r?\n")


def remove_words(draft: Draft, words: Mapping[Span, int]) -> None:
    """`words` has, for each, the end of the entry that it stands in."""
    columns = Columns(draft)
    for word, end in words.items():
        is_commented_out = any(comment.holds(word.start) for comment in _comments_on_line(draft, word.start))
        if is_commented_out:  # its comment starts where it did
            draft.replace(word.start, word.end, b"")
        else:
            columns.remove(word)
        for spaces in _spare_indents(draft, word, end):
            columns.remove(spaces)
    for table in draft.source.tables:
        if any(table.initializer.holds(word.start) for word in words):
            columns.realign(comment.start for comment in draft.text.comments_in(*table.initializer))
    for macro in draft.source.macros.own:
        if any(macro.span.holds(word.start) for word in words):
            columns.realign(splice.start() for splice in _SPLICE.finditer(draft.text.data, *macro.span))


def _comments_on_line(draft: Draft, end: int) -> list[Span]:
    return draft.text.comments_in(draft.text.line_start(end), end)


def _spare_indents(draft: Draft, word: Span, end: int) -> list[Span]:
    """As many spaces as the word is wide, in each further line that is aligned to something after it."""
    text = draft.text
    line = text.next_line(word.end)
    if line >= end or text.data[word.end : line].rstrip(b"\\\r\n \t").endswith(b"("):
        return []
    width = word.end - word.start
    column = len(text.data[text.line_start(word.start) : word.end].expandtabs())
    found = []
    while line < end:
        indent = text.indent(line)
        is_aligned = len(indent.expandtabs()) >= column and indent.endswith(b" " * width)
        if is_aligned and not text.ends_line(line):
            found.append(Span(line + len(indent) - width, line + len(indent)))
        line = text.next_line(line)
    return found
