"""New output follows the tree: its neighbours' habits, its order of includes, its line length and its names."""

import re
import sys

import pytest

import kregmod
from kregmod.testing import assert_migrates
from kregmod_codemods.validate_tables.header import is_unedited
from support import (
    CPU,
    EP,
    FALLBACK,
    HEADER,
    PROJECT,
    READER,
    WEBGPU,
    commit,
    edit,
    entry,
    git,
    provider,
    run,
    small_tree,
    snapshot,
    write,
)
from support import kregmod as command

RELEASED = PROJECT / "tests/release/v0_1_0/migrated"
NAME = "kernel_registration_validation.h"
LICENCE = "// Copyright Acme.\n// SPDX-License-Identifier: MIT\n"


def migrate(tree, **options):
    plan = kregmod.plan(tree, **options)
    assert [finding for finding in plan.findings if finding.severity != "note"] == []
    kregmod.apply(plan)
    assert kregmod.plan(tree, **options).changes == ()
    return tree


@pytest.mark.parametrize(
    ("neighbour", "start"),
    [
        (LICENCE + "\n#pragma once\n", LICENCE + "\n#pragma once\n\n#include"),
        (LICENCE + "//\n// All about NAME.\n\n#pragma once\n", LICENCE + "\n#pragma once\n"),
        ("/* Copyright Acme.\n */\n#pragma once\n", "/* Copyright Acme.\n */\n\n#pragma once\n"),
        (
            "// All about NAME.\n#ifndef ACME_NAME_H\n#define ACME_NAME_H\n#endif\n",
            "#ifndef KERNEL_REGISTRATION_VALIDATION_H_\n",
        ),
        (
            "/* Copyright Acme. */ \n#pragma once\nint NAME(); /* Fast. */\n",
            "/* Copyright Acme. */\n\n#pragma once\n\n",
        ),
        ("int NAME();\n", "#ifndef KERNEL_REGISTRATION_VALIDATION_H_\n"),
        ("\ufeff// Copyright Acme.\r\n\r\n#pragma once\r\n", "// Copyright Acme.\r\n\r\n#pragma once\r\n"),
    ],
)
def test_new_header_is_like_its_neighbours(tmp_path, neighbour, start):
    write(
        small_tree(tmp_path, provider("Abs")), {f"{name}.h": neighbour.replace("NAME", name.upper()) for name in "abc"}
    )
    header = (migrate(tmp_path) / NAME).read_bytes()
    assert header.startswith(start.encode())
    assert header.count(b"\r\n") in (0, header.count(b"\n"))
    run("c++", "-std=c++17", "-fsyntax-only", "provider.cc", cwd=tmp_path)
    assert is_unedited(header)
    assert not is_unedited(header.replace(b"return true;", b"return N < 99;"))
    assert not is_unedited(header.replace(b"#include", b"#include <array>\n#include"))


def test_released_header_is_recognised():
    header = (RELEASED / "include" / HEADER).read_bytes()
    assert is_unedited(header)
    assert not is_unedited(header + b"int more;\n")


def test_new_tests_take_their_neighbours_licence(example):
    edit(example / "onnxruntime/test/framework/kernel_registry_test.cc", "#include", LICENCE + "\n#include")
    created = [change for change in kregmod.plan(example, with_tests=True).changes if "_test" in change.path]
    assert [change.after.startswith(LICENCE.encode()) for change in created] == [True, True]


def test_a_released_tree_keeps_its_header_and_policy(example):
    old = snapshot(example)
    write(write(example, snapshot(RELEASED)), {WEBGPU: old[WEBGPU]})
    edit(example / FALLBACK, "if (Is", 'if (input.Type() == DataTypeUtils::ToType("int8") || Is')
    migrate(example)
    assert list(example.rglob(NAME)) == [example / "include" / HEADER]
    assert "static_assert(IsKernelRegistrationTableValid(" in (example / WEBGPU).read_text()
    assert "if (IsUnsupportedCpuFallbackType(input.Type()))" in (example / FALLBACK).read_text()
    policy = (example / FALLBACK).with_suffix(".h").read_text()
    assert "static constexpr std::array<std::string_view, 4>" in policy
    assert "_internal" not in policy


TABLE = "\nconstexpr BuildKernelCreateInfoFn table[] = {BuildKernelCreateInfo<void>};\n"


@pytest.mark.parametrize(
    "includes",
    [
        "z.h a.h NEW m.h",
        "precomp.h NEW",
        "<vector> a.h provider.h NEW m.h",
        "z.h | a.h j.h NEW l.h | <vector>",
        "z.h | NEW l.h m.h",
        "<vector> NEW",
    ],
)
def test_place_of_the_include(tmp_path, includes):
    def lines(words):
        spelled = [word if word[0] in "<|" else f'"{word}"' for word in words.split()]
        return "".join("\n" if word == "|" else f"#include {word}\n" for word in spelled)

    migrate(write(tmp_path, {"provider.cc": lines(includes.replace("NEW", "")) + TABLE}))
    assert (tmp_path / "provider.cc").read_text().startswith(lines(includes.replace("NEW", NAME)) + TABLE)


@pytest.mark.parametrize(("above", "gap"), [("#include <gsl/gsl>\n", ""), ("", "\n")])
def test_standard_includes_go_where_cpplint_wants_them(example, above, gap):
    header = (example / FALLBACK).with_suffix(".h")
    edit(header, "#include <vector>\n\n", above)
    migrate(example)
    assert f'{above}#include <array>\n#include <string>\n#include <string_view>\n{gap}#include "' in header.read_text()


def test_policy_in_a_header(example):
    header = (migrate(example) / FALLBACK).with_suffix(".h").read_text()
    assert "#include <array>\n#include <string>\n#include <string_view>\n#include <vector>\n" in header
    assert re.search(r"namespace fallback_cpu_capability_internal \{\n\n//.*\ninline constexpr std::array", header)
    assert "static constexpr" not in header
    assert max(map(len, header.splitlines())) <= 120


@pytest.mark.parametrize(
    ("path", "function", "name"),
    [
        ("core/providers/webgpu/kernels.cc", "RegisterWebGpuContribKernels", "webgpu_contrib_kernels_table"),
        ("core/providers/armnn/kernels.cc", "RegisterArmNNKernels", "armnn_kernels_table"),
        ("core/providers/acme/a.cc", "InitializeRegistry", "acme_kernels_table"),
        ("contrib_ops/acme/a.cc", "RegisterKernels", "acme_contrib_kernels_table"),
        ("my_npu_execution_provider.cc", "CreateKernelRegistry", "my_npu_kernels_table"),
        ("core/providers/acme/a.cc", "RegisterFp16Kernels", "fp16_kernels_table"),
        ("a.cc", "InitializeRegistry", "initialize_registry_table"),
    ],
)
def test_table_names(tmp_path, path, function, name):
    migrate(write(tmp_path, {path: provider("Abs").replace("Run(", function + "(")}))
    assert f" {name}[] = " in (tmp_path / path).read_text()


def operator_for(columns):
    """One whose entry is this wide before the migration."""
    return "X" * (columns - len(entry("").rstrip()))


FITS, GROWS, TOO_LONG = operator_for(116), operator_for(117), operator_for(121)
WRAPPED = f"    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(\n        kEp, kOnnxDomain, 1, {GROWS})>,\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_an_entry_that_would_pass_the_limit_is_rewrapped(tmp_path, newline):
    write(tmp_path, {".clang-format": "{BasedOnStyle: Google, ColumnLimit: 0, SortIncludes: false}"})
    migrate(small_tree(tmp_path, provider(FITS, GROWS, TOO_LONG).replace("\n", newline)))
    text = (tmp_path / "provider.cc").read_bytes().decode()
    assert WRAPPED.replace("\n", newline) in text
    assert [len(line) for line in text.splitlines() if len(line) >= 120] == [120, 125]
    run("clang-format", "--dry-run", "-Werror", "provider.cc", cwd=tmp_path)


def test_comments_of_a_rewrapped_entry_stay():
    def table(*lines):
        return "constexpr BuildKernelCreateInfoFn table[] = {\n" + "".join(lines) + "};\n"

    start = "    BuildKernelCreateInfo<%sONNX_OPERATOR_KERNEL_CLASS_NAME("
    alone = "kEp, kOnnxDomain, 1, Abs)>,  // slow\n"
    inside = "kEp, kOnnxDomain, /* v */ 1, Neg)>,\n"
    before = table(start % "", alone, start % "", inside)
    after = table(start % "class ", "\n        ", alone, start % "class ", inside)
    assert_migrates(before, after, codemods=["inline-class"], settings="line-length = 96")


BY_LINE = """import sys
for line in open(sys.argv[1]):
    if line.strip().startswith("BuildKernelCreateInfo<ONNX"):
        print(line.split(",")[-2])
"""
ANYWHERE = """import re, sys
found = set()
for line in open(sys.argv[1]):
    found.update(re.findall(r"ONNX_OPERATOR_KERNEL_CLASS_NAME\\((.*)\\)", line))
print(sorted(found))
"""
GATHERS = """import re, sys
def main():
    lines = iter(open(sys.argv[1]))
    for line in lines:
        if line.strip().startswith("BuildKernelCreateInfo<ONNX"):
            entry = [line]
            while not entry[-1].rstrip().endswith(")>,"):
                entry.append(next(lines))
            print(re.findall(r"\\w+", "".join(entry).rpartition("(")[2]))
main()
"""


@pytest.mark.parametrize(
    ("path", "script", "wraps"),
    [
        (READER, GATHERS, True),
        (READER, GATHERS + ANYWHERE, False),
        ("read.py", GATHERS, False),
        ("read.py", BY_LINE, False),
        ("read.py", "# kregmod: skip-file\n" + ANYWHERE, False),
    ],
    ids=["known", "second search", "not known", "plain", "vouched for"],
)
def test_no_reader_is_upset(tmp_path, path, script, wraps):
    write(small_tree(tmp_path, provider("Abs", GROWS)), {path: script})
    before = run(sys.executable, path, "provider.cc", cwd=tmp_path).stdout
    assert GROWS in before
    kregmod.apply(kregmod.plan(tmp_path))
    assert (WRAPPED in (tmp_path / "provider.cc").read_text()) == wraps
    assert run(sys.executable, path, "provider.cc", cwd=tmp_path).stdout == before


@pytest.mark.parametrize(
    "files",
    [
        {"kregmod.toml": 'scraped-files = ["provider.cc"]'},
        {"kregmod.toml": 'reader-commands = ["./list-kernels"]'},
        {"kregmod.toml": "line-length = 0"},
        {"list.sh": "grep KERNEL_CLASS_NAME provider.cc  # kregmod: skip\n"},
    ],
)
def test_no_rewrapping(tmp_path, files):
    migrate(write(small_tree(tmp_path, provider(GROWS)), files))
    assert entry(GROWS).strip().replace("<", "<class ") in (tmp_path / "provider.cc").read_text()


@pytest.mark.parametrize("settings", ["", "line-length = 0"], ids=["rewrapped", "as released"])
def test_old_style_branch_merges_with_either_wrapping(example, settings):
    def add(after, operator):
        line = entry(after, "13", EP)
        edit(example / CPU, line, line + entry(operator, "13", EP))

    long = GROWS[len(EP) - 2 :]
    add("Abs", long)
    git(commit(example), "checkout", "-q", "-b", "topic")
    add(long, "Tanh")
    git(commit(example), "checkout", "-q", "main")
    (example / "kregmod.toml").write_text(settings)
    migrate(example)
    (example / "kregmod.toml").unlink()
    migrated = (commit(example) / CPU).read_text()
    assert (f"(\n        {EP}, kOnnxDomain, 13, {long})" in migrated) == (not settings)
    command(example, "git-setup")
    git(example, "rebase", "main", "topic")
    added = entry("Tanh", "13", EP)[2:].replace("<", "<class ")
    assert (example / CPU).read_text() == migrated.replace(f"{long})>,\n", f"{long})>,\n{added}")
