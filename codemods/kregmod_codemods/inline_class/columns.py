"""Inserts words into entries or takes them out, and keeps the columns around them aligned."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import dropwhile

from kregmod.cpp.text import Span, Text
from kregmod.engine.draft import Draft
from kregmod.engine.rows import TAB_WIDTH, RowText, broken_lines, width
from kregmod.kernels.model import Entry, Table
from kregmod.workspace.grouping import runs_of
from kregmod_codemods.inline_class.keywords import macro_at

_SPLICE = re.compile(rb"\\\r?\n")
# MACRO(kEp, kOnnxDomain, 13, Abs)>
_CALL = re.compile(rb"\w+\((?P<arguments>[\w\s,]+)\)>")


def insert_at_sites(draft: Draft, insertions: Mapping[int, bytes], line_length: int = 0) -> None:
    """Continuation lines, trailing comments and the backslashes of a `#define` stay aligned.

    An entry within `line_length` stays within it, unless a program may read the file line by line.
    """
    if draft.project.is_read_by_line(draft.path):
        line_length = 0
    columns = Columns(draft, line_length)
    pending = dict(insertions)
    for table in draft.source.tables:
        columns.insert_in_table(table, pending)
    bodies: set[Span] = set()
    for site, inserted in pending.items():
        body = macro_at(draft.source, site).span if draft.source.macros.own else None
        if body and body.holds(site):
            bodies.add(body)
            columns.insert(site, draft.text.data.find(b">", site, body.end), inserted)
        else:
            draft.insert(site, inserted)
    for body in sorted(bodies):
        columns.realign_backslashes(body)


class Columns:
    def __init__(self, draft: Draft, line_length: int = 0) -> None:
        self._draft = draft
        self._line_length = line_length
        self._text = draft.text
        self._growth: Counter[int] = Counter()  # by the start of the line

    def insert_in_table(self, table: Table, pending: dict[int, bytes]) -> None:
        """Takes the sites of the table's own entries out of `pending`."""
        before = len(pending)
        for entry in table.entries:
            if entry.wrapper or entry.site not in pending:
                continue
            inserted = pending.pop(entry.site)
            if self._line_length and rewrap(self._draft, table, entry, len(inserted), self._line_length):
                self._draft.insert(entry.site, inserted)
            else:
                self.insert(entry.site, entry.end, inserted)
        if len(pending) < before:
            self.realign_comments(table)

    def insert(self, site: int, end: int, inserted: bytes) -> None:
        data = self._text.data
        self._draft.insert(site, inserted)
        self._growth[data.rfind(b"\n", 0, site) + 1] += len(inserted)
        for indent in _aligned_lines(self._text, site, end):
            self._draft.insert(indent.end, b" " * len(inserted))
            self._growth[indent.start] += len(inserted)

    def remove(self, span: Span) -> None:
        self._draft.replace(*span, b"")
        self._growth[self._text.line_start(span.start)] -= span.end - span.start

    def realign(self, marks: Iterable[int]) -> None:
        """Keeps trailing comments or backslashes in one column, where they were."""
        text = self._text
        spans = [Span(text.line_start(mark), mark) for mark in marks]
        for run in runs_of(spans, self._are_aligned):
            group = list(dropwhile(lambda span: text.starts_line(span.end), run))
            if len(group) > 1:
                self._realign_group(group)

    def _are_aligned(self, above: Span, below: Span) -> bool:
        """Each reaches from the start of a line to its mark."""
        return self._text.next_line(above.end) == below.start and above.end - above.start == below.end - below.start

    def realign_comments(self, table: Table) -> None:
        self.realign(comment.start for comment in self._text.comments_in(*table.initializer))

    def realign_backslashes(self, body: Span) -> None:
        self.realign(splice.start() for splice in _SPLICE.finditer(self._text.data, *body))

    def _realign_group(self, group: list[Span]) -> None:
        data = self._text.data
        widths = {line: len(data[line:mark].rstrip()) for line, mark in group}
        widest_before = max(widths.values())
        widest_after = max(width + self._growth[line] for line, width in widths.items())
        for line, mark in group:
            padding = widest_after - widest_before - self._growth[line]
            if padding > 0:
                self._draft.insert(mark, b" " * padding)
                if self._text.starts_line(mark):
                    self._draft.padding[line] = b" " * padding
            elif padding < 0 and data.endswith(b" " * (1 - padding), 0, mark):
                self._draft.replace(mark + padding, mark, b"")


def remove_words(draft: Draft, words: Mapping[Span, int]) -> None:
    """`words` has, for each, the end of the entry that it stands in."""
    columns = Columns(draft)
    for word, end in words.items():
        if draft.text.is_in_comment(word.start):  # that starts where it did
            draft.replace(*word, b"")
        else:
            columns.remove(word)
        for indent in _aligned_lines(draft.text, word.end, end):
            spaces = Span(indent.end - (word.end - word.start), indent.end)
            if not spaces.of(draft.text.data).strip(b" "):
                columns.remove(spaces)
    for table in draft.source.tables:
        if any(table.initializer.holds(word.start) for word in words):
            columns.realign_comments(table)
    for macro in draft.source.macros.own:
        if any(macro.span.holds(word.start) for word in words):
            columns.realign_backslashes(macro.span)


def _aligned_lines(text: Text, site: int, end: int) -> Iterator[Span]:
    """The indent of each further line up to `end` that is aligned to something after the site."""
    line = text.next_line(site)
    while line < end and not text.data[site : text.line_end(site)].rstrip(b"\\ \t").endswith(b"("):
        indent = text.indent(line)
        if len(indent.expandtabs()) >= len(text.data[text.line_start(site) : site].expandtabs()) and not text.ends_line(
            line
        ):
            yield Span(line, line + len(indent))
        line = text.next_line(line)


def rewrap(draft: Draft, table: Table, entry: Entry, growth: int, limit: int) -> bool:
    """Rewraps an entry that `growth` more columns would push past the limit. Says whether it did."""
    text = draft.text
    start, end = text.line_start(entry.start), text.line_end(entry.end)
    shift = draft.outcomes[table].indent_change
    widest = max(map(len, text.data[start:end].expandtabs(TAB_WIDTH).splitlines()))
    call = _CALL.fullmatch(text.data, entry.site, entry.end) if widest <= limit < widest + growth + shift else None
    if not call or not _stands_alone(text, entry) or text.ends_line(call.start("arguments")):
        return False
    head = text.data[start : call.start("arguments")]
    if b"\n" in head or width(head) + growth + shift > limit:
        return False
    arguments = [argument.strip() for argument in call["arguments"].split(b",")]
    tail = text.data[call.end("arguments") + 1 : end]
    _, *rows = broken_lines(RowText(b"", arguments, tail), text.indent(entry.start), limit - shift)
    if max(map(width, rows)) + shift > limit:
        return False
    draft.replace(*call.span("arguments"), text.newline.join([b"", *rows]).removesuffix(b")" + tail))
    return True


def _stands_alone(text: Text, entry: Entry) -> bool:
    """Whether it has its lines to itself, with no comment that is aligned to that of a neighbour."""
    end = text.line_end(entry.end)
    if not text.starts_line(entry.start) or text.code[entry.end : end].strip() not in (b",", b"", b"};", b",};"):
        return False
    if not text.comments_in(entry.end, end):
        return True
    line_above = text.line_start(text.line_start(entry.start) - 1)
    end_of_line_below = text.line_end(text.next_line(end))
    comments = text.comments_in(line_above, end_of_line_below)
    return sum(text.ends_line(end) and not text.starts_line(start) for start, end in comments) == 1
