"""A condition in the middle of a chain may be safe to evaluate only for the types that get that far."""

import pytest
from test_verify_by_hand import POLICY, verdict

from mutants.subjects import TYPES_H
from support import commit, edit, kregmod, report, run, write

HALF = 'a.Type() == DataTypeUtils::ToType("float16")'
BRAIN = 'a.Type() == DataTypeUtils::ToType("bfloat16")'
BYTE = 'a.Type() == DataTypeUtils::ToType("int8")'
OTHER = 'b->Type() == DataTypeUtils::ToType("int8")'
SLOW = "internal::IsSlow(a.Type())"
# The argument chooses a function. `b` is null for bfloat16.
MAIN = """\
#include <cstdlib>
const std::string* DataTypeUtils::ToType(const char* name) {
  static const std::string half = "tensor(float16)", brain = "tensor(bfloat16)", byte = "tensor(int8)";
  return *name == 'f' ? &half : *name == 'b' ? &brain : &byte;
}
int main(int, char** words) {
  return functions[std::atoi(words[1])]({DataTypeUtils::ToType("bfloat16"), false}, nullptr, 0) ? 0 : 1;
}
"""
UNSAFE = [
    ((HALF, BRAIN, "b->small"), (HALF, "b->small", BRAIN)),
    ((SLOW, "(*b).small"), (HALF, "(*b).small", BRAIN)),
    ((BYTE, HALF, BRAIN, "8 / n > 1"), (BYTE, "8 / n > 1", SLOW)),
    ((SLOW, OTHER), (HALF, OTHER, BRAIN)),
    ((HALF, BRAIN, "b->small", BRAIN), (HALF, "b->small", BRAIN)),
    ((SLOW, f"(n == 0 && {OTHER})"), (HALF, f"(n == 0 && {OTHER})", BRAIN)),
    ((BYTE, SLOW, "b->small"), (BYTE, f"!(!({HALF}) && !b->small && !({BRAIN}))")),
]
SAFE = [
    ((HALF, "b->small", BRAIN), (SLOW, "b->small")),
    ((HALF, "b->small", BRAIN), (HALF, BRAIN, "b->small")),
]


def tree(*terms):
    condition = " ||\n    ".join(terms)
    function = f"bool Skip(const NodeArg& a, const NodeArg* b, int n) {{\n  return {condition};\n}}\n"
    header = POLICY if "IsSlow" in condition else "#pragma once\n"
    source = f'#include "slow.h"\n#include "types.h"\nnamespace onnxruntime {{\n{function}}}\n'
    return {"slow.cc": source, "slow.h": header, "types.h": TYPES_H}


@pytest.fixture(scope="module")
def crashes(tmp_path_factory):
    """One program has the changed condition of every pair."""
    conditions = [after for _, after in UNSAFE + SAFE]
    functions = "".join(
        f"[](const NodeArg& a, const NodeArg* b, int n) {{ return {' || '.join(terms)}; }},\n" for terms in conditions
    )
    text = '#include "slow.h"\n#include "types.h"\nusing namespace onnxruntime;\n'
    text += f"bool (*functions[])(const NodeArg&, const NodeArg*, int) = {{\n{functions}}};\n{MAIN}"
    folder = write(tmp_path_factory.mktemp("order"), {"main.cc": text, "slow.h": POLICY, "types.h": TYPES_H})
    run("c++", "-std=c++17", "-fsanitize=undefined", "-fno-sanitize-recover", "main.cc", "-o", "main", cwd=folder)
    return lambda terms: run(folder / "main", conditions.index(terms), status=None).returncode != 0


@pytest.mark.parametrize(("before", "after"), UNSAFE)
def test_comparison_that_falls_behind_a_condition_that_needs_it(tmp_path, crashes, before, after):
    status, reasons = verdict(tmp_path, tree(*before), tree(*after))
    assert crashes(after)
    assert status == "unknown"
    assert "line 5" in reasons or "line 6" in reasons


def test_the_reason_is_named(tmp_path, compiler):
    _, reasons = verdict(tmp_path, tree(SLOW, "b->small"), tree(HALF, "b->small", BRAIN), compiler)
    assert "line 5: other types may now reach a condition inside this test" in reasons


@pytest.mark.parametrize(("before", "after"), SAFE)
def test_safe_order_is_proved(tmp_path, crashes, before, after):
    assert verdict(tmp_path, tree(*before), tree(*after)) == ("proved", "")
    assert not crashes(after)


@pytest.mark.parametrize(("slip", "status"), [("", "proved"), ("!", "unknown")])
def test_a_function_that_is_nothing_but_a_chain(tmp_path, slip, status):
    chain = f"{HALF} || {BRAIN}".replace("a.Type()", "type")
    text = (
        f'#include "types.h"\nnamespace onnxruntime {{\nbool Small(const std::string* type) {{ return {chain}; }}\n}}\n'
    )
    kregmod(commit(write(tmp_path, {"small.cc": text, "types.h": TYPES_H})), "apply")
    edit(tmp_path / "small.cc", "return IsSmallType(type)", f"return {slip}IsSmallType(type)")
    assert [item["status"] for item in report(tmp_path, "verify", status=None)["files"]] == [status]
