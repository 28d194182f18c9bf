"""Which table of one version is which of another, how far each is migrated, and the form that a merge should have."""

from collections.abc import Set
from typing import NamedTuple

from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.workspace.grouping import by_key

VALIDATION = "validate-tables"
Identity = tuple[object, int]  # a table's function, and its number among that function's tables


def identities(source: Source) -> dict[Identity, Table]:
    owned = by_key((_owner(source, table), table) for table in source.tables)
    return {(owner, number): table for owner, tables in owned.items() for number, table in enumerate(tables)}


def _owner(source: Source, table: Table) -> object:
    function = source.owner(table)
    return (source.namespace_at(function.item.start), function.full_name) if function else table.name


class TableForm(NamedTuple):
    codemods: frozenset[str]  # those that the table has been through
    name: bytes | None  # None while it is inside its function


Style = dict[Identity, TableForm]


def codemods_anywhere(style: Style) -> set[str]:
    """Those that some table has been through."""
    return {name for form in style.values() for name in form.codemods}


def codemods_of(style: Style, key: Identity) -> Set[str]:
    """For a table that the style lacks, those of any table."""
    return style[key].codemods if key in style else codemods_anywhere(style)


def target_style(base: Style, ours: Style, theirs: Style) -> Style:
    """Each table takes every codemod that a side shows, and the name that a side gave it."""
    target = {}
    # A table that a side does not have takes the form that all of a side's tables have.
    usual = TableForm(common_codemods(ours) | common_codemods(theirs), None)
    for key in {*base, *ours, *theirs}:
        one, other = ours.get(key, usual), theirs.get(key, usual)
        names = {one.name, other.name} - {None}
        # Of two names, the one that kregmod would give has to show, so that it can give way.
        target[key] = TableForm(one.codemods | other.codemods, names.pop() if len(names) == 1 else None)
    for migrated, unmigrated in ((ours, theirs), (theirs, ours)):
        gone = (base.keys() & migrated.keys()) - unmigrated.keys()
        new = unmigrated.keys() - base.keys() - migrated.keys()
        if len(gone) == len(new) == 1:  # that side renamed the function
            target[new.pop()] = target[gone.pop()]
    return target


def common_codemods(style: Style) -> frozenset[str]:
    return frozenset(codemods_anywhere(style)).intersection(*(form.codemods for form in style.values()))


def without_checks(style: Style) -> Style:
    """kregmod adds no checks beside those of a person."""
    return {key: form._replace(codemods=form.codemods - {VALIDATION}) for key, form in style.items()}
