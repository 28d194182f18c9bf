"""`kregmod resolve` in a stopped merge or rebase."""

import re

import pytest
from merging import add_kernel, branch, conflict, diverge, markers

from support import (
    CPU,
    FALLBACK,
    READER,
    commit,
    edit,
    git,
    kregmod,
    migrate,
    provider,
    report,
    run,
    small_tree,
    snapshot,
    write,
)


@pytest.mark.parametrize("options", [(), ("-c", "merge.conflictStyle=zdiff3"), ("-c", "core.autocrlf=true")])
def test_resolve(repository, options):
    if "zdiff3" in str(options) and git_version() < (2, 35):
        pytest.skip("needs git 2.35")
    expected = diverge(repository, driver=False)
    if options:
        git(repository, "config", *options[1].split("="))
    git(repository, "rebase", "main", "topic", status=1)
    assert [(item["path"], item["status"]) for item in report(repository / "tools", "resolve")["files"]] == [
        (CPU, "resolved")
    ]
    git(repository, "rebase", "--continue")
    assert {path: data.replace(b"\r", b"") for path, data in snapshot(repository).items()} == expected


def git_version():
    return tuple(map(int, re.findall(r"\d+", git(None, "version"))[:2]))


def test_resolve_keeps_work_in_progress(repository):
    expected = diverge(repository, driver=False)
    git(repository, "merge", "topic", status=1)
    edit(repository / CPU, "=======", "// mine\n=======")
    before = snapshot(repository)
    assert "edited since the merge" in kregmod(repository, "resolve", status=1).stdout
    assert snapshot(repository) == before
    git(repository, "checkout", "-m", CPU)
    kregmod(repository, "resolve")
    assert snapshot(repository) == expected


def test_resolve_leaves_the_real_conflict(repository):
    conflict(repository)
    migrate(repository)
    git(commit(repository), "merge", "topic", status=1)
    for _ in range(2):
        assert "real conflicts remain: 1" in kregmod(repository, "resolve", status=1).stdout
        assert markers(repository) == ["<<<<<<< HEAD", "=======", ">>>>>>> topic"]
    assert "<ONNX" not in (repository / CPU).read_text()


def test_checkout_m_starts_afresh_where_gits_algorithms_differ(tmp_path):
    def tree_with(lines):
        return small_tree(tmp_path, provider("Abs", more="".join(f"// {line}\n" for line in lines)))

    commit(tree_with("cbbcac"))
    branch(tmp_path, "topic", lambda _: tree_with("cabcab"))
    migrate(tree_with("abaaac"))
    git(commit(tmp_path), "merge", "topic", status=1)
    git(tmp_path, "checkout", "-m", "provider.cc")
    assert report(tmp_path, "resolve", status=None)["files"][0]["status"] in ("resolved", "conflicted")


def test_resolve_tells_of_the_driver_until_it_is_installed(repository):
    assert "kregmod git-setup" in kregmod(repository, "resolve").stdout
    kregmod(repository, "git-setup")
    assert "git-setup" not in kregmod(repository, "resolve").stdout
    assert report(repository, "resolve")["driver_installed"]


POLICY_HEADER = FALLBACK.removesuffix(".cc") + ".h"


@pytest.mark.parametrize("paths", [[CPU], [READER], [FALLBACK, POLICY_HEADER]], ids=["provider", "script", "policy"])
@pytest.mark.parametrize("command", ["merge topic", "rebase main topic"])
def test_resolve_accepts_a_deletion(repository, paths, command):
    branch(repository, "topic", lambda tree: git(tree, "rm", *paths))
    migrate(repository)
    git(commit(repository), *command.split(), status=1)
    kregmod(repository, "resolve")
    assert not git(repository, "ls-files", *paths)
    assert not any((repository / path).exists() for path in paths)


@pytest.mark.parametrize("reason", ["changed", "edited", "needed"])
def test_resolve_keeps_a_deleted_file(repository, reason):
    path = POLICY_HEADER if reason == "needed" else CPU
    branch(repository, "topic", lambda tree: git(tree, "rm", path))
    if reason == "changed":
        add_kernel(repository)
    migrate(repository)
    git(commit(repository), "merge", "topic", status=1)
    if reason == "edited":
        edit(repository / CPU, "The plain shape", "Mine")
    before = snapshot(repository)
    kregmod(repository, "resolve", status=1)
    assert snapshot(repository) == before


def test_resolve_goes_on_past_a_deleted_script_that_it_cannot_align(repository):
    branch(repository, "topic", lambda tree: git(tree, "rm", READER, CPU))
    migrate(repository)
    with (repository / READER).open("a") as script:
        script.write('\n\nelsewhere.configure("BuildKernelCreateInfo<ONNX")\n')
    git(commit(repository), "merge", "topic", status=1)
    files = report(repository, "resolve", status=1)["files"]
    assert {file["path"]: file["status"] for file in files} == {CPU: "resolved", READER: "untouched"}


@pytest.mark.parametrize("renamer", ["topic", "main"])
@pytest.mark.parametrize("threshold", ["10%", "100%"], ids=["git sees it", "git does not"])
@pytest.mark.parametrize("command", ["merge topic", "rebase main topic"])
def test_resolve_follows_a_rename(repository, renamer, threshold, command):
    renamed = CPU.replace("cpu_execution_provider", "cpu_kernels")

    def change(tree):
        add_kernel(tree)
        if renamer == "topic":
            git(tree, "mv", CPU, renamed)

    expected = diverge(repository, change, driver=False)
    if renamer == "main":
        git(repository, "mv", CPU, renamed)
        expected[renamed] = expected.pop(CPU)
    git(commit(repository), *command.split(), f"-Xfind-renames={threshold}", status=1)
    kregmod(repository, "resolve")
    assert snapshot(repository) == expected
    assert not git(repository, "diff") + git(repository, "ls-files", "--unmerged")


@pytest.mark.parametrize("threshold", ["10%", "100%"], ids=["git sees it", "git does not"])
def test_provider_moved_away_from_its_header_builds(tmp_path, threshold):
    def move(tree):
        (tree / "provider.cc").unlink()
        write(tree, {"moved/provider.cc": provider("Abs", "Neg")})

    branch(commit(small_tree(tmp_path, provider("Abs"))), "topic", move)
    migrate(tmp_path)
    git(commit(tmp_path), "merge", f"-Xfind-renames={threshold}", "topic", status=1)
    kregmod(tmp_path, "resolve")
    assert "moved/kernel_registration_validation.h" in git(tmp_path, "ls-files")
    run("c++", "-std=c++17", "-iquote.", "-fsyntax-only", "moved/provider.cc", cwd=tmp_path)
