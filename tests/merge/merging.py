"""Branches of the example that diverge over the migration."""

from support import (
    CPU,
    EP,
    commit,
    declaration,
    edit,
    entry,
    git,
    kregmod,
    migrate,
    migration_of,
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


def fresh_migration_of(tree):
    files = snapshot(tree)
    return files | migration_of(files)


def diverge(tree, change=add_kernel, *, driver=True):
    """`topic` has an old-style change, and main the migration. Returns a fresh migration of `topic`."""
    git(tree, "checkout", "-q", "-b", "topic")
    change(tree)
    expected = fresh_migration_of(commit(tree, "work on topic"))
    git(tree, "checkout", "-q", "main")
    migrate(tree)
    commit(tree, "migrate")
    if driver:
        kregmod(tree, "git-setup")
    return expected


def conflict(tree):
    branch(tree, "topic", lambda tree: edit(tree / CPU, "13, Floor)>", "15, Floor)>"))
    edit(tree / CPU, "13, Floor)>", "14, Floor)>")
    commit(tree)


def markers(tree):
    return [line for line in (tree / CPU).read_text().splitlines() if line[:7] in ("<" * 7, "|" * 7, "=" * 7, ">" * 7)]
