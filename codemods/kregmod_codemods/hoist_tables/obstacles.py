"""The reasons for which a table cannot leave its function."""

from __future__ import annotations

import re

from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, Span, show
from kregmod.engine.draft import Draft
from kregmod.kernels.hiding import hidden_name, is_member
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.placement import obstacle_above
from kregmod.messages import Message
from kregmod.messages.engine import READING
from kregmod_codemods import messages
from kregmod_codemods.constants import first_run_time_entry


class Refusal(Exception):
    def __init__(self, message: Message, offset: int, cause: str) -> None:
        super().__init__(message, offset, cause)


def require_movable(draft: Draft, table: Table, function: Function) -> None:
    source = draft.source
    if problem := table.obstacle or source.uses(table).unclear:
        raise Refusal(READING[problem.code], problem.offset, problem.cause)
    if draft.is_header:
        raise Refusal(messages.HEADER_TABLE, table.start, "at namespace scope, each includer would get its own table")
    if problem := obstacle_above(source, function, table.end):
        raise Refusal(READING[problem.code], problem.offset, problem.cause)
    _require_one_lifetime(table, function)
    _require_plain_uses(draft, table, function)
    _require_no_local_names(draft, table, function)


def _require_one_lifetime(table: Table, function: Function) -> None:
    if other := table.specifiers.keys() - {b"static", b"const", b"constexpr"}:
        raise Refusal(messages.NOT_CONSTANT, table.start, f"the table is `{show(min(other))}`")
    constant = table.specifiers.keys() & {b"const", b"constexpr"}
    if not constant and (function.template or b"static" not in table.specifiers):
        raise Refusal(messages.NOT_CONSTANT, table.start, "the table is not const, and one copy would replace many")


def _require_plain_uses(draft: Draft, table: Table, function: Function) -> None:
    source = draft.source
    for macro in source.macros.mentions_word(table.name):
        if table.name not in (macro.parameters or ()) and (
            source.words.offsets(macro.name, function.body) or source.macros.mentions_word(macro.name)
        ):
            cause = f"the macro `{show(macro.name)}` names the table"
            raise Refusal(messages.UNCLEAR_USE, macro.span.start if macro.span.start >= 0 else table.start, cause)
    definition = re.compile(rb"#\s*define\s+(\w+)(?:\\\r?\n|.)*?\b%b\b" % table.name)
    for header in draft.surroundings.headers_naming(table.name):
        for name in definition.findall(draft.project.includes.text_of(header)):
            for offset in source.words.offsets(name, function.body):
                raise Refusal(messages.UNCLEAR_USE, offset, f"the macro `{show(name)}` of {header} names the table")
    for directive in draft.text.directives_in(table.end, function.body.end):
        if directive.name == b"include":
            raise Refusal(messages.UNCLEAR_USE, directive.start, "the included file may name the table")
    lazy = function.template or source.words.offsets(b"inline", Span(function.item.start, function.body.start))
    if lazy and not function.in_class and len(source.words.offsets(function.name)) == 1:
        cause = "nothing here calls this inline function or template, so today its entries need not link"
        raise Refusal(messages.UNCLEAR_USE, function.item.start, cause)
    if not source.uses(table).found:
        raise Refusal(messages.UNCLEAR_USE, table.start, "nothing names the table, so a macro from a header may")


def _require_no_local_names(draft: Draft, table: Table, function: Function) -> None:
    source = draft.source
    if entry := first_run_time_entry(source, table):
        raise Refusal(messages.UNKNOWN_ENTRY, entry.start, f"`{show(entry.spelling)}` may depend on the function")
    spellings = b" ".join({entry.spelling for entry in table.entries})
    own = {*WORD.findall(b" ".join((table.type, table.bound, spellings))), source.template}
    # Of names other than the table's type and template, any mention in the function may be a declaration.
    free = {
        word
        for word in (*WORD.findall(table.bound), *(word for entry in table.entries for word in _free_words(entry)))
        if word != source.template
        and (
            is_member(draft.lookup, table)
            or any(not table.start <= at < table.end for at in source.words.offsets(word, function.item))
        )
    }
    if local := (own & table.local_names) | free:
        cause = f"`{show(min(local))}` may be a name of the function, its template or its class"
        raise Refusal(messages.LOCAL_NAME, table.start, cause)
    if hidden := hidden_name(source, draft.lookup, table):
        raise Refusal(messages.LOCAL_NAME, hidden.offset, hidden.cause)


def _free_words(entry: Entry) -> list[bytes]:
    return WORD.findall(entry.spelling) if entry.kind == "other" else []
