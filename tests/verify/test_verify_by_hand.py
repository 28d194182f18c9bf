"""Migrations that kregmod did not make: right ones are proved in both directions, and wrong ones never."""

import pytest

from kregmod.verify.run import verify_tree
from kregmod.workspace.tree import open_tree
from mutants.subjects import KERNEL_H
from support import SENTINEL, commit, declaration, entry, inlined, name, provider, small_tree, write

VALIDATOR = """\
#pragma once
#include <cstddef>
#include "kernel.h"
namespace onnxruntime::cpu::registration_internal {
template <size_t N>
consteval bool IsKernelRegistrationTableValid(const BuildKernelCreateInfoFn (&table)[N],
                                              BuildKernelCreateInfoFn disabled_entry) {
  for (const auto entry : table) {
    if (entry == nullptr) return false;
  }
  return table[0] == disabled_entry;
}
}
"""
OLD = f"""\
#include "kernel.h"
namespace onnxruntime {{
#define INFO(op) BuildKernelCreateInfo<{name("op")}>
{declaration("Abs")}#ifndef SMALL
{declaration("Neg")}#endif
int Version() {{ return 1; }}
void Run() {{
  static const BuildKernelCreateInfoFn function_table[] = {{
{SENTINEL}      INFO(Abs),
#ifndef SMALL
      INFO(Neg),
#endif
  }};
  for (auto& function_table_entry : function_table) {{
    Add(function_table_entry());
  }}
}}
}}
"""
NEW = f"""\
#include "kernel.h"
#include "checks.h"
namespace onnxruntime {{
#define INFO(op) \\
  BuildKernelCreateInfo<class {name("op")}>
int Version() {{ return 1; }}
constexpr BuildKernelCreateInfoFn kKernels[] = {{
{SENTINEL}  INFO(Abs),
#if !defined(SMALL)
  INFO(
      Neg),
#endif
}};
static_assert(cpu::registration_internal::IsKernelRegistrationTableValid(kKernels, BuildKernelCreateInfo<void>));
void Run() {{
  for (auto& function_table_entry : kKernels) {{
    Add(function_table_entry());
  }}
}}
}}
"""
CHAIN = """\
#include "slow.h"
namespace onnxruntime {
bool Skip(const NodeArg* input, bool small) {
  return !(input->Type() == DataTypeUtils::ToType("float16") || small ||
           DataTypeUtils::ToType("bfloat16") == input->Type());
}
}
"""
CALL = CHAIN[: CHAIN.index("  return")] + "  return !(internal::IsSlow(input->Type()) || small);\n}\n}\n"
POLICY = """\
#pragma once
#include <array>
#include <string>
#include <string_view>
namespace onnxruntime::internal {
inline constexpr std::array<std::string_view, 2> kSlow{"tensor(bfloat16)", "tensor(float16)"};
inline bool IsSlow(const std::string* type) {
  for (const std::string_view name : kSlow) {
    if (type != nullptr && name == *type) return true;
  }
  return false;
}
}
"""
# Reading the standard library takes most of a skeleton's time. Without one, verify uses its stand-in.
BARE = "c++ -nostdinc++"
WITH_LIBRARY = "c++ -std=c++17"
MSVC = "clang++ --target=x86_64-pc-windows-msvc"


def verdict(folder, before, after, compiler=BARE):
    commit(write(small_tree(folder, ""), before))
    for path in before.keys() - after.keys():
        (folder / path).unlink()
    result = verify_tree(open_tree([write(folder, after)]), "HEAD", compiler, None, 1)
    return result.status, "\n".join(reason for file in result.files for reason in file.reasons)


def changed(files, old, new):
    assert any(old in text for text in files.values())
    return {path: text.replace(old, new, 1) for path, text in files.items()}


TABLES = {"provider.cc": OLD}, {"provider.cc": NEW, "checks.h": VALIDATOR}
POLICIES = {"slow.cc": CHAIN, "slow.h": "#pragma once\n"}, {"slow.cc": CALL, "slow.h": POLICY}
UNBROKEN = changed(changed(POLICIES[0], " small ||", ""), "Type());", "Type() || small);")


@pytest.mark.parametrize("sides", [TABLES, TABLES[::-1], POLICIES, (POLICIES[1], UNBROKEN)])
def test_proved_in_both_directions(tmp_path, sides, compiler):
    assert verdict(tmp_path, *sides, compiler) == ("proved", "")


@pytest.mark.parametrize(
    "command", [MSVC, "clang++ --driver-mode=cl", "clang++ -fsanitize=address", "g++ -fsanitize=address,undefined"]
)
def test_other_targets_and_sanitizers(tmp_path, command):
    before = {"provider.cc": provider("Abs", "Neg")} | POLICIES[0]
    table = f"constexpr BuildKernelCreateInfoFn all[] = {{\n{SENTINEL}{inlined('Abs')}{inlined('Neg')}}};\n"
    body = f"{table}void Run() {{\n  for (auto& entry : all) Add(entry());\n}}\n"
    after = {"provider.cc": f'#include "kernel.h"\nnamespace onnxruntime {{\n{body}}}\n'} | POLICIES[1]
    assert verdict(tmp_path / "right", before, after, command) == ("proved", "")
    status, reasons = verdict(tmp_path / "wrong", before, changed(after, inlined("Abs"), ""), command)
    assert status == "differs"
    assert "no longer registers Abs 1+" in reasons


@pytest.mark.parametrize(
    ("old", "new", "status", "expected"),
    [
        ("kKernels[]", "kKernels[4]", "differs", "no longer compiles"),
        ('#include "checks.h"\n', "", "differs", "no longer compiles: provider.cc:14"),
        ("constexpr Build", "const Build", "unknown", "is not constexpr"),
        ("== disabled_entry", "!= disabled_entry", "differs", "no longer compiles"),
        (
            "#pragma once\n",
            "#pragma once\n#undef SMALL\n",
            "unknown",
            'no part of a migration: `#include "checks.h"` (line 2)',
        ),
        ("template <size_t", "int noisy = std::puts(nullptr);\ntemplate <size_t", "unknown", "checks.h"),
        ("return 1;", "return 2;", "unknown", "no part of a migration"),
        ("(auto& function", "(const auto& function", "unknown", "no part of a migration"),
    ],
)
def test_wrong_tables(tmp_path, old, new, status, expected):
    found = verdict(tmp_path, TABLES[0], changed(TABLES[1], old, new))
    assert found[0] == status
    assert expected in found[1]


@pytest.mark.parametrize(
    ("old", "new", "status", "expected"),
    [
        ("tensor(bfloat16)", "tensor(bfloat61)", "differs", 'the other answer for "tensor(bfloat16)"'),
        ('"tensor(float16)"', '"float16"', "differs", 'the other answer for "tensor(float16)"'),
        ("name == *type", "name >= *type", "differs", "the other answer"),
        ("!(internal::", "(internal::", "unknown", "no part of a migration"),
        ("internal::IsSlow(", "IsSlow(", "differs", "no longer compiles"),
        (" || small", "", "unknown", "line 4"),
        ("type != nullptr && ", "", "unknown", "cannot compare"),
    ],
)
def test_wrong_policies(tmp_path, old, new, status, expected):
    found = verdict(tmp_path, POLICIES[0], changed(POLICIES[1], old, new), WITH_LIBRARY)
    assert found[0] == status
    assert expected in found[1]


def test_policy_that_changes_under_an_unchanged_caller(tmp_path):
    status, reasons = verdict(tmp_path, POLICIES[1], changed(POLICIES[1], "bfloat16", "bfloat61"))
    assert status == "differs"
    assert "tensor(bfloat16)" in reasons


def test_chain_in_a_macros_argument_is_not_passed_over(tmp_path):
    before, after = (changed(changed(side, "  return !", "  CHECK(!"), ";\n}\n}", ");\n}\n}") for side in POLICIES)
    status, reasons = verdict(tmp_path, before, after | {"slow.h": POLICY})
    assert status == "unknown"
    assert "line 4" in reasons


def test_validator_without_the_library_header_that_it_needs(tmp_path):
    header = {"kernel.h": KERNEL_H}
    status, reasons = verdict(tmp_path, TABLES[0] | header, changed(TABLES[1], "#include <cstddef>\n", "") | header)
    assert status == "unknown"
    assert "<cstddef> is needed" in reasons


def test_bound(tmp_path):
    before = {"provider.cc": provider("Abs")}
    status, reasons = verdict(tmp_path, before, changed(before, "[]", "[3]"))
    assert status == "differs"
    assert "its table has another bound" in reasons


def test_tables_of_one_function_are_not_joined(tmp_path):
    def version(first, second):
        tables = (
            f"const BuildKernelCreateInfoFn a[] = {{\n{first}}};\nconst BuildKernelCreateInfoFn b[] = {{\n{second}}};\n"
        )
        loops = "for (auto& e : a) Add(e());\nif (half) for (auto& e : b) Add(e());\n"
        return {"provider.cc": provider("Abs", "Neg", more=f"void Both(bool half) {{\n{tables}{loops}}}\n")}

    before, after = version(SENTINEL + entry("Abs"), entry("Neg")), version(SENTINEL, entry("Abs") + entry("Neg"))
    assert verdict(tmp_path, before, after)[0] == "differs"


def test_declaration_under_a_narrower_guard(tmp_path):
    after = changed(TABLES[0], declaration("Abs"), f"#ifndef OTHER\n{declaration('Abs')}#endif\n")
    status, reasons = verdict(tmp_path, TABLES[1], after)
    assert status == "differs"
    assert "-DOTHER" in reasons


def test_validator_that_moves_to_another_header(tmp_path):
    after = {"provider.cc": NEW.replace("checks.h", "internal/valid.h"), "internal/valid.h": VALIDATOR}
    assert verdict(tmp_path, TABLES[1], after) == ("proved", "")
