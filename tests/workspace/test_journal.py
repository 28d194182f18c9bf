"""`bump` and `sync` write all their files or none, whatever stops them."""

import os
import sys

import pytest

from kernel_trees import ops_path
from kregmod.workspace.writing import JOURNAL
from support import edit, kregmod, posix_only, run, snapshot, write
from typed_trees import PAGE, page, tree_of, typed

BUMP = ("bump", "--provider", "cpu", "--opset", "19")
KILLER = """
import os, sys
from kregmod.cli import run
left = [int(sys.argv.pop(1))]
def kill(event, arguments):
    if event == "os.rename" and ".kregmod-tmp" in str(arguments[0]):
        left[0] -= 1
        if left[0] < 0:
            os._exit(9)
sys.addaudithook(kill)
run()
"""


def behind(folder):
    return tree_of(folder, typed("Size 13"), ["Size 13"], {PAGE: page("|Size|x|13+|**T** = tensor(float)|")})


@pytest.fixture
def finished(tmp_path):
    kregmod(behind(tmp_path / "finished"), *BUMP)
    return snapshot(tmp_path / "finished")


@pytest.mark.parametrize("written", [0, 1, 2])
def test_the_next_run_finishes_after_a_kill(tmp_path, finished, written):
    tree = behind(tmp_path / "tree")
    run(sys.executable, "-c", KILLER, written, *BUMP, cwd=tree, status=9)
    for command in (["apply"], [*BUMP, "--diff"]):
        assert "was killed" in kregmod(tree, *command, status=2).stderr
    assert ("Restored" in kregmod(tree, *BUMP).stderr) == bool(written)
    assert snapshot(tree) == finished


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (PermissionError, 2)])
def test_a_failed_replacement_changes_nothing(tmp_path, monkeypatch, error, status):
    before = snapshot(behind(tmp_path))
    replace = os.replace

    def failing(source, target):
        if target.name.endswith(".md"):
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    assert "gains" not in kregmod(tmp_path, *BUMP, status=status).stdout
    assert snapshot(tmp_path) == before


def test_an_edit_after_a_kill_is_not_lost(tmp_path):
    run(sys.executable, "-c", KILLER, 2, *BUMP, cwd=behind(tmp_path), status=9)
    edit(tmp_path / ops_path(), "namespace", "// Mine.\nnamespace")
    before = snapshot(tmp_path)
    assert "has changed since" in kregmod(tmp_path, "sync", status=2).stderr
    assert snapshot(tmp_path) == before


@posix_only
def test_a_journal_writes_nothing_outside_the_tree(tmp_path):
    write(tmp_path, {"outside.txt": "new"})
    write(behind(tmp_path / "tree"), {JOURNAL: '[["../outside.txt", "old", "new"], ["a.txt", "a", "b"]]', "a.txt": "a"})
    kregmod(tmp_path / "tree", "sync", status=2)
    assert (tmp_path / "outside.txt").read_text() == "new"
