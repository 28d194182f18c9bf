"""Whether a table can leave its function, and for which namespace."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kregmod.cpp.outline import Block, Namespace
from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, show
from kregmod.cpp.tokens import call_arguments
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Obstacle, Table, obstacle_of
from kregmod.kernels.names.lookup import LOCAL
from kregmod.kernels.names.namespaces import shared_length
from kregmod.kernels.tables.placement import may_never_be_emitted, obstacle_above
from kregmod.workspace.tree import SOURCES
from kregmod_codemods.hoist_tables.meaning import hidden_in_function, other_lifetime, other_meaning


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
        or other_lifetime(draft, table, function)
        or _use_in_a_macro(draft, table, function)
        or _namesake_in_the_unit(draft, function)
        or _unseen_use(draft, table, function)
        or hidden_in_function(draft, table)
    )


def _use_in_a_macro(draft: Draft, table: Table, function: Function) -> Obstacle | None:
    macros, code = draft.surroundings.macros, draft.source.rest
    for word in WORD.finditer(code, *function.body):
        expansion = macros.words([word[0]])
        if table.name in expansion:
            return Obstacle("unclear-use", word.start(), f"the macro `{show(word[0])}` names the table")
        if any(b"#" in body for name in (word[0], *expansion) for body in macros.bodies(name)):
            call = call_arguments(code, word.end())
            words = expansion.union(WORD.findall(code, word.start(), call.end if call else word.end()))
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
    outside = replace(tables[0], start=function.item.start, namespace=namespace, function=None, usings=())
    return not any(other_meaning(draft, table, outside) for table in tables)


def blocks_to_leave(draft: Draft, item: Span, namespace: Namespace) -> list[Block]:
    """The blocks around the item that do not lead to `namespace`, innermost first."""
    block = draft.source.outline.block_at(item.start)
    left = []
    while block.parent and shared_length(block.path, namespace) < len(block.path):
        left.append(block)
        block = block.parent
    return left
