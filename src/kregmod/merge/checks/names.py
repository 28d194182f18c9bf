"""Checks that the names in a merged file still mean something: kernel classes, tables, policies and includes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.spans import blank
from kregmod.cpp.text import WORD, show
from kregmod.engine.codemod import Codemod
from kregmod.kernels.model import Kernel, Table
from kregmod.kernels.names.lookup import LOCAL, Lookup
from kregmod.kernels.names.namespaces import Homes
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import checks_of
from kregmod.merge.styles import codemods_anywhere, identities, style_of

_SPECIFIERS = frozenset(b"static constexpr const inline bool void int auto std class static_assert namespace".split())


class _Naming(NamedTuple):
    """A place that names a kernel class."""

    kernel: Kernel
    guards: Guards
    homes: Homes  # where the class is, or would be if it were declared beside this place
    declared: bool  # in every configuration


def fault_of_names(versions: Sequence[Source], result: Source) -> str | None:
    """What a version gets wrong by itself, or what kregmod cannot see there, is no fault of the merge."""
    most_unread = max(len(source.unread) for source in versions)
    if len(result.unread) > most_unread:
        return f"a table could no longer be read: {result.unread[-1].cause}"
    for check in (_fault_of_classes, _fault_of_table_names, _fault_of_new_names, _fault_of_include_guards):
        fault = check(versions, result)
        if fault:
            return fault
    return None


def new_style_in(result: Source, old: Source, codemods: Sequence[Codemod]) -> str | None:
    """Migrated code needs the header and the scripts that came with the migration."""
    old_style = style_of(old, codemods)
    old_tables = identities(old)
    anywhere = codemods_anywhere(old_style)
    style = style_of(result, codemods)
    for key, table in identities(result).items():
        allowed = old_style[key].codemods if key in old_style else anywhere
        if style[key].codemods - allowed:
            return f"the table `{show(table.name)}` is migrated, and this branch is not"
        was_inlined = key in old_tables and _has_inlined_entry(old_tables[key])
        for entry in table.entries:
            if entry.keyword and table.function and not was_inlined:
                return f"the entry {entry.kernel} is inlined, and its table is inside a function"
    return None


def _has_inlined_entry(table: Table) -> bool:
    return any(entry.keyword for entry in table.entries)


def _fault_of_classes(versions: Sequence[Source], result: Source) -> str | None:
    homes = defaultdict(set)
    undeclared = set()
    for source in versions[1:]:
        for naming in _namings(source):
            homes[naming.kernel.key].add(naming.homes)
            if not naming.declared:
                undeclared.add((naming.kernel.key, naming.guards))
    for naming in _namings(result):
        key = naming.kernel.key
        if not naming.declared and (key, naming.guards) not in undeclared:
            return f"{naming.kernel} would not be declared where it is used"
        if naming.homes not in homes[key]:
            return f"{naming.kernel} would name a class in another namespace"
    return None


def _namings(source: Source) -> Iterator[_Naming]:
    lookup = Lookup(source)
    for table in source.tables:
        levels = lookup.levels_of(table)
        beside = frozenset({lookup.context(table)})
        for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
            if not entry.kernel:
                continue
            if entry.keyword:
                declared = LOCAL not in homes
            else:
                declared = lookup.find(entry.kernel.key, levels, entry.start, entry.guards)[1]
            yield _Naming(entry.kernel, entry.guards, (homes - {LOCAL}) or beside, declared)
    for reference in source.references:
        if reference.kernel and reference.role == "use":
            homes = lookup.homes_of(reference)
            yield _Naming(reference.kernel, reference.guards, homes or frozenset({reference.namespace}), bool(homes))


def _fault_of_table_names(versions: Sequence[Source], result: Source) -> str | None:
    _, ours, theirs = versions
    names = set()
    for source in versions:
        for table in source.tables:
            names.add(table.name)
    for name in sorted(names):
        if _stray_mentions(result, name) > _stray_mentions(ours, name) + _stray_mentions(theirs, name):
            return f"`{show(name)}` would name no table where it is used"
    return None


def _stray_mentions(source: Source, name: bytes) -> int:
    offsets = set(source.words.offsets(name))
    for table in source.tables:
        if table.name == name:
            offsets.discard(table.name_start)
            for use in source.uses(table).found:
                offsets.discard(use.end - len(name))
    return len(offsets)


def _fault_of_new_names(versions: Sequence[Source], result: Source) -> str | None:
    """git may put what one side declares, such as a policy, under an #if or in a namespace of the other side's."""
    base, ours, theirs = map(_words_outside_checks, versions)
    for side, words in ((versions[1], ours - theirs), (versions[2], theirs - ours)):
        for name in sorted(words - base - _SPECIFIERS):
            is_kept = _is_declared_for_all(side, name) and result.words.offsets(name)
            if is_kept and not _is_declared_for_all(result, name):
                return f"`{show(name)}` would not be declared wherever it is used"
    return None


def _words_outside_checks(source: Source) -> set[bytes]:
    """A check declares nothing."""
    code = bytearray(source.rest)
    for table in source.tables:
        for check in checks_of(source, table):
            blank(code, *check)
    return set(WORD.findall(bytes(code)))


def _is_declared_for_all(source: Source, name: bytes) -> bool:
    """Whether the name first stands outside any function, at a place that all its other places can see."""
    offsets = source.words.offsets(name)
    if not offsets or source.outline.body_at(offsets[0]):
        return False
    guards = source.preprocessor.guards_at(offsets[0])
    namespace = tuple(filter(None, source.outline.namespace_at(offsets[0])))
    for offset in offsets[1:]:
        inside = tuple(filter(None, source.outline.namespace_at(offset)))
        if inside[: len(namespace)] != namespace or not covers(guards, source.preprocessor.guards_at(offset)):
            return False
    return True


def _fault_of_include_guards(versions: Sequence[Source], result: Source) -> str | None:
    """An include must not come under an #if that neither side has around it, unless that is around the code too."""
    on_sides: dict[bytes, list[str]] = defaultdict(list)
    for side in versions[1:]:
        for name, guards in _includes(side):
            on_sides[name] += guards
    around_code = result.preprocessor.guards_at(result.text.next_code(0))
    for name, guards in _includes(result):
        if name in on_sides and not covers(guards, (*on_sides[name], *around_code)):
            return f"{show(name)} would be included only under `{guards[-1]}`"
    return None


def _includes(source: Source) -> Iterator[tuple[bytes, Guards]]:
    for directive in source.text.directives:
        if directive.name == b"include":
            yield directive.body.strip(), source.preprocessor.guards_at(directive.start)
