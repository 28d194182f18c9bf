"""The command, on the example and on a tree that release 0.1.0 migrated."""

import importlib.util
import shutil

import pytest
from undoing import migrate, undo, undo_plan

from kregmod.engine.codemod import Recipe, choose_recipe
from kregmod.engine.undo import make_undo_plan
from kregmod.messages import KregmodError
from kregmod.workspace.tree import open_tree
from kregmod.workspace.writing import write_changes
from support import (
    CPU,
    FALLBACK,
    HEADER,
    PROJECT,
    READER,
    WEBGPU,
    codes,
    commit,
    edit,
    git,
    kregmod,
    provider,
    report,
    run,
    small_tree,
    snapshot,
    write,
)

RELEASE = PROJECT / "tests" / "release" / "v0_1_0"
TEST = "onnxruntime/test/framework/kernel_registration_validation_test.cc"
INCLUDES = ("-Iinclude/onnxruntime", "-Ionnxruntime")


def program_output(tree):
    sources = [path for path in snapshot(tree) if path.endswith((".cc", ".cpp")) and "/test/" not in path]
    run("c++", "-std=c++17", *INCLUDES, *sources, "-o", "../program", cwd=tree)
    return run(tree.parent / "program").stdout


def test_example_goes_there_and_back(repository):
    files = snapshot(repository).keys()
    printed = program_output(repository)
    migrate(repository, with_tests=True)
    patched = snapshot(repository)[READER]
    (repository / ".git").rename(repository.parent / "history")  # so that it has only the code to go by
    done = kregmod(repository, "undo")
    (repository.parent / "history").rename(repository / ".git")
    assert snapshot(repository)[READER] == patched
    assert "`exclude`" in done.stderr
    assert snapshot(repository).keys() == files
    assert "Proved" in kregmod(repository, "verify").stdout
    assert program_output(repository) == printed
    changed = [path for path in git(repository, "diff", "--name-only").split() if path != READER]
    run("clang-format", "--dry-run", "--Werror", *changed, cwd=repository)
    shutil.move(repository / ".git", repository.parent / "history")
    assert "No changes" in kregmod(repository, "undo").stdout


def test_tree_that_the_release_migrated(tmp_path):
    tree = commit(shutil.copytree(RELEASE.parent / "old", tmp_path / "tree"))
    files = snapshot(tree).keys()
    shutil.copytree(RELEASE / "migrated", tree, dirs_exist_ok=True)
    assert set(undo(tree)) <= {"table-not-hoisted", "text-dropped"}
    assert snapshot(tree).keys() == files
    assert git(tree, "diff", "--", FALLBACK.replace(".cc", ".h")) == ""
    assert "Proved" in kregmod(tree, "verify").stdout


def test_diff_writes_nothing_and_gives_the_same(repository):
    migrated = snapshot(commit(migrate(repository, with_tests=True)))
    patch = kregmod(repository, "undo", "--diff", text=False).stdout
    assert report(repository, "undo", "--diff")["patch"].encode() == patch
    assert snapshot(repository) == migrated
    git(repository, "apply", input=patch, text=False)
    patched = snapshot(repository)
    git(repository, "reset", "-q", "--hard")
    result = report(repository, "undo")
    assert snapshot(repository) == patched
    assert result["written"]
    assert result["totals"]["chains_restored"] == 1
    assert {change["path"] for change in result["changes"] if "deleted" in change} == migrated.keys() - patched.keys()


def test_refusal_exits_with_1(tmp_path):
    source = migrate(small_tree(tmp_path, provider("Abs"))) / "provider.cc"
    edit(source, "void Run", "int Count() { return sizeof(run_table); }\nvoid Run")
    assert codes(report(tmp_path, "undo", status=1)["findings"]) == ["table-shared"]


def test_one_provider_goes_back_and_check_can_be_told(example):
    migrated = snapshot(migrate(example))
    assert undo(example / WEBGPU) == ["still-needed"]
    assert [path for path, data in snapshot(example).items() if data != migrated[path]] == [WEBGPU]
    kregmod(example, "check", status=1)
    kregmod(write(example, {"kregmod.toml": f'exclude = ["{WEBGPU}"]\n'}), "check")


def test_header_goes_with_its_last_user(example):
    migrate(example, with_tests=True)
    tree = open_tree([example], exclude=[CPU])
    write_changes(tree.root, make_undo_plan(tree, choose_recipe(tree.config)).changes)
    assert (example / HEADER).exists()
    assert undo(example / CPU) == []
    assert not (example / HEADER).exists()
    assert not (example / TEST).exists()


KEEPS_THE_HEADER = {
    "edited header": lambda tree: edit(tree / HEADER, "#include <cstddef>", "#include <cstddef>\n// Ask before use."),
    "edited test": lambda tree: edit(tree / TEST, "EXPECT_TRUE(complete);", "EXPECT_TRUE(complete);\nEXPECT_EQ(1, 1);"),
    "listed test": lambda tree: write(tree, {"tests.cmake": f"add_executable(checks {TEST})\n"}),
    "other includer": lambda tree: write(
        tree, {"other.cc": f'#include "{HEADER}"\nint x = IsKernelRegistrationTableValid;'}
    ),
}


@pytest.mark.parametrize("reason", KEEPS_THE_HEADER)
def test_header_stays(example, reason):
    KEEPS_THE_HEADER[reason](migrate(example, with_tests=True))
    assert "still-needed" in undo(example)
    assert (example / HEADER).exists()
    assert (example / TEST).exists()
    assert "validation.h" not in (example / CPU).read_text()


@pytest.mark.parametrize("path", [HEADER, TEST])
def test_code_between_two_comments_is_no_licence_heading(example, path):
    file = migrate(example, with_tests=True) / path
    edited = b"/* Ours. */\nint ours;\n/* Theirs. */\n" + file.read_bytes()
    file.write_bytes(edited)
    assert "still-needed" in undo(example)
    assert file.read_bytes() == edited


def test_hand_made_validator_stays_and_loses_its_include(tmp_path):
    validator = (
        "#pragma once\n#include <cstddef>\nnamespace onnxruntime::checks {\ntemplate <typename T, std::size_t N>\n"
        "constexpr bool IsKernelRegistrationTableValid(const T (&table)[N], T first) { return table[0] == first; }\n}\n"
    )
    before = snapshot(write(small_tree(tmp_path, provider("Abs")), {"checks.h": validator}))
    assert b'#include "checks.h"' in snapshot(migrate(tmp_path))["provider.cc"]
    assert undo(tmp_path) == []
    assert snapshot(tmp_path) == before


def test_every_include_and_call_resolves_after_each_write(example):
    plan = undo_plan(migrate(example, with_tests=True))
    for change in plan.changes:
        write_changes(example, [change])
        texts = {path: data for path, data in snapshot(example).items() if path.endswith((".cc", ".cpp"))}
        if any(b"kernel_registration_validation.h" in data for data in texts.values()):
            assert (example / HEADER).exists()
        if any(b"IsUnsupportedCpuFallbackType" in data for data in texts.values()):
            assert b"IsUnsupportedCpuFallbackType" in (example / FALLBACK).with_suffix(".h").read_bytes()


def test_header_that_changed_meanwhile_stops_every_write(example):
    plan = undo_plan(migrate(example))
    edit(example / HEADER, "#include", "// mine\n#include")
    before = snapshot(example)
    with pytest.raises(KregmodError, match="changed since"):
        write_changes(example, plan.changes)
    assert snapshot(example) == before


def test_codemod_without_an_inverse_leaves_a_file_that_builds(tmp_path, execute):
    spec = importlib.util.spec_from_file_location("limit_tables", RELEASE / "limit_tables.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    source = migrate(small_tree(tmp_path, provider("Abs"))) / "provider.cc"
    edit(source, "};\n", "};\nstatic_assert(sizeof(run_table) / sizeof(run_table[0]) <= 4096);  // fits the registry\n")
    printed = execute("c++", source)
    tree = open_tree([tmp_path])
    plan = make_undo_plan(tree, Recipe("migrate", (*choose_recipe(tree.config).codemods, module.LimitTables())))
    write_changes(tmp_path, plan.changes)
    assert codes(plan.findings) == ["no-inverse", "table-shared"]
    assert execute("c++", source) == printed
