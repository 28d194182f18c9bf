"""The one writer of rows: entries and declarations, wrapped at `line-length`, and the #if lines around them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from kregmod.cpp.conditions import covers
from kregmod.cpp.preprocessor import Branch
from kregmod.cpp.text import WORD, Directive, Text, squeeze, starting_in
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Declaration, Entry, Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_declarations
from kregmod.workspace.grouping import shared_length
from kregmod.workspace.settings import Setting

LINE_LENGTH = Setting("line-length", 120, r"\d+", "a number of columns, or 0 for no limit")
_CONTINUATION = b"    "
TAB_WIDTH = 4


class RowText(NamedTuple):
    """Text of the form `head(arguments)tail`."""

    head: bytes
    arguments: list[bytes]
    tail: bytes = b""

    def on_one_line(self) -> bytes:
        return b"%b(%b)%b" % (self.head, b", ".join(self.arguments), self.tail)

    def between(self, before: bytes, after: bytes) -> RowText:
        return RowText(before + self.head, self.arguments, self.tail + after)


def declaration_text(keyword: bytes, name: bytes) -> RowText:
    """For a name such as `CLASS_NAME(a, b)`."""
    macro, _, arguments = squeeze(name).partition(b"(")
    return RowText(macro, arguments.removesuffix(b")").split(b",")).between(keyword + b" ", b";")


def width(line: bytes) -> int:
    return len(line.expandtabs(TAB_WIDTH))


def row_lines(row: RowText, indent: bytes, limit: int, *, may_align: bool = False) -> list[bytes]:
    """On one line if that fits; else with the arguments aligned, if that may be and fits; else broken at once."""
    line = indent + row.on_one_line()
    if not limit or width(line) <= limit:
        return [line]
    if may_align:
        aligned = _filled(row, b"%b%b(" % (indent, row.head), indent + b" " * (len(row.head) + 1), limit)
        if max(map(width, aligned)) <= limit:
            return aligned
    return broken_lines(row, indent, limit)


def broken_lines(row: RowText, indent: bytes, limit: int) -> list[bytes]:
    """It breaks after the `(`, which ONNX Runtime's reducer reads and clang-format keeps at `ColumnLimit: 0`."""
    continuation = indent + (b"\t" if indent.endswith(b"\t") else _CONTINUATION)
    return [b"%b%b(" % (indent, row.head), *_filled(row, continuation, continuation, limit)]


def _filled(row: RowText, first: bytes, continuation: bytes, limit: int) -> list[bytes]:
    pieces = [*(argument + b"," for argument in row.arguments[:-1]), b"%b)%b" % (row.arguments[-1], row.tail)]
    lines = [first + pieces[0]]
    for piece in pieces[1:]:
        if width(lines[-1]) + len(piece) < limit:
            lines[-1] += b" " + piece
        else:
            lines.append(continuation + piece)
    return lines


def guard_transition(text: Text, old: Sequence[Branch], new: Sequence[Branch]) -> list[bytes]:
    """The directive lines that lead from inside the branches `old` to inside `new`."""
    same = shared_length(old, new)
    closed, opened = list(old[same:]), list(new[same:])
    if closed and opened and opened[0][: len(closed[0])] == closed[0]:  # a later branch of the same #if
        opened[0] = opened[0][len(closed.pop(0)) :]
    lines = [text.indent(branch[0].start) + b"#endif" for branch in reversed(closed)]
    return lines + [text.indent(start) + text.data[start:end] for start, end, *_ in chain(*opened)]


def bare_branches(source: Source, offset: int) -> list[Branch]:
    """The `#if` branches around a place, without the comments at the ends of their lines, for writing them again."""
    return [tuple(map(_bare, branch)) for branch in source.preprocessor.branches_at(offset)]


def _bare(directive: Directive) -> Directive:
    body = directive.body.rstrip()
    return directive._replace(end=directive.body_start + len(body), body=body)


def declare(draft: Draft, table: Table, wanted: Collection[Entry], commented: Sequence[Entry] = ()) -> None:
    """Each declaration gets its entry's guards. Those of the `commented` entries are commented out too."""
    entries = sorted([*table.entries, *commented], key=lambda entry: entry.start)
    neighbours = _neighbours(draft, table)
    candidates = list(neighbours.values())[:1]  # the latest comes last
    by_anchor: dict[Declaration | None, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry in wanted or entry in commented:
            by_anchor[_anchor(draft, entry, candidates)].append(entry)
        elif entry.kernel and entry.kernel.key in neighbours:
            candidates.append(neighbours[entry.kernel.key])
    for anchor, group in by_anchor.items():
        if anchor:
            lines = _lines(draft, group, commented, anchor.start)
            draft.insert_lines(draft.text.next_line(draft.text.trail_end(anchor.end)), lines)
        else:
            _put_above(draft, table, group, commented)


def _neighbours(draft: Draft, table: Table) -> dict[bytes, Declaration]:
    """The declarations of the table's kernels, in its order, after which a line can go."""
    homes = set().union(*draft.lookup.homes[table])
    # A local table may reach its declarations in another namespace, through `using namespace`.
    home = min(homes) if table.function and len(homes) == 1 else draft.lookup.context(table)
    usable = {
        item.kernel.key: item
        for item in reversed(draft.source.declarations)
        if item.namespace == home and item.end < table.start and _has_room_below(draft.text, item)
    }
    return {kernel.key: usable[kernel.key] for kernel in table.kernels if kernel.key in usable}


def _has_room_below(text: Text, declaration: Declaration) -> bool:
    """Not if code follows on its line, or a comment below it that belongs to it and not to what comes next."""
    end = text.trail_end(declaration.end)
    below = text.next_line(end)
    first = below + len(text.indent(below))
    return text.ends_line(end) and (not text.is_in_comment(first) or text.lead_start(text.next_code(below)) == first)


def _anchor(draft: Draft, entry: Entry, candidates: Sequence[Declaration]) -> Declaration | None:
    """The latest candidate that is there wherever the entry is, if a declaration would mean the same after it."""
    assert entry.kernel
    anchor = next((item for item in reversed(candidates) if covers(item.guards, entry.guards)), None)
    # An earlier declaration could hide a namesake from other code.
    namesakes = draft.lookup.declared.get(entry.kernel.key, ())
    if anchor is None or any(place.namespace != anchor.namespace for place in namesakes):
        return None
    words = set(WORD.findall(_name_of(draft, entry) + b" " + " ".join(entry.guards).encode()))
    bearing = {b"", *words, *draft.surroundings.macros.words(words)}  # on its name or its guards; an #include may
    return (
        None if any(item.macro in bearing for item in draft.text.unconditional_in(anchor.end, entry.start)) else anchor
    )


def _put_above(draft: Draft, table: Table, entries: Sequence[Entry], commented: Sequence[Entry]) -> None:
    text = draft.text
    start = table.function.item.start if table.function else table.start
    if not text.starts_line(start):
        draft.insert_lines(start, [b"", *_lines(draft, entries, commented, start), b""])
        return
    place = text.line_start(text.lead_start(start))
    if above := _above_stray_comments(draft, place):
        place = start = above
    draft.insert_lines(place, [*_lines(draft, entries, commented, start), b""])


def _above_stray_comments(draft: Draft, place: int) -> int | None:
    """Where other declarations and then a comment precede the place, the line after the code above them.

    Between two declarations, the comment would read as being about the second.
    """
    text, source = draft.text, draft.source
    code_end = len(source.rest[:place].rstrip())
    for directive in text.unconditional_in(code_end, place):
        code_end = directive.end
    declarations = sorted([*source.declarations, *commented_declarations(source)])
    ends = [text.next_line(declaration.end) for declaration in starting_in(declarations, code_end, place)]
    if not ends or not any(text.starts_line(start) for start, _ in text.comments_in(max(ends), place)):
        return None
    for end in (text.trail_end(code_end), *(directive.end for directive in text.directives_in(code_end, place))):
        if text.ends_line(end) and covers(source.guards_at(text.next_line(end)), source.guards_at(place)):
            return text.next_line(end)
    return None


def _lines(draft: Draft, entries: Sequence[Entry], commented: Sequence[Entry], place: int) -> list[bytes]:
    text, source = draft.text, draft.source
    lines = []
    current: list[Branch] = []
    for entry in entries:
        around = zip(bare_branches(source, entry.start), entry.guards, strict=True)
        branches = [branch for branch, guard in around if guard not in source.guards_at(place)]
        lines += guard_transition(text, current, branches)
        current = branches
        margin = text.indent(place) + (b"// " if entry in commented else b"")
        lines += [margin + line for line in _statement(draft, entry)]
    return lines + guard_transition(text, current, ())


def _statement(draft: Draft, entry: Entry) -> list[bytes]:
    """On one line, unless that is too long and the entry is wrapped too."""
    keyword, name = entry.keyword or b"class", _name_of(draft, entry)
    if b"(" not in name:
        return [b"%b %b;" % (keyword, name)]
    is_wrapped = draft.text.line_end(entry.start) < entry.end
    return row_lines(declaration_text(keyword, name), b"", draft.config.get(LINE_LENGTH) if is_wrapped else 0)


def _name_of(draft: Draft, entry: Entry) -> bytes:
    """With the entry's alias macro, unless that brings its own keyword."""
    written = draft.text.code[entry.site : entry.end - 1] if entry.alias and not entry.wrapper else b""
    brings_keyword = entry.keyword and entry.keyword not in draft.text.code[entry.start : entry.site]
    if not written.strip() or brings_keyword:
        return str(entry.kernel).encode()
    return squeeze(written).replace(b",", b", ")
