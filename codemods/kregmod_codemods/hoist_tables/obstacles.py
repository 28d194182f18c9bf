"""The reasons for which a table cannot leave its function."""

from __future__ import annotations

import re

from kregmod.cpp.hiding import hidden_name, is_member
from kregmod.cpp.model import Entry, Function, Table
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.text import WORD, Span, show
from kregmod.messages import READING, Message
from kregmod.rewrite.draft import Draft
from kregmod_codemods import messages
from kregmod_codemods.constants import first_run_time_entry

_HARMLESS = CONDITIONAL | {b"error", b"warning", b""}
_LEADING_CALL = re.compile(rb"([A-Z_][A-Z0-9_]{2,})\s*\((?:[^()]|\([^()]*\))*\)\s*[\w\[]")
_ATTRIBUTE = re.compile(rb"ATTR|SUPPRESS|DEPRECATED|INLINE|EXPORT|API|NODISCARD|UNUSED|SANITIZE|DECLSPEC|STDMETHOD")


class Refusal(Exception):
    def __init__(self, message: Message, offset: int, cause: str) -> None:
        super().__init__(message, offset, cause)


def require_movable(draft: Draft, table: Table, function: Function) -> None:
    source = draft.source
    if problem := table.obstacle or source.uses(table).unclear:
        raise Refusal(READING[problem.code], problem.offset, problem.cause)
    if draft.is_header:
        raise Refusal(messages.HEADER_TABLE, table.start, "at namespace scope, each includer would get its own table")
    _require_one_scope(draft, table, function)
    _require_one_lifetime(table, function)
    _require_plain_uses(draft, table, function)
    _require_no_local_names(draft, table, function)


def _require_one_scope(draft: Draft, table: Table, function: Function) -> None:
    source = draft.source
    branches_at = source.preprocessor.branches_at
    around = branches_at(function.item.start)
    if source.outline.doubtful_from < table.start:
        raise Refusal(
            READING["conditional-scope"], source.outline.doubtful_from, "this #if opens or closes a namespace"
        )
    if branches_at(function.body.start)[: len(around)] != around or branches_at(table.start)[: len(around)] != around:
        raise Refusal(READING["conditional-scope"], function.item.start, "an #if divides the head of the function")
    for directive in draft.text.directives_in(function.item.start, table.end):
        if directive.name not in _HARMLESS:
            cause = f"this #{show(directive.name)} stands between the head of the function and the end of its table"
            raise Refusal(messages.DIRECTIVE_IN_THE_WAY, directive.start, cause)
    call = _LEADING_CALL.match(draft.text.code, function.item.start, function.body.start)
    if call and not _ATTRIBUTE.search(call[1]):
        cause = f"`{show(call[1])}(...)` may be an attribute of the function or a definition before it"
        raise Refusal(messages.UNCLEAR_HEAD, function.item.start, cause)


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
    for header in draft.headers_naming(table.name):
        for name in definition.findall(draft.session.includes.text_of(header)):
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
