"""What git leaves in a hook's environment changes no verdict, and git's own errors reach the user."""

import os

import pytest
from merging import diverge

from support import commit, git, kregmod, provider, write

COMMANDS = ["check", "diff", "audit", "list", "verify", "resolve", "git-setup"]


@pytest.fixture(scope="module", params=["clone", "linked"])
def place(request, tmp_path_factory):
    """A work tree with an ignored provider, a tracked one that is ignored too, and its own git folder."""
    top = tmp_path_factory.mktemp("hook") / "clone"
    write(top, {"sub/kregmod.toml": "", "sub/kept.cc": provider("Abs"), ".gitignore": "gen.cc\n"})
    commit(top)
    write(top, {".gitignore": "gen.cc\nkept.cc\n"})
    commit(top)
    if request.param == "linked":
        git(top, "worktree", "add", "../linked")
        top = top.parent / "linked"
    return write(top, {"sub/gen.cc": provider("Neg"), "sub/other.h": ""})


@pytest.mark.parametrize("command", COMMANDS)
def test_hook_variables_change_nothing(place, command):
    folder = git(place, "rev-parse", "--git-dir").strip()
    inherited = {"GIT_DIR": folder, "GIT_INDEX_FILE": f"{folder}/index", "GIT_PREFIX": "sub/"}
    plain = kregmod(place / "sub", command, status=None)
    for variables in (inherited, inherited | {"GIT_WORK_TREE": "."}):
        hooked = kregmod(place / "sub", command, status=plain.returncode, env=os.environ | variables)
        assert hooked.stdout == plain.stdout


def test_resolve_with_a_hooks_variables(repository):
    diverge(repository, driver=False)
    git(repository, "merge", "topic", status=1)
    kregmod(repository / "tools", "resolve", env=os.environ | {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index"})
    assert not git(repository, "ls-files", "--unmerged")


@pytest.mark.parametrize("command", [*COMMANDS, "apply"])
def test_distrusted_clone_is_an_error(repository, command):
    environment = os.environ | {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
    if git(repository, "rev-parse", "--git-dir", status=None, env=environment):
        pytest.skip("this git has no safe.directory")
    assert "safe.directory" in kregmod(repository, command, status=2, env=environment).stderr


def test_damaged_index_is_an_error(repository):
    write(repository, {".git/index": "damaged"})
    assert "index" in kregmod(repository, "check", status=2).stderr


def test_without_git_the_folder_is_walked(repository, tmp_path):
    expected = kregmod(repository, "diff").stdout
    assert kregmod(repository, "diff", env=os.environ | {"PATH": str(tmp_path)}).stdout == expected
