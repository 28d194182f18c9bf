"""Finds the revisions to compare, reads them, and compares them."""

from __future__ import annotations

from dataclasses import dataclass

from kregmod.changes.compare import Difference, differences, uncompared_types
from kregmod.changes.inventory import Inventories, Inventory
from kregmod.changes.merges import MergeCheck, check_merge
from kregmod.messages import Finding, KregmodError, exit_status
from kregmod.workspace.git import find_commit, git, git_line, run_git
from kregmod.workspace.tree import Tree

WORKING_TREE = "the working tree"
_SHORT = 10  # digits of a commit's name


@dataclass(frozen=True)
class Changes:
    base: str
    revision: str | None  # None for the working tree
    before: Inventory
    after: Inventory
    differences: list[Difference]
    merge: MergeCheck | None
    commits: dict[str, str]  # in full, by label
    findings: list[Finding]

    @property
    def is_complete(self) -> bool:
        return exit_status(self.findings) == 0

    @property
    def exit_status(self) -> int:
        has_slips = bool(self.merge and self.merge.slips)
        return max(exit_status(self.findings), int(has_slips))


def find_changes(tree: Tree, base_name: str, revision_name: str | None) -> Changes:
    """If the last revision that is named is a merge, it is also checked against its parents."""
    base = find_commit(tree.root, base_name)
    revision = find_commit(tree.root, revision_name) if revision_name else None
    named = revision or base
    parents = _parents_of_merge(tree, named)
    if revision is None and git_line(tree.root, "rev-parse", "--is-inside-work-tree") != "true":
        if not parents:
            raise KregmodError("this repository has no working tree; name two revisions")
        base, revision = parents[0], named
    ancestors = _ancestors(tree, parents) if parents else []

    commits = {commit[:_SHORT]: commit for commit in (base, named, *parents, *ancestors)}
    trees = {label: tree.at(commit) for label, commit in commits.items()}
    if revision is None:
        trees[WORKING_TREE] = tree
    inventories = Inventories(trees)

    def inventory(commit: str) -> Inventory:
        return inventories.by_label[commit[:_SHORT]]

    before = inventory(base)
    after = inventory(revision) if revision else inventories.by_label[WORKING_TREE]
    findings = inventories.findings()
    if not findings and inventories.are_empty():
        raise KregmodError(f"neither side has a table of {tree.config.table_type}, so there is nothing to compare")
    merge = None
    if parents:
        merge = check_merge(inventory(named), list(map(inventory, parents)), list(map(inventory, ancestors)))
    found = differences(before, after)
    findings += sorted(uncompared_types(before, after, found))
    return Changes(base, revision, before, after, found, merge, commits, findings)


def _parents_of_merge(tree: Tree, commit: str) -> list[str]:
    """Empty for any other commit. The object itself is read, since a shallow clone hides the parents that it lacks."""
    header = git(tree.root, "cat-file", "commit", commit).partition(b"\n\n")[0]
    parents = []
    for line in header.split(b"\n"):
        if line.startswith(b"parent "):
            parents.append(line.split()[1].decode())
    return parents if len(parents) > 1 else []


def _ancestors(tree: Tree, parents: list[str]) -> list[str]:
    found = run_git(tree.root, "merge-base", "--all", "--octopus", *parents)
    ancestors = found.stdout.decode().split()
    if not ancestors and git_line(tree.root, "rev-parse", "--is-shallow-repository") == "true":
        raise KregmodError("this clone is too shallow to check the merge; deepen it with `git fetch --unshallow`")
    return ancestors
