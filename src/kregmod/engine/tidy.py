"""Deletes lines together with what they leave behind: empty `#if` blocks, empty namespaces, doubled blank lines."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kregmod.cpp.outline import Block
from kregmod.cpp.text import WORD, Span, Text, blank, end_of
from kregmod.engine.edits import Edit
from kregmod.kernels.source import Source

_BLANKS = re.compile(rb"[ \t]*")
_ADJACENT = re.compile(rb"[ \t]*(?:\r?\n[ \t]*)?")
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
    for start, end in _joined(text, deleted):
        if text.starts_line(start) and text.ends_line(end):
            lines.append(_lines_of(text, Span(start, end)))
        else:
            yield Edit(start, end_of(_BLANKS, text.data, end), b"")
    if lines:
        spans = _with_emptied_containers(source, _merged(lines))
        for stretch in _stretches(text, spans):
            yield from _delete_stretch(source, stretch)


def _lines_of(text: Text, span: Span) -> Span:
    return Span(text.line_start(span.start), text.next_line(span.end))


def _joined(text: Text, deleted: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Spans with only blanks or one line break between them become one."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(deleted):
        if joined and _ADJACENT.fullmatch(text.data, joined[-1][1], start):
            start, _ = joined.pop()
        joined.append((start, end))
    return joined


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
    starts = [span.start for span in spans]
    containers = [*_conditionals(source), *_spare_namespaces(source)]
    containers.sort(key=lambda container: container.span.end - container.span.start)  # inner ones first
    for container in containers:
        index = bisect_right(starts, container.span.start)
        is_touched = index < len(starts) and starts[index] < container.span.end
        if is_touched and _is_empty(container, remaining) and _only_echoes(source.text, container.marks):
            for mark in container.marks:
                lines = _lines_of(source.text, mark)
                spans.append(lines)
                blank(remaining, *lines)
    return _merged(spans)


def _is_empty(container: _Container, remaining: bytearray) -> bool:
    return not any(remaining[start:end].strip() for start, end in container.contents)


def _conditionals(source: Source) -> Iterator[_Container]:
    for conditional in source.preprocessor.conditionals:
        marks = [Span(directive.start, directive.end) for directive in conditional.directives]
        have_own_lines = all(source.text.starts_line(mark.start) for mark in marks)
        if have_own_lines:
            bodies = [body for _, body in conditional.branches()]
            yield _Container(conditional.span, bodies, marks)


def _spare_namespaces(source: Source) -> Iterator[_Container]:
    """The first block of a namespace declares it, which later code may rely on. The others can go."""
    text, blocks = source.text, source.outline.blocks
    declared = set()
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        closing = source.outline.closing[block.open]
        head = Span(block.head, text.trail_end(block.open + 1))
        tail = Span(closing, text.trail_end(closing + 1))
        is_spare = block.path in declared or _reopens(source, following, block)
        if is_spare and not block.inline and _has_own_lines(text, head) and _has_own_lines(text, tail):
            yield _Container(Span(block.head, closing), [Span(head.end, closing)], [head, tail])
        if not source.guards_at(block.head):
            declared.add(block.path)


def _reopens(source: Source, following: Block | None, block: Block) -> bool:
    """Whether the same namespace is opened again directly below, in every configuration."""
    if following is None or following.path != block.path or source.guards_at(following.head):
        return False
    return following.head == source.text.next_code(source.outline.closing[block.open] + 1)


def _has_own_lines(text: Text, span: Span) -> bool:
    return text.starts_line(span.start) and text.ends_line(span.end)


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


def _stretches(text: Text, spans: list[Span]) -> list[list[Span]]:
    """The deleted lines, in groups that only blank lines part."""
    stretches: list[list[Span]] = []
    reach = -1
    for span in spans:
        if span.start > reach:
            stretches.append([])
        stretches[-1].append(span)
        reach = end_of(_BLANK_LINES, text.data, span.end)
    return stretches


def _delete_stretch(source: Source, stretch: list[Span]) -> Iterator[Edit]:
    """Of a stretch of deleted and blank lines, at most one blank line stays."""
    text = source.text
    start = _above_blank_lines(text, stretch[0].start)
    end = end_of(_BLANK_LINES, text.data, stretch[-1].end)
    kept = _first_blank_line(text, start, stretch, end)
    if kept is None or _is_at_an_edge(source, start, end):
        yield Edit(start, end, b"")
        return
    if start < kept.start:
        yield Edit(start, kept.start, b"")
    if kept.end < end:
        yield Edit(kept.end, end, b"")


def _above_blank_lines(text: Text, start: int) -> int:
    while start > text.start:
        above = text.line_start(start - 1)
        if text.data[above:start].strip():
            break
        start = above
    return start


def _first_blank_line(text: Text, start: int, stretch: list[Span], end: int) -> Span | None:
    position = start
    for deleted in (*stretch, Span(end, end)):
        if line := _BLANK_LINE.search(text.data, position, deleted.start):
            return Span(*line.span())
        position = deleted.end
    return None


def _is_at_an_edge(source: Source, start: int, end: int) -> bool:
    """Whether the lines are the first or last of the file, or of a function."""
    text = source.text
    if start == text.start or end == len(text.data):
        return True
    before = text.previous_code(start)
    if text.data[before - 1 : start].rstrip() == b"{" and source.outline.body_at(before - 1):
        return True
    return text.data[end : text.line_end(end)].strip() == b"}" and source.outline.body_at(end) is not None
