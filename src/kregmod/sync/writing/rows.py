"""Writes a new row as its neighbours are written: their wrapping, order and headings."""

from __future__ import annotations

from kregmod.cpp.spans import Span
from kregmod.cpp.text import Text
from kregmod.engine.draft import Draft
from kregmod.engine.rows import LINE_LENGTH, RowText, row_lines, width
from kregmod.kernels.model import Entry
from kregmod.kernels.provider import Place
from kregmod.sync.steps import Addition
from kregmod.sync.writing.listing import Anchor, Listing, Row

_LONG_ROWS_ASKED = 10
_NEARBY = 40  # rows
_A_LITTLE = 4  # columns
_RARELY = 4  # long lines for each wrapped one


def laid_out(draft: Draft, row: RowText, indent: bytes, neighbours: list[Row]) -> list[bytes]:
    """The lines of a row. One that is too long is wrapped, unless the nearest long rows rarely are."""
    text, limit = draft.text, draft.config.get(LINE_LENGTH)
    line = indent + row.on_one_line()
    if width(line) <= limit:
        return [line]
    wrapped, unwrapped = _long_rows(text, neighbours, width(line), limit)
    if len(unwrapped) > _RARELY * len(wrapped):
        return [line]
    breaks_at_once = bool(wrapped) and text.data[wrapped[0].start : text.line_end(wrapped[0].start)].endswith(b"(")
    return row_lines(row, indent, limit, may_align=not breaks_at_once)


def _long_rows(text: Text, neighbours: list[Row], length: int, limit: int) -> tuple[list[Row], list[Row]]:
    """The nearest rows that are wrapped, and those that run past the limit."""
    wraps_at_all = any(text.line_end(row.start) < row.end for row in neighbours[:_NEARBY])
    # Where lines are wrapped, one that is a little too long does not excuse one that is far too long.
    least = max(length - _A_LITTLE, limit) if wraps_at_all else limit
    wrapped, unwrapped = [], []
    for row in neighbours:
        if text.line_end(row.start) < row.end:
            wrapped.append(row)
        elif text.starts_line(row.start) and width(text.data[text.line_start(row.start) : row.end]) >= least:
            unwrapped.append(row)
        if len(wrapped) + len(unwrapped) == _LONG_ROWS_ASKED:
            break
    return wrapped, unwrapped


def replace_row(draft: Draft, old: Row | Span, call: RowText, listing: Listing, *, kept_tail: bytes = b"") -> None:
    """Writes a call where a row stands. `kept_tail` counts for the width, but is in the file already."""
    text = draft.text
    indent = text.indent(old.start)
    lines = laid_out(draft, call.between(b"", kept_tail), indent, listing.around(old.start))
    written = text.newline.join(lines).removeprefix(indent).removesuffix(kept_tail)
    for start, end in reversed(text.comments_in(old.start + 1, old.end)):
        written = text.data[start:end] + text.newline + indent + written
    draft.replace(old.start, old.end, written)


def listing_of(place: Place) -> Listing:
    text = place.source.text
    rows = []
    for item in place.registrations:
        rows.append(Row(item.entry.start, item.entry.end, item.entry.guards, item.kernel, item.signature, item.entry))
    return Listing(text, rows, place.table.initializer)


def commented_row(text: Text, entry: Entry) -> Row | None:
    """The lines of a commented-out entry, if they are `//` comments that hold nothing else."""
    start = text.line_start(entry.start) + len(text.indent(entry.start))
    end = text.line_end(entry.end)
    comments = text.comments_in(start, end)
    if entry.kernel is None or not comments or comments[0].start != start or not text.data.startswith(b"//", start):
        return None
    if text.data[start : entry.start].strip(b"/ \t") or text.data[entry.end : end].strip(b", \t"):
        return None
    return Row(start, end, entry.guards, entry.kernel, entry.kernel.signature)


def order_of(addition: Addition, anchor: Anchor | None) -> tuple[object, ...]:
    """For the rows of one gap: relatives of the row above first, new sections last, and each operator together."""
    signature = addition.kernel.signature
    definition = addition.definition
    section = (signature.since or 0) if anchor and anchor.heading else 0
    is_stranger = anchor is None or anchor.row.signature[:3] != signature[:3]
    return section, is_stranger, signature.operator, signature.since or 0, len(addition.guards), definition.position


def heading_lines(text: Text, anchor: Anchor | None, addition: Addition, indent: bytes) -> tuple[bytes, ...]:
    """The new heading that an anchor asks for, after a blank line if its model has one."""
    if anchor is None or anchor.heading is None:
        return ()
    heading = indent + anchor.heading.worded_for(addition.kernel.signature.since or 0)
    line = text.line_start(anchor.heading.start)
    above = text.data[text.line_start(max(line - 1, 0)) : line].strip()
    is_first = above.endswith(b"{") or b"<void>" in above
    return (heading,) if above and not is_first else (b"", heading)
