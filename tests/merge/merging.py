"""Branches of the example that diverge over the migration."""

import kregmod as api
from support import (
    CPU,
    EP,
    commit,
    declaration,
    edit,
    entry,
    git,
    kregmod,
    snapshot,
)

JS = "onnxruntime/core/providers/js/js_execution_provider.cc"


def add_kernel(tree, operator="Tanh", after="Abs", path=CPU, ep=EP):
    for spelled in (declaration, entry):
        edit(tree / path, spelled(after, "13", ep), spelled(after, "13", ep) + spelled(operator, "13", ep))


def branch(tree, name, change):
    """Commits a change on a new branch, and goes back to main."""
    git(tree, "checkout", "-q", "-b", name)
    change(tree)
    commit(tree, f"work on {name}")
    git(tree, "checkout", "-q", "main")


def migrate(tree):
    api.apply(api.plan(tree))


def fresh_migration_of(tree, name):
    copy = tree.parent / "expected"
    git(tree, "clone", "-q", "-b", name, ".", copy)
    migrate(copy)
    return snapshot(copy)


def diverge(tree, change=add_kernel, *, driver=True):
    """`topic` has an old-style change, and main the migration."""
    branch(tree, "topic", change)
    migrate(tree)
    commit(tree, "migrate")
    if driver:
        kregmod(tree, "git-setup")
    return fresh_migration_of(tree, "topic")


def conflict(tree):
    branch(tree, "topic", lambda tree: edit(tree / CPU, "13, Floor)>", "15, Floor)>"))
    edit(tree / CPU, "13, Floor)>", "14, Floor)>")
    commit(tree)


def markers(tree):
    return [line for line in (tree / CPU).read_text().splitlines() if line[:7] in ("<" * 7, "|" * 7, "=" * 7, ">" * 7)]
