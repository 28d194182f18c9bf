"""Which namespace a table moves to, and the text around it there."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from kregmod.cpp.outline import Block, Namespace
from kregmod.cpp.preprocessor import Branch
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import Span, show
from kregmod.engine.draft import Draft
from kregmod.engine.edits import Moved
from kregmod.engine.layout import guard_transition
from kregmod.kernels.lookup import LOCAL, shared_length
from kregmod.kernels.model import Table
from kregmod_codemods import messages
from kregmod_codemods.hoist_tables.obstacles import Refusal
from kregmod_codemods.naming import CHECK

_SWITCHES_OFF = re.compile(rb"clang-format off|NOLINTBEGIN")
_SWITCHES_ON = re.compile(rb"clang-format on|NOLINTEND")


def destination(draft: Draft, tables: list[Table], function: Function) -> Namespace:
    """The declarations' namespace if every name means the same there, else the function's own."""
    lookup = draft.lookup
    context = lookup.context(tables[0])
    homes = {home for table in tables for homes in set(lookup.homes[table]) for home in homes} - {LOCAL}
    if len(homes) == 1 and (home := homes.pop()) != context and _same_meaning(draft, tables, function, home):
        return home
    if not any(table.usings for table in tables) or _same_meaning(draft, tables, function, context):
        return context
    cause = (
        f"outside the function, `using namespace {show(max(table.usings for table in tables)[0])}` no longer applies"
    )
    raise Refusal(messages.LOCAL_NAME, tables[0].start, cause)


def _same_meaning(draft: Draft, tables: list[Table], function: Function, namespace: Namespace) -> bool:
    lookup, source = draft.lookup, draft.source
    left = _blocks_to_leave(draft, function.item, namespace)
    # Each is opened again with a copy of its head, which would repeat a directive in it.
    if any(block.linkage or block.inline or draft.text.directives_in(block.head, block.open) for block in left):
        return False
    for table in tables:
        before, after = lookup.levels_of(table), lookup.levels(namespace, function.item.start)
        context = lookup.context(table)
        for name in (source.template, source.table_type):
            if lookup.support_homes(name, before) != lookup.support_homes(name, after):
                return False
        # A named inner namespace may have an entry template of its own in a header that is not in the tree.
        inner = context[: len(namespace)] == namespace and any(context[len(namespace) :])
        if (inner or namespace == context) and not lookup.support_homes(source.template, before):
            return False
        if table.bound or b"::" in table.type:
            return False
        for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
            if entry.spelling and entry.kind != "null":
                return False
            if entry.kernel and (
                not homes or lookup.find(entry.kernel.key, after, entry.start, entry.guards)[0] != homes
            ):
                return False
    return True


def _blocks_to_leave(draft: Draft, item: Span, namespace: Namespace) -> list[Block]:
    """The blocks around the item that do not lead to `namespace`, innermost first."""
    block, left = draft.source.outline.block_at(item.start), []
    while block.parent and shared_length(block.path, namespace) < len(block.path):
        left.append(block)
        block = block.parent
    return left


def place_above(draft: Draft, item: Span, tables: list[Table]) -> None:
    """Moves the tables to just above the item, its comment, attributes and template head."""
    text = draft.text
    for namespace, group in groupby(tables, key=lambda table: draft.outcomes[table].namespace):
        members = list(group)
        depth = len(draft.source.preprocessor.branches_at(item.start))
        anchor, left = _anchor(draft, item, namespace)
        indent = text.indent(anchor)
        outside = left[-1].parent.path if left and left[-1].parent else draft.source.outline.namespace_at(anchor)
        entered = namespace[len(outside) :]
        lines: list[bytes | Moved] = [_closing(draft, block) for block in left]
        lines += [b""] * bool(left)
        lines += [b"namespace %b{" % (name + b" " if name else b"") for name in entered]
        lines += _guarded(draft, members, depth, indent if not (left or entered) else b"")
        lines += [(b"}  // namespace " + name).rstrip() for name in reversed(entered)]
        lines += [b""] * bool(left)
        lines += [text.indent(block.head) + text.data[block.head : block.open + 1] for block in reversed(left)]
        lines.append(b"")
        parts = [part for line in lines for part in (*_indented(line), text.newline)]
        if text.starts_line(anchor):
            draft.move(text.line_start(anchor), parts)
        else:
            draft.move(anchor, [text.newline, *parts, indent])


def _indented(line: bytes | Moved) -> tuple[bytes | Moved, ...]:
    return (line.new_indent, line) if isinstance(line, Moved) else (line,)


def _anchor(draft: Draft, item: Span, namespace: Namespace) -> tuple[int, list[Block]]:
    """Where the tables go, and the blocks to close there. A block that starts with the function stays whole."""
    text = draft.text
    start, left = item.start, _blocks_to_leave(draft, item, namespace)
    while left and text.next_code(left[0].open + 1) == start and not text.directives_in(left[0].head, start):
        start = left.pop(0).head
    return text.lead_start(start), left


def _closing(draft: Draft, block: Block) -> bytes:
    names = block.path[len(block.parent.path) :] if block.parent else ()
    return draft.text.indent(block.head) + (b"}  // namespace " + b"::".join(names)).rstrip()


def _guarded(draft: Draft, tables: list[Table], depth: int, indent: bytes) -> Iterator[bytes | Moved]:
    """The tables with their comments, under the `#if` branches that they had inside the function."""
    text = draft.text
    current: tuple[Branch, ...] = ()
    for table in tables:
        branches = draft.source.preprocessor.branches_at(table.start)[depth:]
        directives = list(guard_transition(text, current, branches))
        yield from directives or [b""] * (table is not tables[0])
        current = branches
        start, end = _extent(draft, table)
        draft.delete(start, end)
        yield Moved(start, end, text.indent(table.start), indent)
    yield from guard_transition(text, current, ())


def _extent(draft: Draft, table: Table) -> Span:
    """The table with its comments, and with a check of it that follows directly."""
    text = draft.text
    start, end = text.lead_start(table.start), table.end
    check = re.compile(
        rb'static_assert\(\s*[\w:]*%b\(%b(?:,\s*\w+<void>)?\)(?:,\s*" *")?\);' % (CHECK.encode(), table.name)
    )
    if (found := check.match(text.code, text.next_code(end))) and not text.directives_in(end, found.end()):
        end = found.end()
    if text.ends_line(text.trail_end(end)):
        end = text.trail_end(end)
    # Markers that switch a tool off and on again move together, or stay together.
    for opener in text.comments_in(start, table.start):
        if _SWITCHES_OFF.search(text.data, *opener):
            closer = next(iter(text.comments_in(end, text.next_code(end))), None)
            if closer and _SWITCHES_ON.search(text.data, *closer) and not text.data[end : closer.start].strip():
                end = closer.end
            else:
                start = next(iter(text.comments_in(opener.end, table.start)), table).start
    return Span(start, end)
