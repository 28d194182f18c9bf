"""What the writing of entries and of declarations have in common."""

from __future__ import annotations

from kregmod.cpp.text import Span, Text
from kregmod.engine.draft import Draft
from kregmod.kernels.comments import commented_entries
from kregmod.kernels.model import Entry
from kregmod.sync.layout import laid_out
from kregmod.sync.listing import Listing
from kregmod.sync.place import Place
from kregmod.sync.spelling import Call
from kregmod.sync.spots import Row, Spot
from kregmod.sync.steps import Addition


def replace_row(draft: Draft, old: Row | Span, call: Call, listing: Listing, *, kept_tail: bytes = b"") -> None:
    """Writes a call where a row stands. `kept_tail` counts for the width, but is in the file already."""
    text = draft.text
    indent = text.indent(old.start)
    lines = laid_out(call.between(b"", kept_tail), indent, text, listing.around(old.start))
    written = text.newline.join(lines).removeprefix(indent).removesuffix(kept_tail)
    draft.replace(old.start, old.end, written)


def listing_of(place: Place) -> Listing:
    text = place.source.text
    rows = []
    for item in place.registrations:
        rows.append(Row(item.entry.start, item.entry.end, item.entry.guards, item.kernel, item.signature))
    commented = []
    for entry in commented_entries(place.source, place.table):
        row = commented_row(text, entry)
        if row:
            commented.append(row)
    return Listing(text, rows, place.table.initializer, commented)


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


def order_of(addition: Addition, spot: Spot | None) -> tuple[object, ...]:
    """For the rows of one gap: relatives of the row above first, new sections last, and each operator together."""
    signature = addition.kernel.signature
    definition = addition.definition
    section = (signature.since or 0) if spot and spot.heading else 0
    is_stranger = spot is None or spot.row.signature[:3] != signature[:3]
    return section, is_stranger, signature.operator, signature.since or 0, len(addition.guards), definition.position


def heading_lines(text: Text, spot: Spot | None, addition: Addition, indent: bytes) -> tuple[bytes, ...]:
    """The new heading that a spot asks for, after a blank line if its model has one."""
    if spot is None or spot.heading is None:
        return ()
    heading = indent + spot.heading.worded_for(addition.kernel.signature.since or 0)
    line = text.line_start(spot.heading.start)
    above = text.data[text.line_start(max(line - 1, 0)) : line].strip()
    is_first = above.endswith(b"{") or b"<void>" in above
    return (heading,) if above and not is_first else (b"", heading)
