"""Chains in place of the calls of a type policy."""

import pytest
from undoing import migrate, undo

from support import STRICT, edit, run, snapshot, write

TYPES = """\
#pragma once
#include <set>
#include <string>
namespace onnx {
using DataType = const std::string*;
struct DataTypeUtils {
  static DataType ToType(const std::string& name) {
    static std::set<std::string> known;
    return &*known.insert(name.back() == ')' ? name : "tensor(" + name + ")").first;
  }
};
}
"""
HEADER = '#pragma once\n\n#include "types.h"\n\nnamespace onnx {\n\nbool Slow(DataType type);\n\n}  // namespace onnx\n'
SOURCE = """\
#include "slow.h"

namespace onnx {

bool Slow(DataType type) {
  return type == DataTypeUtils::ToType("bfloat16") ||
         type == DataTypeUtils::ToType("float16");
}

}  // namespace onnx
"""
USER = """\
#include <cstdio>

#include "slow.h"

struct Input {
  onnx::DataType member;
  onnx::DataType Type() const { return member; }
  onnx::DataType Next() const { return std::puts("next"), member; }
};

int Ask([[maybe_unused]] onnx::DataType type, [[maybe_unused]] const Input& input, [[maybe_unused]] bool flag) {
  %s;
}

int main() {
  for (onnx::DataType type : {onnx::DataTypeUtils::ToType("float16"), onnx::DataTypeUtils::ToType("int8"), {}})
    for (bool flag : {false, true}) std::printf("%%d\\n", Ask(type, Input{type}, flag));
}
"""


@pytest.fixture
def tree(tmp_path):
    return migrate(write(tmp_path / "tree", {"types.h": TYPES, "slow.h": HEADER, "slow.cc": SOURCE}))


def with_user(tree, statement):
    call = (tree / "slow.cc").read_text().partition("return ")[2].partition("(")[0]
    return write(tree, {"user.cc": USER % statement.replace("IS", "onnx::" + call)})


def output(tree):
    run("c++", "-std=c++17", *STRICT, "user.cc", "slow.cc", "-o", "../program", cwd=tree)
    return run(tree.parent / "program").stdout


def test_header_and_source_come_back_byte_for_byte(tree):
    assert undo(tree / "slow.cc") == []
    assert snapshot(tree) == {"types.h": TYPES.encode(), "slow.h": HEADER.encode(), "slow.cc": SOURCE.encode()}


def test_policy_in_a_source_goes_with_its_includes(tmp_path):
    text = SOURCE.replace("slow.h", "types.h")
    assert undo(migrate(write(tmp_path, {"types.h": TYPES, "slow.cc": text}))) == []
    assert (tmp_path / "slow.cc").read_text() == text


def test_precedence_negation_and_null_are_kept(tree):
    expressions = (
        "flag && IS(type)",
        "!IS(input.Type()) || flag",
        "!IS(input.member) && flag",
        "!(IS(type))",
        "IS(type) == flag",
        "IS(alias) ? 2 : 3",
        "IS(type) + 1",
        "!!IS(type)",
    )
    prints = "".join(f'std::printf("%d ", {expression});\n  ' for expression in expressions)
    printed = output(with_user(tree, f"const auto alias = input.Type();\n  {prints}return!IS(type)"))
    assert undo(tree) == []
    assert (tree / "slow.h").read_text() == HEADER
    assert output(tree) == printed


@pytest.mark.parametrize(
    "statement",
    [
        "return IS(input.Next())",
        "return IS(/* which */ type)",
        'return IS("tensor(float16)")',
        "return type && IS(*type)",
        'const std::string copy = "tensor(float16)";\n  return IS(&copy)',
        'const std::string copy = "tensor(float16)";\n  const auto* other = &copy;\n  return IS(other)',
        'const std::string copy = "tensor(float16)";\n  onnx::DataType other = &copy;\n  return IS(other)',
        "bool (*test)(onnx::DataType) = IS;\n  return test(type)",
    ],
    ids=[
        "side effects",
        "comment",
        "literal",
        "text",
        "address of a copy",
        "pointer to a copy",
        "type that is a copy",
        "no call",
    ],
)
def test_call_that_is_no_chain_stays_with_its_policy(tree, statement):
    before = snapshot(with_user(tree, statement))
    assert undo(tree) == ["call-needed", "still-needed"]
    assert snapshot(tree) == before | {"slow.cc": SOURCE.encode()}


def test_policy_stays_for_a_file_that_was_not_selected(tree):
    before = snapshot(with_user(tree, "return IS(type)"))
    assert undo(tree / "slow.cc") == ["still-needed"]
    assert snapshot(tree) == before | {"slow.cc": SOURCE.encode()}
    assert undo(tree / "user.cc") == []
    assert (tree / "slow.h").read_text() == HEADER


def test_chain_has_the_names_that_the_table_has_now(tree):
    edit(tree / "slow.h", '"tensor(float16)"', '"tensor(int8)"')
    assert undo(tree) == []
    assert (tree / "slow.cc").read_text() == SOURCE.replace('"float16"', '"int8"')


@pytest.mark.parametrize("change", [("name == type", "name != type"), ('"tensor(float16)"', '"uint8"')])
def test_policy_that_means_something_else_keeps_its_calls(tree, change):
    edit(tree / "slow.h", *change)
    before = snapshot(tree)
    assert undo(tree) == ["call-needed", "still-needed"]
    assert snapshot(tree) == before


def test_policy_with_a_new_comment_stays(tree):
    edit(tree / "slow.h", '"tensor(float16)",', '"tensor(float16)",  // slow on ARM')
    assert undo(tree) == ["still-needed"]
    assert "slow on ARM" in (tree / "slow.h").read_text()
    assert (tree / "slow.cc").read_text() == SOURCE


def test_include_that_another_file_counts_on_stays(tree):
    write(tree, {"other.cc": '#include "slow.h"\nstd::array<int, 2> pair;\n'})
    assert undo(tree) == []
    assert "<string_view>" not in (tree / "slow.h").read_text()
    run("c++", "-std=c++17", "-fsyntax-only", "other.cc", cwd=tree)


def test_chains_are_laid_out_as_clang_format_would(tree):
    statements = (
        "const bool first = IS(type);",
        "const bool second = flag && !IS(type);",
        "if (flag || IS(type)) {\n return 1;\n} else if (!IS(input.Type())) {\n return 2;\n}",
        "if (IS(type)) return 3;",
        "if (IS(type) && first) {\n return 4;\n}",
        "if (!(IS(type))) {\n return 5;\n}",
        "while (IS(type)) {\n type = nullptr;\n}",
        "flag = IS(type);",
        "if (second) {\n return (IS(type));\n}",
        "return IS(type) ? 6 : 7",
    )
    write(with_user(tree, "\n".join(statements)), {".clang-format": "{BasedOnStyle: Google, ColumnLimit: 0}"})
    run("clang-format", "-i", "user.cc", cwd=tree)
    assert undo(tree) == []
    assert run("clang-format", "user.cc", cwd=tree).stdout == (tree / "user.cc").read_text()
