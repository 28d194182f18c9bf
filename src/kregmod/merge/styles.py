"""Which table of one version is which of another, how far each is migrated, and the form that a merge should have."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kregmod.engine.codemod import Codemod
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.source import Source

Identity = tuple[object, int]  # a table's function, and its number among that function's tables


def identities(source: Source) -> dict[Identity, Table]:
    found: dict[Identity, Table] = {}
    numbers: Counter[object] = Counter()
    for table in source.tables:
        owner: object = table.name
        function = source.owner(table)
        if function:
            owner = (source.outline.namespace_at(function.item.start), function.full_name)
        numbers[owner] += 1
        found[owner, numbers[owner]] = table
    return found


def kernel_keys(entries: Iterable[Entry]) -> set[bytes]:
    keys = set()
    for entry in entries:
        if entry.kernel:
            keys.add(entry.kernel.key)
    return keys


class TableForm(NamedTuple):
    codemods: frozenset[str]  # those that the table has been through
    name: bytes | None  # None while it is inside its function


Style = dict[Identity, TableForm]


def style_of(source: Source, codemods: Sequence[Codemod]) -> Style:
    style = {}
    for key, table in identities(source).items():
        shown = set()
        for codemod in codemods:
            if codemod.shown_by(source, table):
                shown.add(codemod.name)
        style[key] = TableForm(frozenset(shown), None if table.function else table.name)
    return style


def lacks(one: Style, other: Style) -> bool:
    """Whether some table is migrated further in `other` than in `one`."""
    shared = one.keys() & other.keys()
    return any(other[key].codemods - one[key].codemods for key in shared)


def codemods_anywhere(style: Style) -> set[str]:
    """Those that some table has been through."""
    names: set[str] = set()
    for form in style.values():
        names |= form.codemods
    return names


def target_style(base: Style, ours: Style, theirs: Style) -> Style:
    """Each table takes every codemod that a side shows, and the name that a side gave it."""
    target = {}
    usual = _common_codemods(ours) | _common_codemods(theirs)
    for key in {*base, *ours, *theirs}:
        codemods: frozenset[str] = frozenset()
        names = set()
        for side in (ours, theirs):
            # A table that a side does not have takes the form that all of a side's tables have.
            form = side.get(key, TableForm(usual, None))
            codemods |= form.codemods
            names.add(form.name)
        names.discard(None)
        # Of two names, the one that kregmod would give has to show, so that it can give way.
        target[key] = TableForm(codemods, names.pop() if len(names) == 1 else None)
    for migrated, other in ((ours, theirs), (theirs, ours)):
        gone = (base.keys() & migrated.keys()) - other.keys()
        new = other.keys() - base.keys() - migrated.keys()
        if len(gone) == len(new) == 1:  # the other side renamed the function
            target[new.pop()] = target[gone.pop()]
    return target


def _common_codemods(style: Style) -> frozenset[str]:
    common = frozenset(codemods_anywhere(style))
    for form in style.values():
        common &= form.codemods
    return common
