"""A migrated change reaches a branch in the old style, or conflicts and says why."""

import re

import pytest
from merging import JS, add_kernel, branch, diverge, markers, migrate

from support import (
    CPU,
    EP,
    FALLBACK,
    commit,
    declaration,
    edit,
    entry,
    function,
    git,
    inlined,
    kregmod,
    run,
)


def change_kernels(tree):
    add_kernel(tree)
    for spelled in (declaration, entry):
        edit(tree / CPU, spelled("Abs", "6, 12", EP), "")


def register_is_nan(tree):
    line = entry("Floor", "13", EP)
    typed = "ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, double, IsNaN)"
    edit(tree / CPU, line, f"{line}      BuildKernelCreateInfo<{typed}>,\n")


@pytest.mark.parametrize(
    "change",
    [
        change_kernels,
        register_is_nan,
        lambda tree: add_kernel(tree, "Tanh", "Sqrt", JS, "kJsExecutionProvider"),
        lambda tree: add_kernel(tree, "Tanh", "Floor"),
    ],
    ids=["add and remove", "declared already", "scraped", "beside a moved comment"],
)
def test_backport_to_an_old_branch_stays_in_the_old_style(repository, change):
    git(repository, "branch", "old")
    diverge(repository, change)
    git(repository, "cherry-pick", "topic")
    git(repository, "checkout", "-q", "old")
    git(repository, "cherry-pick", "main")
    assert git(repository, "diff", "topic") == ""


def backport(tree, old, new, *, status=0, on_the_branch=None):
    branch(tree, "old", on_the_branch or (lambda _: None))
    migrate(tree)
    edit(commit(tree) / CPU, old, new)
    kregmod(commit(tree), "git-setup")
    git(tree, "checkout", "-q", "old")
    git(tree, "cherry-pick", "main", status=status)


def test_backport_declares_an_entry_that_left_its_guard(repository):
    half = "ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 14, half, Add)"
    backport(repository, inlined("Abs", "13", EP), f"    BuildKernelCreateInfo<class {half}>,\n")
    run("c++", "-std=c++17", "-Iinclude/onnxruntime", "-Ionnxruntime", "-fsyntax-only", CPU, cwd=repository)


def test_conflict_in_a_backport_is_small_and_in_the_old_style(repository):
    backport(
        repository,
        "13, Abs)>",
        "15, Abs)>",
        status=1,
        on_the_branch=lambda tree: edit(tree / CPU, "13, Abs)>", "14, Abs)>"),
    )
    text = (repository / CPU).read_text()
    assert f"<<<<<<< HEAD\n{entry('Abs', '14', EP)}=======\n{entry('Abs', '15', EP)}>>>>>>> " in text
    assert declaration("Abs", "15", EP) in text


def test_backported_removal_takes_its_comment(repository):
    backport(repository, "    // Exact only for inputs below 2^24.\n" + inlined("Floor", "13", EP), "")
    assert not re.search("Floor|Exact only", (repository / CPU).read_text())


def test_backported_comment_replaces_the_old_one(repository):
    backport(repository, "below 2^24", "below 2^53")
    assert re.findall(r"below 2\^(\d+)", (repository / CPU).read_text()) == ["53"]


NEW_TABLE = f"""\
static constexpr BuildKernelCreateInfoFn new_table[] = {{
{inlined("Abs", "13", EP)}}};
static_assert(IsKernelRegistrationTableValid(new_table), "");
"""


@pytest.mark.parametrize(
    ("addition", "reason"),
    [
        (NEW_TABLE, "`new_table` is migrated, and this branch is not"),
        (function(inlined("Tanh", "13", EP), "RegisterMore"), "its table is inside a function"),
        (function(entry("Tanh", "13", EP), "RegisterMore"), "would not be declared"),
    ],
    ids=["table", "inlined entry", "undeclared entry"],
)
def test_backport_that_git_would_merge_and_break(repository, addition, reason):
    git(repository, "branch", "old")
    edit(repository / CPU, "template <>", declaration("Tanh", "13", EP) + "template <>")  # is not backported
    migrate(repository)
    end = "}  // namespace onnxruntime"
    edit(commit(repository) / CPU, end, addition + end)
    git(commit(repository), "checkout", "-q", "old")
    git(repository, "cherry-pick", "--no-commit", "main")
    git(repository, "reset", "-q", "--hard")
    kregmod(repository, "git-setup")
    stopped = run("git", "cherry-pick", "main", cwd=repository, status=1)
    text = (repository / CPU).read_text()
    assert reason in stopped.stderr
    assert f"<<<<<<< HEAD\n=======\n{addition}>>>>>>> " in text
    assert reason in markers(repository)[-1]


def test_backport_that_calls_a_policy_conflicts(repository):
    git(repository, "branch", "old")
    migrate(repository)
    end = "}  // namespace onnxruntime"
    call = "bool Slow(const NodeArg& input) { return %s(input.Type()); }\n"
    call %= "fallback_cpu_capability_internal::IsUnsupportedCpuFallbackType"
    edit(commit(repository) / FALLBACK, end, call + end)
    kregmod(commit(repository), "git-setup")
    git(repository, "checkout", "-q", "old")
    assert "needs the policy" in run("git", "cherry-pick", "main", cwd=repository, status=1).stderr
    assert f"=======\n{call}>>>>>>> " in (repository / FALLBACK).read_text()
