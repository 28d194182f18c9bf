"""The one rule for where new code may go: directly above a function, at its namespace's scope."""

import re

from kregmod.cpp.conditions import covers
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, Span, show
from kregmod.kernels.model import Entry, Obstacle, Table
from kregmod.kernels.source import Source

_HARMLESS_DIRECTIVES = (b"error", b"warning", b"")
# `DEFINE_KERNELS(float) void Register()`
_LEADING_CALL = re.compile(
    rb"""
    ([A-Z_][A-Z0-9_]{2,}) \s*
    \( (?: [^()] | \([^()]*\) )* \)     # arguments, with one level of brackets inside
    \s* [\w\[]                          # more of a head follows
    """,
    re.VERBOSE,
)
# The `EXPORT` of `ORT_EXPORT(x)`: a part of a name that marks a macro as an attribute.
_ATTRIBUTE = re.compile(
    rb"""
    ATTR | SUPPRESS | DEPRECATED | INLINE | EXPORT | API
    | NODISCARD | UNUSED | SANITIZE | DECLSPEC | STDMETHOD
    """,
    re.VERBOSE,
)
# The ` omp` of `#pragma omp declare simd`. These apply to the next declaration, which must stay the function.
_BINDING_PRAGMA = re.compile(
    rb"""
    \s* (?: omp | acc | nv_exec_check_disable | hd_warning_disable ) \b
    """,
    re.VERBOSE,
)
_ON_DEMAND = re.compile(rb"(?<!no)(?<!no_)(?<!never_)inline|constexpr", re.IGNORECASE)  # also in a macro's name
# `&ns::Make<float>`
_ADDRESS = re.compile(
    rb"""
    &? \s* (?: \w* \s* :: \s* )*
    (\w+) \s*                   # the name
    (?: < [\w\s:,]* > )?
    """,
    re.VERBOSE,
)
_RETURN_TYPE = re.compile(rb"[\w\s:<>,*&\[\]]+")


def obstacle_above(source: Source, function: Function, crossed_until: int) -> Obstacle | None:
    """Why code cannot go above the function, from its part that ends at `crossed_until`."""
    start = function.item.start
    branches_at = source.preprocessor.branches_at
    around = branches_at(start)
    if source.outline.doubtful_from < crossed_until:
        return Obstacle("conditional-scope", source.outline.doubtful_from, "this #if opens or closes a namespace")
    for offset in (function.body.start, crossed_until):
        if branches_at(offset)[: len(around)] != around:
            return Obstacle("conditional-scope", start, "an #if divides the head of the function")
    return _directive_in_the_way(source, start, crossed_until) or _unclear_head(source, function)


def has_c_linkage(source: Source, offset: int) -> bool:
    block = source.outline.block_at(offset)
    while block.parent and not block.linkage:
        block = block.parent
    return block.linkage


def _directive_in_the_way(source: Source, start: int, end: int) -> Obstacle | None:
    text = source.text
    for directive in text.unconditional_in(start, end):
        if directive.name not in _HARMLESS_DIRECTIVES:
            cause = f"this #{show(directive.name)} stands between the head of the function and the end of its table"
            return Obstacle("directive-in-the-way", directive.start, cause)
    for directive in text.directives_in(text.previous_code(start), start):
        if directive.name == b"pragma" and _BINDING_PRAGMA.match(directive.body):
            return Obstacle("directive-in-the-way", directive.start, "this #pragma belongs to the function")
    return None


def _unclear_head(source: Source, function: Function) -> Obstacle | None:
    start = function.item.start
    call = _LEADING_CALL.match(source.text.code, start, function.body.start)
    if call and not _ATTRIBUTE.search(call[1]):
        cause = f"`{show(call[1])}(...)` may be an attribute of the function or a definition before it"
        return Obstacle("unclear-head", start, cause)
    return None


def may_never_be_emitted(source: Source, table: Table) -> bool:
    """Whether a table's function is inline or a template, and no other kind of function surely calls it.

    Its entries need not link then, whereas those of a table at namespace scope must.
    """
    assert table.function
    if not _is_emitted_on_demand(source, table.function):
        return False
    for offset in source.mentions(table.function.name):
        caller = source.function_at(offset)
        if caller and not _is_emitted_on_demand(source, caller) and covers(source.guards_at(offset), table.guards):
            return False
    return True


def _is_emitted_on_demand(source: Source, function: Function) -> bool:
    head = source.text.code[function.item.start : function.body.start]
    return function.template or function.in_class or _ON_DEMAND.search(head) is not None


def first_run_time_entry(source: Source, table: Table) -> Entry | None:
    """The first entry that may not be a constant."""
    others = (entry for entry in table.entries if entry.kind == "other")
    return next((entry for entry in others if not _is_function(source, table, entry)), None)


def _is_function(source: Source, table: Table, entry: Entry) -> bool:
    address = _ADDRESS.fullmatch(entry.spelling)
    if not address or source.macros.are_among(entry.spelling):
        return False
    name = address[1]
    if name == source.template:
        return True
    if table.function and not all(map(table.initializer.holds, source.mentions(name, table.function.item))):
        return False  # a parameter or a local variable may hide the function
    above = source.mentions(name, Span(0, table.start))
    return any(_declares_function(source, name, offset) for offset in above)


def _declares_function(source: Source, name: bytes, offset: int) -> bool:
    code = source.text.code
    if source.outline.body_at(offset) or not code.startswith(b"(", source.text.next_code(offset + len(name))):
        return False
    head = code[source.outline.statement_start(offset) : offset]
    # `Fn name(other);` defines a variable.
    return bool(_RETURN_TYPE.fullmatch(head)) and {source.table_type, b"auto"}.isdisjoint(WORD.findall(head))
