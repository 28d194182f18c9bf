"""Checks the comments of a merge. The migration moves them, and drops one that the table already has."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.spans import Span
from kregmod.cpp.text import show
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_declarations

_WORD = re.compile(rb"[A-Za-z0-9\x80-\xff]+")
_HEADING = re.compile(rb"forward decl\w*(?: (?:of|for) (?:\w+ ){0,6}(?:kernels?|class(?:es)?|ops|operators))?")
_COMMENTED_CODE = re.compile(rb"\)>?[,;][ \t\r]*$", re.MULTILINE)
_COMMENTED_KEYWORD = re.compile(rb"(?<=<)\s*(?:class|struct)\b")


class Remark(NamedTuple):
    """One comment."""

    wording: bytes
    kernel: bytes | None  # the one whose entry or declaration it stands above, beside or in


def wording_of(comment: bytes) -> bytes:
    """What a comment says, without its markers, case and line breaks."""
    return b" ".join(_WORD.findall(_COMMENTED_KEYWORD.sub(b"", comment))).lower()


def prose_of(source: Source) -> set[bytes]:
    """The wording of each comment that says something of its own."""
    return {remark.wording for remark in _remarks(source)}


def fault_of_comments(versions: Sequence[Source], result: Source) -> str | None:
    base, ours, theirs = [list(_remarks(source)) for source in versions]
    merged = list(_remarks(result))
    fault = _lost_change(base, ours, theirs, merged) or _lost_change(base, theirs, ours, merged)
    if fault:
        return fault
    known = {*base, *ours, *theirs}
    # A heading such as "Opset 13" stands among both declarations and entries. One in its right place will do.
    astray = _on_kernels(known) - _on_kernels(known.intersection(merged))
    for remark in merged:
        if remark.kernel and remark.wording in astray:
            return f'the comment "{show(remark.wording)}" would stand at another kernel'
    return None


def _on_kernels(remarks: set[Remark]) -> set[bytes]:
    wordings = set()
    for remark in remarks:
        if remark.kernel:
            wordings.add(remark.wording)
    return wordings


def _lost_change(base: list[Remark], side: list[Remark], other: list[Remark], merged: list[Remark]) -> str | None:
    before, in_side, in_other, after = map(_counted, (base, side, other, merged))
    # The migration drops a paragraph that the table has with other line breaks.
    wordings = [remark.wording for remark in merged]
    running_text = b" %b " % b" ".join(wordings)
    for wording in sorted(before.keys() | in_side.keys()):
        added = in_side[wording] - before[wording]
        added_by_other = in_other[wording] - before[wording]
        if added < 0 and after[wording] > in_side[wording] + max(added_by_other, 0):
            return f'the comment "{show(wording)}" would stay, although one side removed it'
        if added <= 0:
            continue
        if not before[wording]:
            lost = b" %b " % wording not in running_text
        elif added_by_other:
            lost = in_other[wording] > 0 and not after[wording]
        else:
            lost = after[wording] <= before[wording]
        if lost:
            return f'the comment "{show(wording)}" would be lost'
    return None


def _counted(remarks: list[Remark]) -> Counter[bytes]:
    return Counter(remark.wording for remark in remarks)


def _remarks(source: Source) -> Iterator[Remark]:
    text = source.text
    skipped = _comments_that_go_with_code(source)
    places = _kernel_places(source)
    starts = [span.start for span, _ in places]
    for comment in text.comments:
        wording = wording_of(text.data[comment.start : comment.end])
        if comment in skipped or not wording or _HEADING.fullmatch(wording):
            continue
        if text.starts_line(comment.start):
            subject = text.next_code(comment.end)
            if _COMMENTED_CODE.search(text.data, comment.start, subject):  # it is, or is about, a disabled kernel
                subject = -1
        else:
            subject = text.code.rfind(b")", text.line_start(comment.start), comment.start)
        index = bisect_right(starts, subject) - 1
        on_kernel = index >= 0 and places[index][0].holds(subject)
        yield Remark(wording, places[index][1] if on_kernel else None)


def _kernel_places(source: Source) -> list[tuple[Span, bytes]]:
    places = []
    for declaration in source.declarations:
        places.append((Span(declaration.start, declaration.end), declaration.kernel.key))
    for table in source.tables:
        for entry in table.entries:
            if entry.kernel:
                places.append((Span(entry.start, entry.end), entry.kernel.key))
    return sorted(places)


def _comments_that_go_with_code(source: Source) -> set[Span]:
    """Commented-out declarations, and the echoes in `#endif  // FEATURE` and `}  // namespace x`."""
    text = source.text
    found = set()
    for declaration in commented_declarations(source):
        found.update(text.comments_in(declaration.start, declaration.end))
    for directive in text.directives:
        if directive.name in CONDITIONAL:
            found.update(text.comments_in(directive.start, directive.end))
    for block in source.outline.blocks:
        closing = source.outline.closing[block.open]
        found.update(text.comments_in(closing, text.line_end(closing)))
    return found
