"""Finds the files that a verdict has to cover."""

from __future__ import annotations

from kregmod.cpp.limits import Unreadable
from kregmod.kernels.source import Source
from kregmod.verify.text.probes import owner_name
from kregmod.verify.text.versions import predicates_in
from kregmod.workspace.git import renames_since
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree


def candidates(tree: Tree, base: Tree) -> list[str]:
    """The selected files that may hold a table, a chain of type comparisons or a call of a changed policy."""
    table_type = tree.config.table_type.encode()
    needles = {table_type}
    paths = set()
    for path in tree.differing(base):
        if not path.endswith(CPP_FILES):
            continue
        old, new = base.read(path) or b"", tree.read(path) or b""
        if path.endswith(HEADERS):
            needles |= predicates_in(old) | predicates_in(new)
        # Any other changed file may call a policy, or hold a chain.
        if tree.is_selected(path) and (table_type in old or tree.config.type_lookup_name in old or (old and new)):
            paths.add(path)
    paths.update(tree.selected_with(needles))
    return sorted({tree.real(path) or path for path in paths})


def renamed_files(tree: Tree, base: Tree, commit: str) -> dict[str, str]:
    """The former path of each. git takes a file that was renamed and migrated for a new one."""
    renamed = renames_since(tree.root, commit)
    deleted = {}
    added = []
    for path in sorted(tree.differing(base).difference(renamed, renamed.values())):
        if path.endswith(CPP_FILES):
            old, new = base.read(path), tree.read(path)
            if old and new is None:
                deleted[_functions_with_tables(tree, old)] = path
            elif new and old is None:
                added.append(path)
    for path in added if deleted else ():
        functions = _functions_with_tables(tree, tree.read(path) or b"")
        if functions and functions in deleted:
            renamed[path] = deleted.pop(functions)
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
