"""A migrated change reaches a branch in the old style, or conflicts and says why."""

import re

import pytest
from merging import JS, add_kernel, branch, diverge, markers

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
    migrate,
    run,
    write,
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


END = "}  // namespace onnxruntime"
POLICY = FALLBACK.replace(".cc", ".h")
CALL = "fallback_cpu_capability_internal::IsUnsupportedCpuFallbackType"
NEW_TABLE = f"""\
static constexpr BuildKernelCreateInfoFn new_table[] = {{
{inlined("Tanh", "13", EP)}}};
static_assert(IsKernelRegistrationTableValid(new_table), "");
"""
USER = """
void RegisterMore() {
  for (auto& entry : new_table) entry();
}

"""


def compiles(tree, path):
    run("c++", "-std=c++17", "-Iinclude/onnxruntime", "-Ionnxruntime", "-fsyntax-only", path, cwd=tree)


def test_backported_table_is_local_and_declared(repository):
    backport(repository, END, NEW_TABLE + USER + END)
    added = re.findall(r"(?m)^\+(?!\+)(.*\n)", git(repository, "show"))
    restored = function(entry("Tanh", "13", EP), "RegisterMore").replace("Add(entry())", "entry()")
    assert "".join(added) == f"{declaration('Tanh', '13', EP)}\n{restored}\n"
    compiles(repository, CPU)


@pytest.mark.parametrize(
    ("addition", "reason"),
    [
        (NEW_TABLE, "`new_table` is migrated, and this branch is not"),
        (function(inlined("Tanh", "13", EP), "RegisterMore"), "its table is inside a function"),
    ],
    ids=["table without a function", "local class"],
)
def test_backport_that_git_would_merge_and_break(repository, addition, reason):
    git(repository, "branch", "old")
    migrate(repository)
    edit(commit(repository) / CPU, END, addition + END)
    git(commit(repository), "checkout", "-q", "old")
    git(repository, "cherry-pick", "--no-commit", "main")
    git(repository, "reset", "-q", "--hard")
    kregmod(repository, "git-setup")
    stopped = run("git", "cherry-pick", "main", cwd=repository, status=1)
    text = (repository / CPU).read_text()
    assert reason in stopped.stderr
    assert f"<<<<<<< HEAD\n=======\n{addition}>>>>>>> " in text
    assert reason in markers(repository)[-1]


def stop_in_a_backport(tree, change, *, driver=True, on_the_branch=None, status=1):
    branch(tree, "old", on_the_branch or (lambda _: None))
    migrate(tree)
    change(commit(tree))
    commit(tree)
    if driver:
        kregmod(tree, "git-setup")
    git(tree, "checkout", "-q", "old")
    return run("git", "cherry-pick", "main", cwd=tree, status=status).stderr


def replace_a_type(tree, path=POLICY):
    edit(tree / path, '    "tensor(float16)",\n', "")
    edit(tree / path, '    "tensor(float8e5m2)",\n', '    "tensor(float8e5m2)",\n    "tensor(int4)",\n')


def chain(*names):
    return " ||\n        ".join(f'input.Type() == DataTypeUtils::ToType("{name}")' for name in names)


@pytest.mark.parametrize("driver", [True, False])
def test_changed_policy_reaches_the_chain(repository, driver):
    expected = (repository / FALLBACK).read_text()
    expected = expected.replace(chain("float16", "bfloat16", "float8e5m2"), chain("bfloat16", "float8e5m2", "int4"))
    said = stop_in_a_backport(repository, replace_a_type, driver=driver)
    assert ("run `kregmod resolve`" in said) == driver
    kregmod(repository, "resolve")
    git(repository, "cherry-pick", "--continue")
    assert git(repository, "diff", "--name-only", "HEAD~").split() == [FALLBACK]
    assert (repository / FALLBACK).read_text() == expected
    compiles(repository, FALLBACK)


def test_changed_policy_in_a_source_needs_no_resolve(repository):
    edit(repository / POLICY, "#pragma once", "#pragma once\n#ifdef __cplusplus\n#endif")  # it cannot hold a policy
    git(commit(repository), "branch", "old")
    migrate(repository)
    replace_a_type(commit(repository), FALLBACK)
    kregmod(commit(repository), "git-setup")
    git(repository, "checkout", "-q", "old")
    git(repository, "cherry-pick", "main")
    assert chain("bfloat16", "float8e5m2", "int4") in (repository / FALLBACK).read_text()
    assert "constexpr" not in (repository / FALLBACK).read_text()


def test_new_call_of_a_policy_becomes_a_chain(repository):
    call = f"bool Slow(const NodeArg& input) {{ return {CALL}(input.Type()); }}\n"
    stop_in_a_backport(repository, lambda tree: edit(tree / FALLBACK, END, call + END), status=0)
    assert (repository / FALLBACK).read_text().count('ToType("bfloat16")') == 2
    compiles(repository, FALLBACK)


def test_changed_policy_is_not_dropped_where_the_chain_is_gone(repository):
    def without_chain(tree):
        edit(tree / FALLBACK, chain("float16", "bfloat16", "float8e5m2"), "input.Type() == nullptr")

    stop_in_a_backport(repository, replace_a_type, on_the_branch=without_chain)
    assert "edit the chain by hand" in kregmod(repository, "resolve", status=1).stdout
    assert git(repository, "diff", "--name-only", "--diff-filter=U").split() == [POLICY]


def test_source_that_was_edited_meanwhile_is_left_alone(repository):
    stop_in_a_backport(repository, replace_a_type)
    edit(repository / FALLBACK, "continue;", "continue;  // mine")
    assert "was edited since the merge" in kregmod(repository, "resolve", status=1).stdout
    assert "// mine" in (repository / FALLBACK).read_text()


def test_changed_policy_is_not_dropped_where_the_source_has_another_name(repository):
    stop_in_a_backport(repository, replace_a_type, on_the_branch=lambda tree: git(tree, "mv", FALLBACK, "other.cc"))
    assert "this branch lacks that file" in kregmod(repository, "resolve", status=1).stdout


def test_tests_of_a_policy_do_not_hold_its_backport_up(repository):
    git(repository, "branch", "old")
    test = f'#include "core/framework/fallback_cpu_capability.h"\nTEST(A, B) {{ EXPECT_FALSE({CALL}("")); }}\n'
    migrate(repository)
    replace_a_type(commit(write(repository, {"onnxruntime/test/policy_test.cc": test})))
    git(commit(repository), "checkout", "-q", "old")
    git(repository, "cherry-pick", "main", status=1)
    kregmod(repository, "resolve")
    assert git(repository, "diff", "--name-only", "HEAD").split() == [FALLBACK]
