"""Moves tables out of their function under a new name, with their comments, `#if` branches and uses."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate, groupby
from operator import attrgetter

from kregmod.cpp.outline import Block, Namespace
from kregmod.cpp.preprocessor import Branch
from kregmod.cpp.text import Span, Text, end_of
from kregmod.engine.draft import Draft, headers_naming
from kregmod.engine.edits import Moved
from kregmod.engine.rows import guard_transition
from kregmod.kernels.model import Table
from kregmod.workspace.grouping import by_key
from kregmod.workspace.settings import VALIDATOR, Setting
from kregmod_codemods.hoist_tables.obstacles import blocks_to_leave
from kregmod_codemods.shared import free_name, words_of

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
_OLD_HEADING = re.compile(re.escape(_HEADING) % rb"\w+" + rb"\s+")
_Line = bytes | Moved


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
    return draft.lookup.classes_of(table)


def alternatives_among(tables: Iterable[Table]) -> Iterable[list[Table]]:
    """Tables of one name in one scope are the branches of an #if. They share their uses, so they move together."""
    return by_key(((table.scope or table.namespace, table.name), table) for table in tables).values()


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
    known = re.findall(r"[a-z0-9]+", path)
    joined = []
    while words:
        length = max(end for end, word in enumerate(accumulate(words), 1) if end == 1 or word in known)
        joined.append("".join(words[:length]))
        words = words[length:]
    return joined


def move_above_function(draft: Draft, tables: Sequence[Table]) -> None:
    """Gives each local table the name and namespace of its outcome, just above its function and that one's comment."""
    uses = {use[:2]: _spelling_in_function(draft, table) for table in tables for use in draft.source.uses(table).found}
    for (start, end), spelling in uses.items():  # the tables in the branches of an #if share theirs
        draft.replace(start, end, spelling)
    for table in tables:
        rename(draft, table)
        draft.outcomes[table].local = False
    by_item = by_key(
        (table.function.item, table) for table in sorted(tables, key=attrgetter("start")) if table.function
    )
    for item, members in by_item.items():
        _keep_in_view_of_scripts(draft, item, members[0])
        for namespace, group in groupby(members, key=lambda table: draft.outcomes[table].namespace):
            _place(draft, item, namespace, list(group))


def _keep_in_view_of_scripts(draft: Draft, item: Span, first: Table) -> None:
    """A script that reads from the first mention of a function would lose a table that moves above that mention."""
    for name in draft.project.reading_starts(draft.path):
        if draft.text.lead_start(item.start) <= draft.text.data.find(name) < extent_of(draft.text, first).start:
            draft.outcomes[first].heading = _HEADING % name


def rename(draft: Draft, table: Table) -> None:
    """Gives its definition the name of its outcome, and makes it static."""
    draft.replace(table.name_start, table.name_start + len(table.name), draft.outcomes[table].name)
    if b"static" not in table.specifiers:
        draft.insert(min([table.type_span, *table.specifiers.values()]).start, b"static ")


def _spelling_in_function(draft: Draft, table: Table) -> bytes:
    outcome = draft.outcomes[table]
    named, context = (tuple(filter(None, names)) for names in (outcome.namespace, draft.lookup.context(table)))
    return outcome.name if context[: len(named)] == named else b"::".join((b"", *named, outcome.name))


def _place(draft: Draft, item: Span, namespace: Namespace, tables: list[Table]) -> None:
    text, branches_at = draft.text, draft.source.preprocessor.branches_at
    anchor, left = _anchor(draft, item, namespace)
    entered = namespace[len(draft.source.namespace_at(left[-1].head if left else anchor)) :]
    depth = len(branches_at(item.start))
    indent = b"" if left or entered else text.indent(anchor)
    lines = guarded_lines(draft, {table: branches_at(table.start)[depth:] for table in tables}, indent)
    move_lines(draft, anchor, _outside_of(text, left, _inside_of(entered, lines)), text.indent(anchor))


def move_lines(draft: Draft, place: int, lines: list[_Line], indent: bytes) -> None:
    """Puts them and a blank line before the code at a place, which gets `indent` if it needs a new line."""
    text = draft.text
    parts: list[_Line] = []
    for line in (*lines, b""):
        parts += line.new_indent if isinstance(line, Moved) else b"", line, text.newline
    if text.starts_line(place):
        draft.move(text.line_start(text.lead_start(place)), parts)
    else:
        draft.move(place, [text.newline, *parts, indent])


def guarded_lines(draft: Draft, tables: Mapping[Table, Sequence[Branch]], indent: bytes) -> list[_Line]:
    """Takes the tables away, and gives them with their comments, each under some `#if` branches."""
    text = draft.text
    lines: list[_Line] = []
    current: Sequence[Branch] = ()
    for table, branches in tables.items():
        lines += guard_transition(text, current, branches) or ([b""] if lines else [])
        current = branches
        start, end = extent_of(text, table)
        draft.delete(start, end)
        draft.outcomes[table].indent_change = len(indent) - len(text.indent(table.start))
        if heading := draft.outcomes[table].heading:
            lines.append(indent + heading)
        lines.append(Moved(end_of(_OLD_HEADING, text.data, start), end, text.indent(table.start), indent))
    return lines + guard_transition(text, current, ())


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
