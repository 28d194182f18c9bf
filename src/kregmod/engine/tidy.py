"""Deletes lines together with what they leave behind: empty `#if` blocks, empty namespaces, doubled blank lines."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, zip_longest
from typing import NamedTuple

from kregmod.cpp.outline import Block
from kregmod.cpp.text import ADJACENT, BLANKS, WORD, Span, Text, blank, end_of, starting_in
from kregmod.engine.edits import Edit
from kregmod.kernels.source import Source
from kregmod.workspace.grouping import runs_of

_BLANK_LINES = re.compile(rb"(?:[ \t]*\r?\n)*")
_BLANK_LINE = re.compile(rb"(?m)^[ \t]*\r?\n")
_ECHO_WORDS = frozenset(b"if ifdef ifndef else elif endif defined not end of namespace anonymous".split())


class _Container(NamedTuple):
    """What may go once it is empty."""

    span: Span
    contents: list[Span]
    marks: list[Span]  # its directives, or its head and closing brace


def deletions(source: Source, deleted: Iterable[tuple[int, int]]) -> Iterator[Edit]:
    text = source.text
    lines = []
    for run in runs_of(sorted(deleted), lambda last, span: ADJACENT.fullmatch(text.data, last[1], span[0])):
        start, end = run[0][0], run[-1][1]
        if text.has_own_lines(start, end):
            lines.append(_lines_of(text, start, end))
        else:
            yield Edit(text.before_blanks(start) if text.ends_line(end) else start, end_of(BLANKS, text.data, end), b"")
    spans = _with_emptied_containers(source, _merged(lines)) if lines else []
    for stretch in runs_of(spans, lambda last, span: span.start <= end_of(_BLANK_LINES, text.data, last.end)):
        yield from _delete_stretch(source, stretch)


def _lines_of(text: Text, start: int, end: int) -> Span:
    return Span(text.line_start(start), text.next_line(end))


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def _with_emptied_containers(source: Source, spans: list[Span]) -> list[Span]:
    remaining = bytearray(source.text.data)
    for span in spans:
        blank(remaining, *span)
    emptied = []
    containers = [*_conditionals(source), *_spare_namespaces(source)]
    for (start, end), contents, marks in sorted(containers, key=lambda item: item.span.end):  # inner ones first
        is_empty = not any(remaining[first:last].strip() for first, last in contents)
        if is_empty and starting_in(spans, start + 1, end) and _only_echoes(source.text, marks):
            for mark in marks:
                emptied.append(_lines_of(source.text, *mark))
                blank(remaining, *emptied[-1])
    return _merged(spans + emptied)


def _conditionals(source: Source) -> Iterator[_Container]:
    for conditional in source.preprocessor.conditionals:
        marks = [Span(directive.start, directive.end) for directive in conditional.directives]
        if all(source.text.starts_line(mark.start) for mark in marks):
            yield _Container(conditional.span, [body for _, body in conditional.branches()], marks)


def _spare_namespaces(source: Source) -> Iterator[_Container]:
    """The first block of a namespace declares it, which later code may rely on. The others can go."""
    text, blocks = source.text, source.outline.blocks
    declared = set()
    for block, following in zip_longest(blocks, blocks[1:]):
        closing = source.outline.closing[block.open]
        head = Span(block.head, text.trail_end(block.open + 1))
        tail = Span(closing, text.trail_end(closing + 1))
        is_spare = block.path in declared or _reopens(source, following, block)
        if is_spare and not block.inline and text.has_own_lines(*head) and text.has_own_lines(*tail):
            yield _Container(Span(block.head, closing), [Span(head.end, closing)], [head, tail])
        if not source.guards_at(block.head):
            declared.add(block.path)


def _reopens(source: Source, following: Block | None, block: Block) -> bool:
    """Whether the same namespace is opened again directly below, in every configuration."""
    if following is None or following.path != block.path or source.guards_at(following.head):
        return False
    return following.head == source.text.next_code(source.outline.closing[block.open] + 1)


def _only_echoes(text: Text, marks: list[Span]) -> bool:
    """Whether the comments on these lines merely repeat them, as in `#endif  // FEATURE`."""
    known = set(_ECHO_WORDS)
    said = set()
    for mark in marks:
        known.update(WORD.findall(text.code, *mark))
        for directive in text.directives_in(*mark):
            known.update(WORD.findall(directive.body))
        for comment in text.comments_in(*mark):
            said.update(WORD.findall(text.data, *comment))
    return said <= known


def _delete_stretch(source: Source, stretch: list[Span]) -> Iterator[Edit]:
    """Of some deleted lines that only blank lines part, and those around them, at most one blank line stays."""
    text = source.text
    start = _above_blank_lines(text, stretch[0].start)
    end = end_of(_BLANK_LINES, text.data, stretch[-1].end)
    edges = [start, *chain(*stretch), end]
    kept = next(filter(None, map(partial(_BLANK_LINE.search, text.data), edges[::2], edges[1::2])), None)
    if kept is None or _is_at_an_edge(source, start, end):
        yield Edit(start, end, b"")
    else:
        yield from (Edit(*part, b"") for part in ((start, kept.start()), (kept.end(), end)) if part[0] < part[1])


def _above_blank_lines(text: Text, start: int) -> int:
    while start > text.start and text.ends_line(text.line_start(start - 1)):
        start = text.line_start(start - 1)
    return start


def _is_at_an_edge(source: Source, start: int, end: int) -> bool:
    """Whether the lines are the first or last of the file, or of a function."""
    text = source.text
    if start == text.start or end == len(text.data):
        return True
    before = text.previous_code(start)
    if text.data[before - 1 : start].rstrip() == b"{" and source.outline.body_at(before - 1):
        return True
    return text.data[end : text.line_end(end)].strip() == b"}" and source.outline.body_at(end) is not None
