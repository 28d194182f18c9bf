"""Moves tables out of their function under a new name, with their comments, `#if` branches and uses."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, count, filterfalse, groupby

from kregmod.cpp.outline import Block, Namespace
from kregmod.cpp.preprocessor import Branch
from kregmod.cpp.text import Span, Text
from kregmod.engine.draft import Draft, headers_naming
from kregmod.engine.edits import Moved
from kregmod.engine.rows import guard_transition
from kregmod.kernels.model import Table
from kregmod.workspace.settings import VALIDATOR, Setting
from kregmod_codemods.hoist_tables.obstacles import blocks_to_leave
from kregmod_codemods.shared import words_of

TABLE_NAME = Setting(
    "table-name",
    "{stem}_table",
    r"(?!\d)(\w|\{(stem|Stem|function|table)\})+",
    "an identifier in which {stem}, {Stem}, {function} and {table} may stand",
)
# A function with only these words, such as `InitializeRegistry`, does not say whose kernels it registers.
_EMPTY_WORDS = frozenset(
    {
        *("add", "build", "create", "get", "init", "initialize", "make", "populate", "register"),
        *("all", "ep", "execution", "kernel", "kernels", "op", "operator", "operators", "ops", "provider", "registry"),
    }
)
_PROVIDER_FOLDER = re.compile(r"(?:^|/)(?:providers|(contrib|training)_ops)/(\w+)/", re.ASCII)
_PROVIDER_FILE = re.compile(r"(\w+)_(?:execution_provider|kernels)\.\w+", re.ASCII)
_SWITCHES_OFF = re.compile(rb"clang-format off|NOLINTBEGIN")
_SWITCHES_ON = re.compile(rb"clang-format on|NOLINTEND")
# static_assert(ns::IsKernelRegistrationTableValid(table, Build<void>), "...");
_CHECK = rb"""
    static_assert\( \s* [\w:]* %b
    \( %b (?: ,\s*\w+<void> )? \)
    (?: ,\s*"[ ]*" )? \);
"""
_HEADING = b"// The table of %b. A script reads this file from the first mention of that name."
_Line = bytes | Moved


def free_name(name: bytes, is_taken: Callable[[bytes], bool]) -> bytes:
    """With a number, if need be."""
    return next(filterfalse(is_taken, chain([name], (b"%b_%d" % (name, number) for number in count(2)))))


class FreeNames:
    """Hands out the new names of one file's tables."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._claimed: dict[bytes, set[Namespace]] = defaultdict(set)

    def claim(self, table: Table, namespace: Namespace, name: bytes) -> bytes:
        """`name`, numbered if it means something where the table or its function could see it, or be seen.

        In a merge, the name that the table has on the migrated side comes first.
        """
        is_taken = partial(self._is_taken, table, namespace)
        preferred = self._draft.outcomes[table].preferred_name
        name = preferred if preferred and not is_taken(preferred) else free_name(name, is_taken)
        self._claimed[name] |= {namespace, table.namespace}
        return name

    def _is_taken(self, table: Table, namespace: Namespace, name: bytes) -> bool:
        draft, source = self._draft, self._draft.source
        if name in source.macros or name in source.macros.users or headers_naming(draft, name):
            return True
        offsets = set(source.mentions(name))
        for other in source.tables if offsets else ():
            if other.function and other.name == name:  # it is about to lose that name
                offsets -= {other.name_start, *(use.start for use in source.uses(other).found)}
        levels = draft.lookup.levels(namespace, table.start) + draft.lookup.levels(table.namespace, table.start)
        for home in self._claimed[name].union(map(source.namespace_at, offsets)):
            if home[: len(namespace)] == namespace or any(home in level for level in levels):
                return True
        return any(map(source.text.qualifier_before, offsets))


def classes_of(draft: Draft, table: Table) -> tuple[bytes, ...]:
    """The classes that the table's function is a member of, outermost first."""
    if table.function is None:
        return ()
    namespaces = len(draft.lookup.context(table)) - len(table.namespace)
    return table.function.qualifier[namespaces:]


def table_name(draft: Draft, table: Table) -> bytes:
    assert table.function
    classes = classes_of(draft, table)
    words = [*(word for name in classes for word in words_of(name)), *words_of(table.function.name, without="register")]
    if _EMPTY_WORDS.issuperset(words) and (provider := _provider_words(draft.path)):
        words = [*provider, "kernels"]
    if not words or words[0][0].isdigit():
        words.insert(0, "kernels")
    name_text = draft.config.get(TABLE_NAME).format(
        stem="_".join(_whole_words(words, draft.path)),
        Stem="".join(map(str.capitalize, words)),
        function=b"_".join((*classes, table.function.name)).decode(),
        table=table.name.decode(errors="replace"),
    )
    return name_text.encode()


def _provider_words(path: str) -> list[str]:
    """`cuda` and `contrib` for contrib_ops/cuda/; none if the path does not name a provider."""
    if folder := _PROVIDER_FOLDER.search(path):
        return words_of(f"{folder[2]}_{folder[1] or ''}".encode())
    if file := _PROVIDER_FILE.fullmatch(posixpath.basename(path)):
        return words_of(file[1].encode())
    return []


def _whole_words(words: list[str], path: str) -> list[str]:
    """Joins `web` and `gpu` where the path writes `webgpu`."""
    known = set(re.findall(r"[a-z0-9]+", path))
    joined = []
    start = 0
    while start < len(words):
        end = len(words)
        while end > start + 1 and "".join(words[start:end]) not in known:
            end -= 1
        joined.append("".join(words[start:end]))
        start = end
    return joined


def move_above_function(draft: Draft, tables: Sequence[Table]) -> None:
    """Gives each local table the name and namespace of its outcome, just above its function and that one's comment."""
    _rename(draft, tables)
    _keep_in_view_of_scripts(draft, tables)
    by_item: dict[Span, list[Table]] = {}
    for table in sorted(tables, key=lambda table: table.start):
        assert table.function
        by_item.setdefault(table.function.item, []).append(table)
        draft.outcomes[table].local = False
    for item, members in by_item.items():
        for namespace, group in groupby(members, key=lambda table: draft.outcomes[table].namespace):
            _place(draft, item, namespace, list(group))


def _keep_in_view_of_scripts(draft: Draft, tables: Sequence[Table]) -> None:
    """A script that reads from the first mention of a function would lose a table that moves above that mention."""
    for name in draft.project.reading_starts(draft.path):
        mention = draft.text.data.find(name)
        for table in sorted(tables, key=lambda table: table.start):
            assert table.function
            if draft.text.lead_start(table.function.item.start) <= mention < extent_of(draft.text, table).start:
                draft.outcomes[table].heading = _HEADING % name
                break


def without_heading(text: Text, start: int) -> int:
    """The start of a table's extent, below the comment that kept it in view of a script."""
    heading = re.compile(re.escape(_HEADING) % rb"\w+" + rb"\s+").match(text.data, start)
    return heading.end() if heading else start


def _rename(draft: Draft, tables: Sequence[Table]) -> None:
    uses: dict[Span, bytes] = {}  # the tables in the branches of an #if share theirs
    for table in tables:
        spelling = _spelling_in_function(draft, table)
        for use in draft.source.uses(table).found:
            uses[Span(use.start, use.end)] = spelling
        draft.replace(table.name_start, table.name_start + len(table.name), draft.outcomes[table].name)
        if b"static" not in table.specifiers:
            first = min([table.type_span, *table.specifiers.values()])
            draft.insert(first.start, b"static ")
    for use_span, spelling in uses.items():
        draft.replace(use_span.start, use_span.end, spelling)


def _spelling_in_function(draft: Draft, table: Table) -> bytes:
    outcome = draft.outcomes[table]
    context = draft.lookup.context(table)
    named = tuple(filter(None, outcome.namespace))
    named_context = tuple(filter(None, context))
    if context[: len(outcome.namespace)] == outcome.namespace or named_context[: len(named)] == named:
        return outcome.name
    return b"::".join((b"", *named, outcome.name))


def _place(draft: Draft, item: Span, namespace: Namespace, tables: list[Table]) -> None:
    text = draft.text
    anchor, left = _anchor(draft, item, namespace)
    indent = text.indent(anchor)
    outside = draft.source.namespace_at(anchor)
    if left and left[-1].parent:
        outside = left[-1].parent.path
    entered = namespace[len(outside) :]
    depth = len(draft.source.preprocessor.branches_at(item.start))
    lines = _guarded(draft, tables, depth, b"" if left or entered else indent)
    lines = _outside_of(text, left, _inside_of(entered, lines))
    parts: list[_Line] = []
    for line in (*lines, b""):
        if isinstance(line, Moved):
            parts.append(line.new_indent)
        parts += (line, text.newline)
    if text.starts_line(anchor):
        draft.move(text.line_start(anchor), parts)
    else:
        draft.move(anchor, [text.newline, *parts, indent])


def _inside_of(names: Namespace, lines: list[_Line]) -> list[_Line]:
    for name in reversed(names):
        label = (b"namespace " + name).rstrip()
        lines = [label + b" {", *lines, b"}  // " + label]
    return lines


def _outside_of(text: Text, blocks: list[Block], lines: list[_Line]) -> list[_Line]:
    """Closes the blocks before the lines, and opens them again after."""
    if not blocks:
        return lines
    lines = [b"", *lines, b""]
    for block in reversed(blocks):
        names = block.path[len(block.parent.path) :] if block.parent else ()
        indent = text.indent(block.head)
        closing = (b"}  // namespace " + b"::".join(names)).rstrip()
        lines = [indent + closing, *lines, indent + text.data[block.head : block.open + 1]]
    return lines


def _anchor(draft: Draft, item: Span, namespace: Namespace) -> tuple[int, list[Block]]:
    """Where the tables go, and the blocks to close there. A block that starts with the function stays whole."""
    text = draft.text
    start = item.start
    left = blocks_to_leave(draft, item, namespace)
    while left and text.next_code(left[0].open + 1) == start and not text.directives_in(left[0].head, start):
        start = left.pop(0).head
    return text.lead_start(start), left


def _guarded(draft: Draft, tables: list[Table], depth: int, indent: bytes) -> list[_Line]:
    """The tables with their comments, under the `#if` branches that they had inside the function."""
    text = draft.text
    lines: list[_Line] = []
    current: tuple[Branch, ...] = ()
    for table in tables:
        branches = draft.source.preprocessor.branches_at(table.start)[depth:]
        directives = guard_transition(text, current, branches)
        if lines and not directives:
            lines.append(b"")
        lines += directives
        current = branches
        start, end = extent_of(text, table)
        draft.delete(start, end)
        draft.outcomes[table].indent_change = len(indent) - len(text.indent(table.start))
        if heading := draft.outcomes[table].heading:
            lines.append(indent + heading)
        lines.append(Moved(start, end, text.indent(table.start), indent))
    lines += guard_transition(text, current, ())
    return lines


def extent_of(text: Text, table: Table) -> Span:
    """The table with its comments, and with a check of it that follows directly."""
    start, end = text.lead_start(table.start), table.end
    check = re.compile(_CHECK % (VALIDATOR, table.name), re.VERBOSE).match(text.code, text.next_code(end))
    if check and not text.directives_in(end, check.end()):
        end = check.end()
    if text.ends_line(text.trail_end(end)):
        end = text.trail_end(end)
    # Markers that switch a tool off and on again move together, or stay together.
    for opener in text.comments_in(start, table.start):
        if not _SWITCHES_OFF.search(text.data, *opener):
            continue
        below = text.comments_in(end, text.next_code(end))
        if below and _SWITCHES_ON.search(text.data, *below[0]) and not text.data[end : below[0].start].strip():
            end = below[0].end
        else:
            others = text.comments_in(opener.end, table.start)
            start = others[0].start if others else table.start
    return Span(start, end)
