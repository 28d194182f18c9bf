"""Whether a table can leave its function, and for which namespace."""

from __future__ import annotations

from collections.abc import Sequence

from kregmod.cpp.outline import Block, Namespace
from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, show
from kregmod.cpp.tokens import call_arguments
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Obstacle, Table, obstacle_of
from kregmod.kernels.names.hiding import hidden_name, is_member
from kregmod.kernels.names.lookup import LOCAL
from kregmod.kernels.names.namespaces import Levels, shared_length
from kregmod.kernels.tables.constants import first_run_time_entry
from kregmod.kernels.tables.placement import may_never_be_emitted, obstacle_above
from kregmod.workspace.tree import SOURCES


def obstacle_to_moving(draft: Draft, table: Table) -> Obstacle | None:
    """Why a function-local table would mean something else above its function."""
    source, function = draft.source, table.function
    assert function
    if problem := table.obstacle or source.uses(table).unclear:
        return obstacle_of(problem)
    if draft.is_header:
        return Obstacle("header-table", table.start, "at namespace scope, each includer would get its own table")
    return (
        obstacle_of(obstacle_above(source, function, table.end))
        or _other_lifetime(table, function)
        or _use_in_a_macro(draft, table, function)
        or _quoted_or_pasted(draft, table, function)
        or _namesake_in_the_unit(draft, function)
        or _unseen_use(draft, table, function)
        or _local_name(draft, table, function)
    )


def _other_lifetime(table: Table, function: Function) -> Obstacle | None:
    if other := table.specifiers.keys() - {b"static", b"const", b"constexpr"}:
        return Obstacle("not-constant", table.start, f"the table is `{show(min(other))}`")
    constant = table.specifiers.keys() & {b"const", b"constexpr"}
    if not constant and (function.template or b"static" not in table.specifiers):
        return Obstacle("not-constant", table.start, "the table is not const, and one copy would replace many")
    return None


def _use_in_a_macro(draft: Draft, table: Table, function: Function) -> Obstacle | None:
    source = draft.source
    for macro in source.macros.mentions_word(table.name):
        if table.name in (macro.parameters or ()):
            continue
        if source.mentions(macro.name, function.body) or source.macros.mentions_word(macro.name):
            offset = macro.span.start if macro.span.start >= 0 else table.start
            return Obstacle("unclear-use", offset, f"the macro `{show(macro.name)}` names the table")
    for name in sorted(set(WORD.findall(source.rest, *function.body)) - source.macros.by_name.keys()):
        if table.name in draft.surroundings.macros.words([name]):
            cause = f"the macro `{show(name)}` of a header names the table"
            return Obstacle("unclear-use", source.mentions(name, function.body)[0], cause)
    return None


def _quoted_or_pasted(draft: Draft, table: Table, function: Function) -> Obstacle | None:
    macros, code = draft.surroundings.macros, draft.source.rest
    for word in WORD.finditer(code, *function.body):
        expansion = {word[0], *macros.words([word[0]])}
        if any(b"#" in body for name in expansion for body in macros.bodies(name)):
            call = call_arguments(code, word.end())
            words = expansion.union(WORD.findall(code, word.end(), call.end if call else word.end()))
            if any(map(table.name.startswith, words)) and any(map(table.name.endswith, words)):
                return Obstacle("unclear-use", word.start(), f"`{show(word[0])}` may quote or paste the table's name")
    return None


def _namesake_in_the_unit(draft: Draft, function: Function) -> Obstacle | None:
    """In a unity build, two functions of one name would give their tables one name."""
    includes = draft.project.includes
    others = [path for path in includes.closure(includes.includers(draft.path)) if path.endswith(SOURCES)]
    for path in sorted(set(others) - {draft.path}):
        other = draft.project.source(path)
        if other and any(table.function and table.function.name == function.name for table in other.tables):
            return Obstacle("unclear-use", function.item.start, f"{path} is compiled with it, and has its name too")
    return None


def _unseen_use(draft: Draft, table: Table, function: Function) -> Obstacle | None:
    source = draft.source
    for directive in draft.text.directives_in(table.end, function.body.end):
        if directive.name == b"include":
            return Obstacle("unclear-use", directive.start, "the included file may name the table")
    if may_never_be_emitted(source, table):
        cause = "nothing here surely calls this inline function or template, so today its entries need not link"
        return Obstacle("unclear-use", function.item.start, cause)
    if not source.uses(table).found:
        return Obstacle("unclear-use", table.start, "nothing names the table, so a macro from a header may")
    return None


def _local_name(draft: Draft, table: Table, function: Function) -> Obstacle | None:
    source = draft.source
    if entry := first_run_time_entry(source, table):
        return Obstacle("unknown-entry", entry.start, f"`{show(entry.spelling)}` may depend on the function")
    spellings = {entry.spelling for entry in table.entries}
    written = b" ".join((table.type, table.bound, *spellings))
    words = {source.template, *WORD.findall(written)}
    local = words & table.local_names
    # Of names other than the table's type and template, any mention in the function may be a declaration.
    for word in _free_words(table) - {source.template}:
        in_function = source.mentions(word, function.item)
        in_table = source.mentions(word, Span(table.start, table.end))
        if len(in_function) > len(in_table) or is_member(draft.lookup, table):
            local.add(word)
    if local:
        cause = f"`{show(min(local))}` may be a name of the function, its template or its class"
        return Obstacle("local-name", table.start, cause)
    return obstacle_of(
        hidden_name(source, draft.lookup, table) or draft.surroundings.unknown_in_function(draft.lookup, table)
    )


def _free_words(table: Table) -> set[bytes]:
    words = set(WORD.findall(table.bound))
    for entry in table.entries:
        if entry.kind == "other":
            words.update(WORD.findall(entry.spelling))
    return words


def destination(draft: Draft, tables: Sequence[Table]) -> Namespace | Obstacle:
    """The declarations' namespace if every name means the same there, else the function's own."""
    context = draft.lookup.context(tables[0])
    homes: set[Namespace] = set()
    for table in tables:
        homes.update(*set(draft.lookup.homes[table]))
    homes.discard(LOCAL)
    if len(homes) == 1 and context not in homes and _same_meaning(draft, tables, min(homes)):
        return min(homes)
    usings = max(table.usings for table in tables)
    if not usings or _same_meaning(draft, tables, context):
        return context
    cause = f"outside the function, `using namespace {show(usings[0])}` no longer applies"
    return Obstacle("local-name", tables[0].start, cause)


def _same_meaning(draft: Draft, tables: Sequence[Table], namespace: Namespace) -> bool:
    function = tables[0].function
    assert function
    for block in blocks_to_leave(draft, function.item, namespace):
        # Each is opened again with a copy of its head, which would repeat a directive in it.
        if block.linkage or block.inline or draft.text.directives_in(block.head, block.open):
            return False
    after = draft.lookup.levels(namespace, function.item.start)
    for table in tables:
        if not _same_support(draft, table, namespace, after) or not _same_entries(draft, table, after):
            return False
    return True


def _same_support(draft: Draft, table: Table, namespace: Namespace, after: Levels) -> bool:
    """Whether the entry template and the table type are the same ones."""
    lookup, source = draft.lookup, draft.source
    before = lookup.levels_of(table)
    for name in (source.template, source.table_type):
        if lookup.support_homes(name, before) != lookup.support_homes(name, after):
            return False
    # A named inner namespace may have an entry template of its own in a header that is not in the tree.
    context = lookup.context(table)
    inner = context[: len(namespace)] == namespace and any(context[len(namespace) :])
    if (inner or namespace == context) and not lookup.support_homes(source.template, before):
        return False
    return not table.bound and b"::" not in table.type


def _same_entries(draft: Draft, table: Table, after: Levels) -> bool:
    for entry, homes in zip(table.entries, draft.lookup.homes[table], strict=True):
        if entry.spelling and entry.kind != "null":
            return False
        if entry.kernel:
            found, _ = draft.lookup.find(entry.kernel.key, after, entry.start, entry.guards)
            if (
                not homes
                or found != homes
                or draft.surroundings.unseen_namesake(draft.lookup, entry.kernel, min(homes))
            ):
                return False
    return True


def blocks_to_leave(draft: Draft, item: Span, namespace: Namespace) -> list[Block]:
    """The blocks around the item that do not lead to `namespace`, innermost first."""
    block = draft.source.outline.block_at(item.start)
    left = []
    while block.parent and shared_length(block.path, namespace) < len(block.path):
        left.append(block)
        block = block.parent
    return left
