"""Finds the files that a verdict has to cover."""

from __future__ import annotations

import copy

from kregmod.cpp.limits import Unreadable
from kregmod.kernels.source import Source
from kregmod.verify.probes import owner_name
from kregmod.verify.versions import Side, predicates_in
from kregmod.workspace.revision import Revision
from kregmod.workspace.search import sources_with
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree


def open_sides(tree: Tree, base: Revision) -> tuple[Side, Side]:
    """The base's side has a renamed source under its new name, and a header under the one that includes use."""
    old_tree = copy.copy(tree)
    old_tree.files = base.files
    old_files = set(base.files)

    def read(path: str) -> bytes | None:
        return base.read_as_named(path) if path in old_files else base.read(path)

    return Side(old_tree, read, "in the base, "), Side(tree, tree.read, "")


def candidates(tree: Tree, base: Revision) -> list[str]:
    """The selected files that may hold a table, a chain of type comparisons or a call of a changed policy."""
    table_type = tree.config.table_type.encode()
    needles = {table_type}
    paths = set()
    for path in base.changed:
        if not path.endswith(CPP_FILES):
            continue
        old, new = base.read(path) or b"", tree.read(path) or b""
        if path.endswith(HEADERS):
            needles |= predicates_in(old) | predicates_in(new)
        # Any other changed file may call a policy, or hold a chain.
        if tree.is_selected(path) and (table_type in old or tree.config.type_lookup_name in old or (old and new)):
            paths.add(path)
    paths.update(sources_with(tree, needles))
    paths -= _follow_renames(tree, base, paths)
    targets = {tree.real(path) or path for path in paths}
    return sorted(targets)


def _follow_renames(tree: Tree, base: Revision, paths: set[str]) -> set[str]:
    """git takes a file that was renamed and migrated for a new one. Returns the old names."""
    deleted = {}
    added = []
    for path in base.changed:
        if path.endswith(CPP_FILES):
            old, new = base.read(path), tree.read(path)
            if old and new is None:
                deleted[_functions_with_tables(tree, old)] = path
            elif new and old is None and path in paths:
                added.append(path)
    renamed = set()
    for path in added if deleted else ():
        functions = _functions_with_tables(tree, tree.read(path) or b"")
        if functions and functions in deleted:
            origin = deleted.pop(functions)
            base.take_as_renamed(origin, path)
            renamed.add(origin)
    return renamed


def _functions_with_tables(tree: Tree, data: bytes) -> frozenset[str]:
    if tree.config.table_type.encode() not in data:
        return frozenset()
    try:
        source = Source(data, tree.config)
        names = set()
        for table in source.tables:
            names.add(owner_name(source, source.owner(table)))
        return frozenset(names)
    except Unreadable:
        return frozenset()
