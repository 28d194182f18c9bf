"""Installing the merge driver, and what happens when it cannot do its work."""

import sys

import pytest
from merging import add_kernel, diverge

from support import (
    CPU,
    commit,
    edit,
    git,
    kregmod,
    provider,
    snapshot,
    write,
)


@pytest.mark.parametrize("fault", ["no python", "no module", "unreadable version", "bad settings"])
@pytest.mark.parametrize("clean", [True, False])
def test_without_kregmod_git_merges_and_without_a_check_it_conflicts(repository, fault, clean):
    def change(tree):
        edit(tree / CPU, "The plain shape", "Changed" + "\n{" * (fault == "unreadable version"))
        if not clean:
            add_kernel(tree)

    diverge(repository, change, driver=False)
    git(repository, "merge", "--no-commit", "topic", status=int(not clean))
    own = (repository / CPU).read_bytes()
    git(repository, "merge", "--abort")
    kregmod(repository, "git-setup")
    if fault == "bad settings":
        write(repository, {"kregmod.toml": "nonsense"})
    elif fault != "unreadable version":
        old, new = (sys.executable, "/gone/python") if fault == "no python" else ("-m kregmod", "-m gone")
        edit(repository / ".git/config", old, new)
    uninstalled = fault.startswith("no ")
    git(repository, "merge", "--no-commit", "topic", status=int(not (clean and uninstalled)))
    merged = (repository / CPU).read_bytes()
    if clean and uninstalled:
        assert merged == own
    else:
        assert all(part in merged for part in (b"<<<<<<< HEAD", b"Changed", b"constexpr"))
        assert (b"Tanh" in merged) != clean
        assert (b"the merge cannot be checked" in merged) != uninstalled


def test_file_name_never_reaches_the_shell(tmp_path):
    name = "-a b'c\"$(touch hit)`touch hit`;[x]*.cc"
    commit(write(tmp_path / "tree", {name: provider("Abs")}))
    expected = diverge(tmp_path / "tree", lambda tree: write(tree, {name: provider("Abs", "Neg")}))
    git(tmp_path / "tree", "merge", "topic")
    assert snapshot(tmp_path / "tree") == expected


def test_setup_twice_in_a_worktree_and_removal(repository, tmp_path):
    expected = diverge(repository, driver=False)
    write(repository, {".git/info/attributes": "*.png binary\n"})
    own = [(repository / ".git" / name).read_bytes() for name in ("config", "info/attributes")]
    other = tmp_path / "other tree"
    git(repository, "worktree", "add", other, "topic")
    kregmod(other / "tools", "git-setup")
    once = (repository / ".git/info/attributes").read_bytes()
    kregmod(other, "git-setup")
    assert (repository / ".git/info/attributes").read_bytes() == once
    assert git(other, "status", "--short") == ""
    git(other, "rebase", "main")
    assert snapshot(other) == expected
    kregmod(other, "git-setup", "--remove")
    assert [(repository / ".git" / name).read_bytes() for name in ("config", "info/attributes")] == own


def test_setup_outside_git(tmp_path):
    assert "not a git repository" in kregmod(tmp_path, "git-setup", status=2).stderr
