"""A condition in the middle of a chain may be safe to evaluate only for the types that get that far."""

import pytest
from test_verify_by_hand import POLICY, verdict

from mutants.subjects import TYPES_H
from support import run

HALF = 'a.Type() == DataTypeUtils::ToType("float16")'
BRAIN = 'a.Type() == DataTypeUtils::ToType("bfloat16")'
BYTE = 'a.Type() == DataTypeUtils::ToType("int8")'
OTHER = 'b->Type() == DataTypeUtils::ToType("int8")'
SLOW = "internal::IsSlow(a.Type())"
# `b` is null for bfloat16.
MAIN = """\
#include <set>
#include <string>
#include "slow.cc"
using namespace onnxruntime;
const std::string* DataTypeUtils::ToType(const char* name) {
  static std::set<std::string> known;
  return &*known.insert("tensor(" + std::string(name) + ")").first;
}
int main() { return Skip({DataTypeUtils::ToType("bfloat16"), false}, nullptr, 0) ? 0 : 1; }
"""


def tree(*terms):
    condition = " ||\n    ".join(terms)
    function = f"bool Skip(const NodeArg& a, const NodeArg* b, int n) {{\n  return {condition};\n}}\n"
    header = POLICY if "IsSlow" in condition else "#pragma once\n"
    source = f'#include "slow.h"\n#include "types.h"\nnamespace onnxruntime {{\n{function}}}\n'
    return {"slow.cc": source, "slow.h": header, "types.h": TYPES_H, "main.cc": MAIN}


def crashes(folder):
    run("c++", "-std=c++17", "-fsanitize=undefined", "-fno-sanitize-recover", "main.cc", "-o", "main", cwd=folder)
    return run(folder / "main", status=None).returncode != 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((HALF, BRAIN, "b->small"), (HALF, "b->small", BRAIN)),
        ((SLOW, "(*b).small"), (HALF, "(*b).small", BRAIN)),
        ((BYTE, HALF, BRAIN, "8 / n > 1"), (BYTE, "8 / n > 1", SLOW)),
        ((SLOW, OTHER), (HALF, OTHER, BRAIN)),
        ((HALF, BRAIN, "b->small", BRAIN), (HALF, "b->small", BRAIN)),
        ((SLOW, f"(n == 0 && {OTHER})"), (HALF, f"(n == 0 && {OTHER})", BRAIN)),
        ((BYTE, SLOW, "b->small"), (BYTE, f"!(!({HALF}) && !b->small && !({BRAIN}))")),
    ],
)
def test_comparison_that_falls_behind_a_condition_that_needs_it(tmp_path, before, after):
    status, reasons = verdict(tmp_path, tree(*before), tree(*after))
    assert crashes(tmp_path)
    assert status == "unknown"
    assert "line 5" in reasons or "line 6" in reasons


def test_the_reason_is_named(tmp_path, compiler):
    _, reasons = verdict(tmp_path, tree(SLOW, "b->small"), tree(HALF, "b->small", BRAIN), compiler)
    assert "line 5: other types may now reach a condition inside this test" in reasons


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((HALF, "b->small", BRAIN), (SLOW, "b->small")),
        ((HALF, "b->small", BRAIN), (HALF, BRAIN, "b->small")),
    ],
)
def test_safe_order_is_proved(tmp_path, before, after):
    assert verdict(tmp_path, tree(*before), tree(*after)) == ("proved", "")
    assert not crashes(tmp_path)
