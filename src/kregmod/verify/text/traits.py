"""What must stay the same about a table besides its entries: its head, its guards and what its name may mean."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

from kregmod.cpp.conditions import any_of, differ, may_hold
from kregmod.cpp.preprocessor import directive_token
from kregmod.cpp.spans import Span
from kregmod.cpp.text import WORD, show
from kregmod.cpp.tokens import code_tokens, texts
from kregmod.kernels.model import Table
from kregmod.kernels.names.hiding import is_member
from kregmod.verify.skeleton.limits import tested_macros
from kregmod.verify.text.account import Account
from kregmod.verify.text.probes import Probe, ProbePair
from kregmod.verify.text.remainder import is_judged

_FREE = frozenset({b"static", b"const", b"constexpr", b"inline", b"=", b"maybe_unused", b"[", b"]"})


def changed_traits(before: Account, after: Account, pairs: list[ProbePair]) -> Iterator[str]:
    seen = set()
    for old, new in pairs:
        if not old or not new or not new.tables:
            continue
        place = f"{after.version.place(new.tables[0].start)}: the table `{show(new.tables[0].name)}`"
        if _may_dangle(after, new) and not any(map(_is_automatic, old.tables)):
            yield f"{place} is no longer static, and more than a loop uses it"
        if (old.tables, new.tables) not in seen:
            seen.add((old.tables, new.tables))
            for cause in _changes(before, old, after, new):
                yield f"{place} {cause}"


def _changes(before: Account, old: Probe, after: Account, new: Probe) -> Iterator[str]:
    if _each(_head, before, old) != _each(_head, after, new):
        yield "has another type, attribute or linkage, or other code may know it by its name"
    was, now = _existence(old), _existence(new)
    if was != now and may_hold(differ(was, now)):
        yield "exists under other guards than before"
    if _each(_macro_state, before, old) != _each(_macro_state, after, new):
        yield "has moved past a directive that may change its entries or guards"
    if _structs(before, old) != _structs(after, new):
        yield "calls a kernel `class` that was a `struct`, or the reverse, which MSVC links differently"
    yield from _changed_names(before, old, after, new)


def _changed_names(before: Account, old: Probe, after: Account, new: Probe) -> Iterator[str]:
    outer: dict[bytes, Table] = {}  # the base's tables at namespace scope
    for table in old.tables:
        if table.function is None:
            outer.setdefault(table.name, table)
    for table in new.tables:
        if table.name not in outer and (rival := _rival(after, table, new)):
            yield f"has a name that {rival} uses too"
    if before.version.is_header and new.tables[0].function is None:
        for table in outer.values():
            if _full_name(table) != _full_name(new.tables[0]):
                yield "has another name, and is in a header"


def _each(trait: Callable[[Account, Table], object], account: Account, probe: Probe) -> set[object]:
    return {trait(account, table) for table in probe.tables}


def _existence(probe: Probe) -> str:
    """The condition under which one of its tables exists."""
    return any_of(table.guards for table in probe.tables)


def _full_name(table: Table) -> tuple[bytes, ...]:
    return (*table.namespace, table.name)


def _is_constant(table: Table) -> bool:
    return b"const" in table.specifiers or b"constexpr" in table.specifiers


def _is_automatic(table: Table) -> bool:
    return table.function is not None and b"static" not in table.specifiers


def _may_dangle(account: Account, probe: Probe) -> bool:
    text = account.source.text
    in_loop = text.code.endswith(b":", 0, text.previous_code(probe.span.start))
    in_loop = in_loop and text.code.startswith(b")", text.next_code(probe.span.end))
    is_read = text.code.startswith(b"[", text.next_code(probe.span.end))
    return probe.is_use and any(map(_is_automatic, probe.tables)) and not in_loop and not is_read


def _head(account: Account, table: Table) -> tuple[object, ...]:
    """The head without what a migration changes. A table that code may change or name unseen cannot move."""
    source = account.source
    written = []
    for token in code_tokens(source.text, Span(table.start, table.initializer.start)):
        is_name_or_bound = table.name_start <= token.offset <= source.text.code.find(b"]", table.name_start)
        if not is_name_or_bound and not table.type_span.holds(token.offset) and token.text not in _FREE:
            written.append(token.text)
    written += texts(code_tokens(source.text, Span(table.initializer.end, table.end)))
    written.append(table.type.rpartition(b":")[2])
    if table.function and b"inline" in table.specifiers:
        written.append(b"inline")
    in_macro = table.name in account.words_from_macros
    if _is_constant(table) and b"extern" not in written and not in_macro and not source.uses(table).unclear:
        return tuple(written)
    return (*written, *sorted(table.specifiers.keys() - {b"const", b"constexpr"}), *_place(table))


def _place(table: Table) -> tuple[object, ...]:
    return _is_constant(table), _full_name(table), table.function and table.function.full_name


def _macro_state(account: Account, table: Table) -> tuple[bytes, ...]:
    """The directives above a table that may bear on it. The skeleton sees them only in a few configurations."""
    text = account.source.text
    tested = tested_macros(table)
    written = set(WORD.findall(text.code, *table.initializer))
    relevant = tested | written | account.version.macros.words(written)
    relevant -= account.source.macros.naming
    found = []
    for directive in account.macro_directives[: bisect_left(account.macro_directives, (table.initializer.end,))]:
        is_include = directive.name == b"include"
        names = WORD.findall(directive.body)[: 1 if directive.name != b"pragma" else None]
        if (is_include or not relevant.isdisjoint(names)) and not is_judged(account, directive):
            found.append(directive_token(text, directive).text)
    return tuple(found)


def _structs(account: Account, probe: Probe) -> set[bytes]:
    """The kernels of a probe's tables that are declared or named as a `struct`."""
    structs = set()
    for table in probe.tables:
        for entry in table.entries:
            places = account.version.lookup.declared.get(entry.kernel.key, []) if entry.kernel else []
            keywords = {entry.keyword}
            for place in places:
                keywords.add(place.keyword)
            if entry.kernel and b"struct" in keywords:
                structs.add(entry.kernel.key)
    return structs


def _rival(account: Account, table: Table, probe: Probe) -> str | None:
    """Other code with the table's name, which may clash with the table or hide it."""
    version, source = account.version, account.source
    if table.name in version.macros:
        return "a macro"
    if table.function:
        return None
    function = source.function_at(probe.span.start) if probe.is_use else None
    in_class = function is not None and is_member(version.lookup, replace(table, function=function))
    known = set()
    for twin in account.tables_by_name[table.name]:
        known.add(twin.name_start)
        for use in source.uses(twin).found:
            known.add(use.start)
    for offset in source.words.offsets(table.name):
        if offset not in known and (in_class or not source.outline.body_at(offset)):
            return version.place(offset)
    return None
