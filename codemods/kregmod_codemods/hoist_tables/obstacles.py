"""Whether a table can leave its function, and for which namespace."""

from collections.abc import Sequence
from dataclasses import replace

from kregmod.cpp.outline import Block, Namespace
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, Span, show
from kregmod.cpp.tokens import call_arguments
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Obstacle, Table
from kregmod.kernels.names.lookup import LOCAL, hidden_name
from kregmod.kernels.tables.placement import first_run_time_entry, may_never_be_emitted, obstacle_above
from kregmod.messages import Message
from kregmod.workspace.grouping import shared_length
from kregmod.workspace.tree import SOURCES

_TABLE = "static const BuildKernelCreateInfoFn table[] = "

HEADER_TABLE = Message(
    "header-table",
    "refusal",
    "The table is in a function in a header, where it is one object for the whole program.",
    "Move the function to a source file, or mark the table `// kregmod: skip`.",
    f"// kernels.h\ninline void Register() {{\n  {_TABLE}{{...}};",
    f"// kernels.cc\nvoid Register() {{\n  {_TABLE}{{...}};",
)
UNKNOWN_ENTRY = Message(
    "unknown-entry",
    "refusal",
    "An entry is neither a kernel, the sentinel nor a function declared in the file.",
    "Add its macro to `class-name-macros`, register it outside the table, or mark the table `// kregmod: skip`.",
    _TABLE + "{fast ? MakeFast : MakeSlow};",
    "Add(fast ? MakeFast() : MakeSlow());",
)
LOCAL_NAME = Message(
    "local-name",
    "refusal",
    "The table depends on a name that its function, class or template head provides.",
    "Declare that name at namespace scope, or mark the table `// kregmod: skip`.",
    f"void Register() {{\n  using Kernel = AbsKernel;\n  {_TABLE}{{BuildKernelCreateInfo<Kernel>}};",
    f"using Kernel = AbsKernel;\nvoid Register() {{\n  {_TABLE}{{BuildKernelCreateInfo<Kernel>}};",
)


def other_lifetime(draft: Draft, table: Table, function: Function) -> Obstacle | None:
    """Why it matters when the table is made, or how many there are of it."""
    if other := table.specifiers.keys() - {b"static", b"inline", b"const", b"constexpr"}:
        return Obstacle("not-constant", table.start, f"the table is `{show(min(other))}`")
    is_automatic = table.function is not None and b"static" not in table.specifiers
    if not table.specifiers.keys() & {b"const", b"constexpr"} and (function.template or is_automatic):
        return Obstacle("not-constant", table.start, "the table is not const, and the function may have many copies")
    if entry := first_run_time_entry(draft.source, table):
        return Obstacle("unknown-entry", entry.start, f"`{show(entry.spelling)}` may depend on the function")
    return None


def hidden_in_function(draft: Draft, table: Table) -> Obstacle | None:
    """Why a name in a local table may be one of its function."""
    assert table.function
    source = draft.source
    # Of names other than the table's type and template, any mention in the function may be a declaration.
    free = b" ".join((table.bound, *(entry.spelling for entry in table.entries if entry.kind == "other")))
    for word in sorted(set(WORD.findall(free)) - {source.template}):
        in_table = source.mentions(word, Span(table.start, table.end))
        if len(source.mentions(word, table.function.item)) > len(in_table) or draft.lookup.classes_of(table):
            return Obstacle("local-name", table.start, f"`{show(word)}` may be a name of the function or its class")
    return hidden_name(source, draft.lookup, table) or draft.surroundings.unknown_in_function(draft.lookup, table)


def other_meaning(draft: Draft, table: Table, moved: Table) -> str | None:
    """Why a look-up from the place of `moved` may find other things. One of the two is local."""
    lookup, source = draft.lookup, draft.source
    before, after = lookup.levels_of(table), lookup.levels_of(moved)
    for name in (source.template, source.table_type):
        if lookup.support_homes(name, before) != lookup.support_homes(name, after):
            return f"`{show(name)}` means something else in the function"
    local, outer = (table, moved) if table.function else (moved, table)
    context, depth = lookup.context(local), len(outer.namespace)
    is_elsewhere = context != outer.namespace or bool(local.usings)
    is_spelled = (
        table.bound or b"::" in table.type or any(item.spelling and item.kind != "null" for item in table.entries)
    )
    is_in_sight = any(outer.namespace in level for level in lookup.levels_of(local))
    # A named namespace may have an entry template of its own in a header that is not in the tree.
    is_inner = context[:depth] == outer.namespace and (any(context[depth:]) or len(context) == depth)
    if is_elsewhere and (
        is_spelled or not is_in_sight or (is_inner and not lookup.support_homes(source.template, before))
    ):
        return "the function looks names up in another namespace, where they may mean something else"
    for entry, homes in lookup.entries(table):
        if entry.kernel and not entry.is_qualified:
            found, _ = lookup.find(entry.kernel.key, after, max(entry.start, moved.start), entry.guards)
            is_unsure = is_elsewhere and (not homes or draft.surroundings.unseen_namesake(entry.kernel, min(homes)))
            if found != homes or is_unsure:
                return f"{entry.kernel} may name another class in the function"
    return None


def obstacle_to_moving(draft: Draft, table: Table) -> Obstacle | None:
    """Why a function-local table would mean something else above its function."""
    source, function = draft.source, table.function
    assert function
    if problem := table.obstacle or source.uses(table).unclear:
        return problem
    if draft.is_header:
        return Obstacle("header-table", table.start, "at namespace scope, each includer would get its own table")
    return (
        obstacle_above(source, function, table.end)
        or other_lifetime(draft, table, function)
        or _use_in_a_macro(draft, table, function)
        or _namesake_in_the_unit(draft, function)
        or _unseen_use(draft, table, function)
        or hidden_in_function(draft, table)
    )


def _use_in_a_macro(draft: Draft, table: Table, function: Function) -> Obstacle | None:
    macros, code = draft.surroundings.macros, draft.source.rest
    for word in WORD.finditer(code, *function.body):
        if word[0] not in macros:
            continue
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
    unit = draft.surroundings.headers + draft.project.includes.companions(draft.path)
    for path, other in draft.project.sources.readable(path for path in unit if path.endswith(SOURCES)).items():
        if any(table.function and table.function.name == function.name for table in other.tables):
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
    homes = {home for table in tables for found in set(draft.lookup.homes[table]) for home in found} - {LOCAL}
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
