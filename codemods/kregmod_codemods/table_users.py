"""Who uses a table at namespace scope, and how."""

import re
from collections.abc import Sequence

from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, Span, search_before, show
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Obstacle, Table, Use
from kregmod_codemods.generated import includers

_CONSTANT_WORDS = frozenset({b"static_assert", b"constexpr", b"consteval", b"constinit", b"case", b"enum"})
_CONSTANT_NODES = frozenset({"template_argument_list", "array_declarator", "static_assert_declaration"})
# `sizeof(`, `std::size(`, at the end of the text. These need only the table's type.
_MEASURES = re.compile(rb"\b (?: sizeof | decltype | std::s?size ) [\s(]* \Z", re.VERBOSE)
_LOOK_BACK = 80


def unseen_user(draft: Draft, table: Table) -> Obstacle | None:
    """Why code that the table's uses do not show may name it."""
    source = draft.source
    if problem := source.uses(table).unclear:
        return problem
    if macros := source.macros.users.get(table.name):
        return Obstacle("unclear-use", table.start, f"the macro `{show(min(macros))}` names the table")
    if table.function is None and (cause := _user_in_another_file(draft, table)):
        return Obstacle("table-shared", table.start, cause)
    return None


def _user_in_another_file(draft: Draft, table: Table) -> str | None:
    if draft.is_header:
        others = set(draft.project.sources_with([table.name])) - {draft.path}
        return f"{min(others)} may name it" if others else None
    is_internal = table.specifiers.keys() & {b"static", b"const", b"constexpr"} or b"" in table.namespace
    if not is_internal or b"extern" in table.specifiers:
        return "other files can link to it"
    if headers := draft.surroundings.headers_naming(table.name):
        return f"{headers[0]} names it"
    for includer in includers(draft.project, draft.path):
        return f"{includer} includes this file, and may name it"
    return None


def sole_user(draft: Draft, alternatives: Sequence[Table]) -> Function | Obstacle:
    """The one function in whose body all the uses of these tables stand."""
    first = alternatives[0]
    if draft.is_header:
        return Obstacle("table-shared", first.start, "it is in a header, so other files may name it")
    functions: dict[Span, Function] = {}
    for table in alternatives:
        if obstacle := unseen_user(draft, table) or _earlier_mention(draft, table):
            return obstacle
        for use in draft.source.uses(table).found:
            if use.function is None or not use.function.body.holds(use.start):
                return Obstacle(
                    "table-shared", first.start, f"line {draft.text.line(use.start)} names it outside a function"
                )
            functions[use.function.body] = use.function
    users = list(functions.values())
    if not users:
        return Obstacle("table-shared", first.start, "no function of this file names it")
    if len(users) > 1:
        cause = f"both `{show(users[0].full_name)}` and `{show(users[1].full_name)}` use it"
        return Obstacle("table-shared", first.start, cause)
    return users[0]


def _earlier_mention(draft: Draft, table: Table) -> Obstacle | None:
    source = draft.source
    definitions = {other.name_start for other in source.tables}
    for offset in source.mentions(table.name, Span(0, table.start)):
        if offset not in definitions and not source.outline.body_at(offset):
            return Obstacle(
                "table-shared", table.start, f"line {draft.text.line(offset)} may declare it for other code"
            )
    return None


def constant_use(draft: Draft, table: Table) -> Obstacle | None:
    """Why the table may have to be `constexpr`."""
    if obstacle := unseen_user(draft, table):
        return obstacle
    for use in draft.source.uses(table).found:
        if _may_be_constant(draft, use):
            return Obstacle(
                "table-shared", table.start, f"line {draft.text.line(use.start)} may read it at compile time"
            )
    return None


def _may_be_constant(draft: Draft, use: Use) -> bool:
    source, code = draft.source, draft.text.code
    start = use.start - len(use.qualifier)
    if search_before(_MEASURES, code, start, _LOOK_BACK):
        return False
    body = source.outline.body_at(use.start)
    if use.function is None or body is None or is_constexpr(draft, use.function):
        return True
    path = source.syntax.path_to(body, Span(use.start, use.end))
    if any(node.type in _CONSTANT_NODES for node in path):
        return True
    statement = Span(max(code.rfind(b";", 0, start), use.function.body.start), start)
    return not _CONSTANT_WORDS.isdisjoint(words_in(draft, statement))


def is_constexpr(draft: Draft, function: Function) -> bool:
    code = draft.text.code
    start, end = function.item.start, function.body.start
    head = Span(max(start, code.rfind(b";", start, end), code.rfind(b"}", start, end)), end)
    return not words_in(draft, head).isdisjoint({b"constexpr", b"consteval"})


def words_in(draft: Draft, span: Span) -> set[bytes]:
    """The identifiers of some code, and of the macros that it calls."""
    words = set(WORD.findall(draft.source.rest, *span))
    return words | draft.surroundings.macros.words(words)
