"""What kregmod did not read is unknown, never absent."""

import random
import re

import pytest

from kernel_trees import FRAMEWORK, OP_KERNEL, defined, listed, ops_path, source, table_path, write_provider
from kregmod.cpp.includes import Includes
from kregmod.kernels.definitions.files import Definitions
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree
from support import CPU, FALLBACK, HEADER, WEBGPU, codes, commit, edit, git, kregmod, report, run, snapshot, write

_CALL = defined("@ 1").replace("\n", "")
PIECES = [
    _CALL,
    _CALL.replace(", ", ", \\ \n"),
    f"// a comment \\\n{_CALL}",
    f"// a comment \\ \t\n{_CALL}",
    f"#define D(op, ...) __VA_OPT__({_CALL.replace('@', 'op')})\nD(@) D(@Too, 1)\n#undef D",
    f'#define OP @\n#pragma push_macro("OP")\n#undef OP\n#define OP Other\n#pragma pop_macro("OP")\n'
    f"#define W(op) {_CALL.replace('@', 'op')}\nW(OP)\n#undef OP\n#undef W",
    f'auto raw@ = R"x(\n)" {_CALL}\n#if 0\n)x";',
    f"#if 0\nit's {_CALL}\n#endif",
    f"#if 0\n/*\n#endif\n*/\n#else\n{_CALL}\n#endif",
    f'auto text@ = "/*"; {_CALL} auto end@ = "*/"; int n@ = 1\'000;',
]


@pytest.mark.parametrize("seed", range(25))
def test_definitions_are_those_of_gcc_or_unknown(seed, tmp_path):
    pieces = random.Random(seed).choices(PIECES, k=3)
    text = source("".join(piece.replace("@", f"Op{number}") + "\n" for number, piece in enumerate(pieces)))
    write(tmp_path, {FRAMEWORK: OP_KERNEL, "a.cc": text})
    output = run("g++", "-std=c++20", "-E", "-P", "-w", "-Iinclude/onnxruntime", "a.cc", cwd=tmp_path).stdout
    unit = Definitions(Includes(Tree(tmp_path, Config()))).of_file("a.cc")
    found = [item.identifier.decode() for item in unit.definitions]
    assert unit.gaps or found == re.findall(r"BuildKernelCreateInfo<\s*(k\w+)\s*>\(\)\s*\{", output)


def test_settings_in_a_subfolder_are_named(repository):
    write(repository, {"onnxruntime/kregmod.toml": 'exclude = ["core"]\n'})
    before = snapshot(repository)
    assert "kregmod.toml" in kregmod(repository, "apply", status=2).stderr
    assert snapshot(repository) == before


@pytest.mark.parametrize("path", ['a\\"b.h', ".git/check.h"])
def test_impossible_path_in_the_settings(path, repository):
    write(repository, {"kregmod.toml": f'validation-header = "{path}"\n'})
    assert "validation-header" in kregmod(repository, "apply", status=2).stderr


def test_sparse_checkout_is_read_from_git(repository):
    whole = report(repository, "list")
    git(repository, "sparse-checkout", "set", "--no-cone", "/*", f"!/{WEBGPU}")
    assert report(repository, "list") == whole
    assert "not-checked-out" in codes(report(repository, "apply", status=None)["findings"])
    assert not (repository / WEBGPU).exists()


def test_staged_audit_judges_the_commit(tmp_path):
    commit(write_provider(tmp_path, defined("Abs 13"), listed("Abs 13")))
    write_provider(tmp_path, defined("Abs 13") + defined("Neg 13"), listed("Abs 13") + listed("Neg 13"))
    git(tmp_path, "add", table_path())
    assert "not-defined" not in codes(report(tmp_path, "audit", "--base", "HEAD", status=None)["findings"])
    assert "not-defined" in codes(report(tmp_path, "audit", "--base", "HEAD", "--staged", status=1)["findings"])


def test_audit_compares_with_the_merge_base(tmp_path):
    commit(write_provider(tmp_path, defined("Abs 13") + defined("Neg 13"), listed("Abs 13")))
    git(tmp_path, "branch", "topic")
    commit(write_provider(tmp_path, defined("Abs 13") + defined("Neg 13"), listed("Abs 13") + listed("Neg 13")))
    git(tmp_path, "checkout", "-q", "topic")
    assert report(tmp_path, "audit", "--base", "main")["findings"] == []


def test_comment_survives_a_new_guard(tmp_path):
    entries = listed("Abs 13") + listed("Neg 13").replace("\n", "  // slow\n")
    commit(write_provider(tmp_path, defined("Abs 13") + defined("Neg 13"), entries))
    write(tmp_path, {ops_path(): source(f"{defined('Abs 13')}#ifndef SMALL\n{defined('Neg 13')}#endif\n")})
    kregmod(tmp_path, "sync")
    assert re.search(r"#ifndef SMALL\n *// slow\n.*Neg\)>,\n", (tmp_path / table_path()).read_text())


def test_undo_keeps_or_quotes_what_a_person_wrote(repository):
    kregmod(repository, "apply")
    edit(repository / CPU, "The disabled entry must come first", "Ask the build team")
    edit(repository / HEADER, "#pragma once", "// Reviewed.\n#pragma once")
    findings = report(repository, "undo", status=None)["findings"]
    assert any("Ask the build team" in str(item) for item in findings if item["code"] == "text-dropped")
    assert b"Reviewed." in (repository / HEADER).read_bytes()


@pytest.mark.parametrize(
    "condition",
    [
        'plain == DataTypeUtils::ToType("float16") || plain == DataTypeUtils::ToType("int8")',
        'a->Type() == DataTypeUtils::ToType("float16") || v.at(0) || a->Type() == DataTypeUtils::ToType("int8")',
    ],
)
def test_chain_that_a_policy_would_change(condition, example):
    head = (example / FALLBACK).read_text().partition("namespace onnxruntime")[0]
    body = f"bool F(NodeArg* a, std::vector<int> v) {{\n  const auto* plain = &name;\n  return {condition};\n}}\n"
    write(example, {FALLBACK: f"{head}std::string name;\n{body}"})
    kregmod(example, "apply", status=None)
    assert condition in (example / FALLBACK).read_text()


@pytest.mark.parametrize(
    ("parameter", "operand", "is_replaced"),
    [
        ("std::optional<DataType> t", "t", False),
        ("std::vector<std::optional<DataType>> t", "t[0]", False),
        ("std::vector<DataType> t", "t[0]", True),
        ("std::vector<NodeArg*> t", "t.at(0)->Type()", True),
    ],
)
def test_only_a_plain_type_pointer_is_an_operand(parameter, operand, is_replaced, example):
    head = (example / FALLBACK).read_text().partition("namespace onnxruntime")[0]
    chain = f'{operand} == DataTypeUtils::ToType("float16") || {operand} == DataTypeUtils::ToType("int8")'
    write(example, {FALLBACK: f"{head}bool F({parameter}) {{\n  return {chain};\n}}\n"})
    kregmod(example, "apply", status=None)
    assert (chain not in (example / FALLBACK).read_text()) == is_replaced
