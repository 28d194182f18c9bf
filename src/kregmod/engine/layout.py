"""Layout that edits must keep or make: aligned columns, includes, and `#if` and namespace wrappers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile

from kregmod.cpp.preprocessor import Branch, Guards, covers
from kregmod.cpp.text import Text
from kregmod.engine.draft import Draft
from kregmod.kernels.source import Source


def shift_continuations(draft: Draft, site: int, end: int, width: int, growth: dict[int, int]) -> None:
    """After `width` bytes went in at `site`, moves the lines up to `end` that are aligned to something after it."""
    text = draft.text
    line = text.next_line(site)
    column = len(text.data[text.line_start(site) : site].expandtabs())
    if text.data[site:line].rstrip(b"\\\r\n \t").endswith(b"("):
        return
    while line < end:
        indent = text.indent(line)
        if len(indent.expandtabs()) >= column and not text.ends_line(line):
            draft.insert(line + len(indent), b" " * width)
            growth[line] = growth.get(line, 0) + width
        line = text.next_line(line)


def realign(draft: Draft, marks: Iterable[int], growth: Mapping[int, int]) -> None:
    """Keeps trailing comments or backslashes in one column, where they were, as lines grow by `growth`."""
    text = draft.text
    group: list[tuple[int, int]] = []
    for mark in marks:
        line = text.line_start(mark)
        if group and (text.next_line(group[-1][1]) != line or group[-1][1] - group[-1][0] != mark - line):
            _realign_group(draft, group, growth)
            group = []
        if group or not text.starts_line(mark):
            group.append((line, mark))
    _realign_group(draft, group, growth)


def _realign_group(draft: Draft, group: list[tuple[int, int]], growth: Mapping[int, int]) -> None:
    if len(group) < 2:
        return
    widths = [len(draft.text.data[line:mark].rstrip()) for line, mark in group]
    shift = max(width + growth.get(line, 0) for width, (line, _) in zip(widths, group, strict=True)) - max(widths)
    for line, mark in group:
        padding = shift - growth.get(line, 0)
        if padding > 0:
            draft.insert(mark, b" " * padding)
        elif padding < 0 and draft.text.data.endswith(b" " * (1 - padding), 0, mark):
            draft.replace(mark + padding, mark, b"")


def guard_transition(text: Text, old: Sequence[Branch], new: Sequence[Branch]) -> Iterator[bytes]:
    """The directive lines that lead from inside the branches `old` to inside `new`."""
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
    continues = same < min(len(old), len(new)) and new[same][: len(old[same])] == old[same]
    for branch in reversed(old[same + continues :]):
        yield text.indent(branch[0].start) + b"#endif"
    for depth, branch in enumerate(new[same:]):
        for directive in branch[len(old[same]) if continues and not depth else 0 :]:
            yield text.indent(directive.start) + text.data[directive.start : directive.end]


def includes(source: Source, spelling: bytes, guards: Guards | None = None) -> bool:
    """Whether the file includes `spelling`, quotes and all, wherever `guards` hold."""
    return any(
        directive.name == b"include"
        and directive.body.strip() == spelling
        and (guards is None or directive.start < _first_need(source))
        and (guards is None or covers(source.preprocessor.guards_at(directive.start), guards))
        for directive in source.text.directives
    )


def _first_need(source: Source) -> int:
    """An include below the first table comes too late for it."""
    return source.tables[0].start if source.tables else source.text.next_code(0)


def add_includes(draft: Draft, spellings: Iterable[bytes], guards: Guards) -> None:
    """Adds those that are missing after the last include above the first code that holds wherever `guards` do."""
    source, text = draft.source, draft.text
    lines = [b"#include " + spelling for spelling in spellings if not includes(source, spelling, guards)]
    if not lines:
        return
    code = text.next_code(0)
    usable = [item for item in text.directives_in(0, code) if covers(source.preprocessor.guards_at(item.end), guards)]
    included = [item for item in usable if item.name == b"include"]
    angled = [item for item in included if lines[0].endswith(b">") and item.body.strip().endswith(b">")]
    if included:
        offset = text.next_line((angled or included)[-1].end)
    elif usable:
        offset, lines = text.next_line(usable[-1].end), [b"", *lines]
    else:
        first = min(code, text.directives[0].start) if text.directives else code
        offset, lines = text.line_start(text.lead_start(first)), [*lines, b""]
    draft.insert_lines(offset, lines, first=True)
