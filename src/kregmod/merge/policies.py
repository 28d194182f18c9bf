"""Backports a change to a type policy in a header, where the old branch has a chain in a source instead.

git gives a merge driver one file at a time, so this is for `resolve`. It undoes the policies in the two commits that
have them, and merges what then differs between those.
"""

from pathlib import Path

from kregmod.engine.codemod import MIGRATE, Recipe
from kregmod.engine.planner import tree_after
from kregmod.engine.undo import make_undo_plan
from kregmod.kernels.source import Source
from kregmod.merge.migrating import CannotCarry, other_codemods
from kregmod.merge.stopped import Commits, Unmerged
from kregmod.merge.take_back import with_chains_of
from kregmod.merge.text_merge import MARKER_SIZE, Labels, Versions
from kregmod.merge.three_way import merge_across_migration
from kregmod.workspace.git import find_commit
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree


def has_policy(data: bytes | None, config: Config) -> bool:
    """Or a chain."""
    return any(codemod.wants(data or b"", config) for codemod in other_codemods())


def is_backported_policy(header: Unmerged, config: Config) -> bool:
    return has_policy(header.base, config) and has_policy(header.ours, config) != has_policy(header.theirs, config)


def carry_policies(top: Path, tree: Tree, commits: Commits, *, old_is_ours: bool) -> dict[str, bytes | None]:
    """The merged files, with None for one that must go. Raises `CannotCarry` unless each merges cleanly."""
    base, ours, theirs = (tree.at(find_commit(top, name)) for name in commits)
    old, new = (ours, theirs) if old_is_ours else (theirs, ours)
    absent = set(base.cpp_files).difference(old.files)
    undone_base, undone_new = _undone(base), _undone(new)
    for path in sorted(absent):
        if undone_new.read(path) not in (None, new.read(path), undone_base.read(path)):  # it may be renamed there
            raise CannotCarry(f"a chain in {path} changes, and this branch lacks that file")
    if absent:  # a file that is not on the old branch keeps no policy there
        undone_base, undone_new = (_undone(side.with_texts(dict.fromkeys(absent))) for side in (base, new))
    results: dict[str, bytes | None] = {}
    for path in sorted((undone_base.differing(base) | undone_new.differing(new)) - absent):
        texts = undone_base.read(path), old.read(path), undone_new.read(path)
        if texts[1] is None or texts[0] == texts[2]:
            results[path] = texts[1] or texts[2]
            continue
        kept = texts[1]
        model = Source(kept, tree.config)
        before, after = (with_chains_of(model, Source(text or b"", tree.config)) for text in texts[::2])
        versions = Versions(before, kept, after) if old_is_ours else Versions(before, after, kept)
        merged = merge_across_migration(tree.root, path, versions, Labels(), MARKER_SIZE)
        if merged.conflicts:
            raise CannotCarry(f"{path}: {merged.notice or 'the chain differs on this branch'}")
        results[path] = merged.data
    return results


def _undone(tree: Tree) -> Tree:
    plan = make_undo_plan(tree, Recipe(MIGRATE, tuple(other_codemods())))
    for finding in plan.findings:
        if finding.severity == "error":
            raise CannotCarry(f"{finding.path}: {finding.cause}")
    return tree_after(plan)
