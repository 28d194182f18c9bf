"""Deletes lines together with what they leave behind: empty `#if` blocks, empty namespaces, doubled blank lines."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from kregmod.cpp.text import WORD, Span, blank, end_of
from kregmod.engine.edits import Edit
from kregmod.kernels.source import Source

_BLANKS = re.compile(rb"[ \t]*")
_ADJACENT = re.compile(rb"[ \t]*(?:\r?\n[ \t]*)?")
_BLANK_LINES = re.compile(rb"(?:[ \t]*\r?\n)*")
_BLANK_LINE = re.compile(rb"(?m)^[ \t]*\r?\n")
_ECHO_WORDS = frozenset(b"if ifdef ifndef else elif endif defined not end of namespace anonymous".split())


def deletions(source: Source, deleted: Iterable[tuple[int, int]]) -> Iterator[Edit]:
    text = source.text
    joined: list[list[int]] = []
    for start, end in sorted(deleted):
        if joined and _ADJACENT.fullmatch(text.data, joined[-1][1], start):
            joined[-1][1] = end
        else:
            joined.append([start, end])
    lines = []
    for start, end in joined:
        if text.starts_line(start) and text.ends_line(end):
            lines.append(Span(text.line_start(start), text.next_line(end)))
        else:
            yield Edit(start, end_of(_BLANKS, text.data, end), b"")
    if lines:
        yield from _whole_lines(source, _merged(lines))


def _whole_lines(source: Source, spans: list[Span]) -> Iterator[Edit]:
    text = source.text
    remaining = bytearray(text.data)
    for span in spans:
        blank(remaining, *span)
    starts = [span.start for span in spans]

    def emptied(whole: Span, contents: Iterable[Span]) -> bool:
        index = bisect_right(starts, whole.start)
        touched = index < len(starts) and starts[index] < whole.end
        return touched and not any(remaining[start:end].strip() for start, end in contents)

    for whole, contents, marks in sorted(_containers(source), key=lambda item: item[0].end - item[0].start):
        if emptied(whole, contents) and _only_echoes(source, marks):
            for mark in marks:
                spans.append(Span(text.line_start(mark.start), text.next_line(mark.end)))
                blank(remaining, *spans[-1])
    yield from _with_blank_lines(source, _merged(spans))


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(end, merged[-1][1])
        else:
            merged.append([start, end])
    return [Span(*pair) for pair in merged]


def _containers(source: Source) -> Iterator[tuple[Span, list[Span], list[Span]]]:
    """What may go once it is empty: its span, its contents, and the marks that make it up."""
    text, outline = source.text, source.outline
    for conditional in source.preprocessor.conditionals:
        marks = [Span(directive.start, directive.end) for directive in conditional.directives]
        if all(text.starts_line(mark.start) for mark in marks):
            yield conditional.span, [body for _, body in conditional.branches()], marks
    opened = set()
    for index, block in enumerate(outline.blocks):
        closing = outline.closing[block.open]
        marks = [Span(block.head, text.trail_end(block.open + 1)), Span(closing, text.trail_end(closing + 1))]
        following = next(iter(outline.blocks[index + 1 : index + 2]), None)
        guards = source.preprocessor.guards_at
        # The first block of a namespace declares it, which later code may rely on.
        reopened = following and following.head == text.next_code(closing + 1) and following.path == block.path
        spare = block.path in opened or (reopened and following and not guards(following.head))
        if spare and not block.inline and all(text.starts_line(s) and text.ends_line(e) for s, e in marks):
            yield Span(block.head, closing), [Span(marks[0].end, closing)], marks
        if not guards(block.head):
            opened.add(block.path)


def _only_echoes(source: Source, marks: list[Span]) -> bool:
    """Whether the comments on these lines merely repeat them, as in `#endif  // FEATURE`."""
    text = source.text
    known = set(_ECHO_WORDS)
    said = set()
    for mark in marks:
        known.update(WORD.findall(text.code, *mark), *(WORD.findall(item.body) for item in text.directives_in(*mark)))
        for comment in text.comments_in(*mark):
            said.update(WORD.findall(text.data, *comment))
    return said <= known


def _with_blank_lines(source: Source, spans: list[Span]) -> Iterator[Edit]:
    """Of each stretch of deleted and blank lines, at most one blank line stays."""
    text = source.text
    data = text.data
    groups: list[list[Span]] = []
    for span in spans:
        if groups and end_of(_BLANK_LINES, data, groups[-1][-1].end) >= span.start:
            groups[-1].append(span)
        else:
            groups.append([span])
    for group in groups:
        start, end = group[0].start, end_of(_BLANK_LINES, data, group[-1].end)
        while start > text.start and not data[(above := text.line_start(start - 1)) : start].strip():
            start = above
        gaps = zip((start, *(span.end for span in group)), (*(span.start for span in group), end), strict=True)
        spare = next((line for gap in gaps if (line := _BLANK_LINE.search(data, *gap))), None)
        before = text.previous_code(start)
        opens_body = data[before - 1 : start].rstrip() == b"{" and source.outline.body_at(before - 1)
        closes_body = data[end : text.line_end(end)].strip() == b"}" and source.outline.body_at(end)
        if spare is None or opens_body or closes_body or start == text.start or end == len(data):
            yield Edit(start, end, b"")
        else:
            yield from (
                Edit(*piece, b"") for piece in ((start, spare.start()), (spare.end(), end)) if piece[0] < piece[1]
            )
