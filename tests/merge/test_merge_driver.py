"""Real git with the merge driver, across the migration."""

import re

import pytest
from merging import add_kernel, branch, conflict, diverge, fresh_migration_of, markers

from support import (
    CPU,
    EP,
    FALLBACK,
    READER,
    WEBGPU,
    commit,
    declaration,
    edit,
    entry,
    function,
    git,
    inlined,
    kregmod,
    migrate,
    provider,
    snapshot,
    write,
)


@pytest.mark.parametrize(
    "commands",
    [
        ["rebase main topic"],
        ["rebase --apply main topic"],
        ["rebase topic main"],
        ["merge topic"],
        ["checkout topic", "merge main"],
        ["cherry-pick topic"],
        ["checkout topic", "cherry-pick main"],
    ],
    ids=str,
)
def test_git_just_works(repository, commands):
    expected = diverge(repository)
    for command in commands:
        git(repository, *command.split())
    assert snapshot(repository) == expected


def test_plain_git_conflicts(repository):
    diverge(repository, driver=False)
    git(repository, "merge", "topic", status=1)


def test_revert_of_an_old_style_commit(repository):
    expected = fresh_migration_of(repository)
    add_kernel(repository)
    commit(repository)
    migrate(repository)
    kregmod(commit(repository), "git-setup")
    git(repository, "revert", "HEAD~")
    assert snapshot(repository) == expected


@pytest.mark.parametrize("with_kernel", [False, True])
def test_revert_of_the_migration_is_not_cancelled(repository, with_kernel):
    def change(tree):
        edit(tree / CPU, "The plain shape", "Still plain")
        if with_kernel:
            add_kernel(tree)

    diverge(repository, change)
    git(repository, "cherry-pick", "topic")
    git(repository, "revert", "HEAD~")
    assert git(repository, "diff", "topic") == ""


def test_merge_keeps_our_revert_of_the_migration(repository):
    old = snapshot(repository)
    migrate(repository)
    branch(commit(repository), "topic", lambda tree: edit(tree / CPU, "The plain shape", "Still plain"))
    kregmod(repository, "git-setup")
    git(repository, "revert", "HEAD")
    git(repository, "merge", "topic")
    assert snapshot(repository) == old | {CPU: old[CPU].replace(b"The plain shape", b"Still plain")}


def test_stash_pop(repository):
    add_kernel(repository)
    git(repository, "stash")
    expected = diverge(repository)
    git(repository, "stash", "pop")
    assert snapshot(repository) == expected


def test_deletions_among_the_declarations_that_stay(repository):
    first, second = declaration("First", "1", EP), declaration("Second", "1", EP)
    edit(repository / CPU, declaration("Abs", "13", EP), first + declaration("Abs", "13", EP) + second)
    branch(commit(repository), "topic", lambda tree: edit(tree / CPU, first, ""))
    migrate(repository)
    edit(repository / CPU, second, "")
    kregmod(commit(repository), "git-setup")
    git(repository, "merge", "topic")
    assert not {b"First", b"Second"} & set(re.findall(rb"\w+", (repository / CPU).read_bytes()))


def test_renamed_function_keeps_the_tables_name(repository):
    diverge(repository, lambda tree: edit(tree / CPU, "Status RegisterHalfKernels", "Status RegisterFp16Kernels"))
    git(repository, "merge", "topic")
    assert b"entry : half_kernels_table" in (repository / CPU).read_bytes().partition(b"RegisterFp16Kernels")[2]


def test_second_copy_of_a_chain_is_not_taken_for_the_first(repository):
    text = (repository / FALLBACK).read_text()
    test = text[text.index("    if (input") : text.index("      continue;")]
    diverge(
        repository, lambda tree: edit(tree / FALLBACK, "    // The CPU", f"{test}      Log();\n    }}\n    // The CPU")
    )
    git(repository, "merge", "topic", status=None)
    assert f"{test}      Log();" in (repository / FALLBACK).read_text()


def new_function(tree):
    text = f"namespace extra {{\n{declaration('Own')}\n{function(entry('Own'), 'RegisterExtra')}}}\n\n"
    edit(tree / CPU, "Status RegisterCPUKernels", text + "Status RegisterCPUKernels")


@pytest.mark.parametrize(
    "change",
    [
        new_function,
        lambda tree: write(tree, {"onnxruntime/core/providers/new/new.cc": provider("Abs")}),
        lambda tree: edit(tree / READER, "if not line.strip().", "if not line.lstrip()."),
        lambda tree: edit(
            tree / FALLBACK, '"float16") ||', '"float16") ||\n        input.Type() == DataTypeUtils::ToType("int4") ||'
        ),
        lambda tree: edit(tree / CPU, "entry : function_table", "kernel : function_table"),
    ],
    ids=["function", "provider", "script", "type", "loop"],
)
def test_apply_converges_after_a_rebase(repository, change):
    expected = diverge(repository, change)
    git(repository, "rebase", "main", "topic")
    migrate(repository)
    assert snapshot(repository) == expected


def test_removed_type_is_not_lost(repository):
    expected = diverge(
        repository,
        lambda tree: edit(tree / FALLBACK, '        input.Type() == DataTypeUtils::ToType("bfloat16") ||\n', ""),
    )
    git(repository, "merge", "topic")
    migrate(repository)
    assert snapshot(repository) == expected


def test_apply_converges_after_a_resolution_by_hand(repository):
    old_reader = (repository / READER).read_bytes()
    expected = diverge(repository)
    line = inlined("Abs", "13", EP)
    edit(repository / CPU, line, line + entry("Tanh", "13", EP)[2:])
    returned = declaration("Abs", "13", EP) + declaration("Tanh", "13", EP)
    edit(repository / CPU, "template <>", returned + "\ntemplate <>")
    migrate(write(repository, {READER: old_reader}))
    assert snapshot(repository) == expected


def test_over_a_hand_made_migration(repository):
    def by_hand(tree):
        write(tree, {"kregmod.toml": 'table-name = "build_kernel_create_info_function_table"'})
        kregmod(tree, "apply", "--only", "hoist-tables,inline-class", WEBGPU)
        (tree / "kregmod.toml").unlink()

    branch(repository, "topic", lambda tree: add_kernel(tree, "Tanh", "Sqrt", WEBGPU, "kWebGpuExecutionProvider"))
    by_hand(repository)
    kregmod(commit(repository), "git-setup")
    git(repository, "merge", "topic")
    merged = snapshot(repository)
    git(repository, "checkout", "-q", "topic")
    by_hand(repository)
    assert snapshot(repository) == merged
    assert b"static const BuildKernelCreateInfoFn build_kernel_create_info_function_table[]" in merged[WEBGPU]


def test_real_conflict(repository):
    conflict(repository)
    migrate(repository)
    kregmod(commit(repository), "git-setup")
    git(repository, "merge", "topic", status=1)
    assert markers(repository) == ["<<<<<<< HEAD", "=======", ">>>>>>> topic"]
    assert git(repository, "status", "--short") == f"UU {CPU}\n"
    git(repository, "merge", "--abort")
    subject = git(repository, "log", "-1", "--format=%h (%s)", "topic").strip()
    has_labels = tuple(map(int, re.findall(r"\d+", git(None, "version"))[:2])) >= (2, 44)
    base, theirs = (f"parent of {subject}", subject) if has_labels else ("base", "theirs")
    write(
        repository,
        {".git/info/attributes": (repository / ".git/info/attributes").read_text() + "*.cc conflict-marker-size=9\n"},
    )
    git(repository, "-c", "merge.conflictStyle=diff3", "rebase", "main", "topic", status=1)
    assert markers(repository) == [
        "<<<<<<<<< HEAD",
        f"||||||||| {base}",
        "=========",
        f">>>>>>>>> {theirs}",
    ]


def test_neither_side_migrated_is_gits_own(repository):
    conflict(repository)
    git(repository, "merge", "topic", status=1)
    own = snapshot(repository)
    git(repository, "merge", "--abort")
    kregmod(repository, "git-setup")
    git(repository, "merge", "topic", status=1)
    assert snapshot(repository) == own


def test_strategy_options_do_not_reach_the_driver(repository):
    spaces = ["-Xignore-space-change", "-Xignore-all-space", "-Xignore-space-at-eol", "-Xignore-cr-at-eol"]
    branch(repository, "topic", lambda tree: edit(tree / CPU, "The plain shape", "Theirs"))
    edit(repository / CPU, "and comments.", "and comments.\r")
    commit(repository)
    for option in ("-Xours", "-Xtheirs", *spaces):  # each is enough for git's own merge
        git(repository, "merge", "--no-commit", option, "topic")
        git(repository, "merge", "--abort")
    kregmod(repository, "git-setup")
    for side in ("-Xours", "-Xtheirs"):
        git(repository, "merge", side, *spaces, "topic", status=1)
        git(repository, "merge", "--abort")


def test_renormalize_reaches_the_driver(repository):
    branch(repository, "topic", add_kernel)
    git(repository, "checkout", "-q", "topic")
    expected = fresh_migration_of(repository)
    commit(write(repository, {CPU: (repository / CPU).read_bytes().replace(b"\n", b"\r\n")}))
    git(repository, "checkout", "-q", "main")
    migrate(repository)
    write(commit(repository), {".git/info/attributes": "*.cc text\n"})
    kregmod(repository, "git-setup")
    git(repository, "merge", "-X", "renormalize", "topic")
    assert snapshot(repository) == expected


@pytest.mark.parametrize("driver", [True, False])
def test_autocrlf_gives_the_same_bytes(repository, driver):
    expected = diverge(repository, driver=False)
    windows = repository.parent / "windows"
    git(repository, "clone", "-q", "-c", "core.autocrlf=true", ".", windows)
    if driver:
        kregmod(windows, "git-setup")
    git(windows, "merge", "origin/topic", status=int(not driver))
    kregmod(windows, "resolve")
    assert git(windows, "cat-file", "blob", f":{CPU}", text=False) == expected[CPU]
    assert (windows / CPU).read_bytes() == expected[CPU].replace(b"\n", b"\r\n")
