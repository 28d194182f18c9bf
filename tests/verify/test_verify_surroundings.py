"""Slips that lie around the tables and policies, where a skeleton alone would not show them."""

import pytest
from test_verify_by_hand import BARE, CALL, CHAIN, NEW, OLD, POLICIES, POLICY, TABLES, WITH_LIBRARY, changed, verdict

from support import declaration, name, provider

SIZES = "std::array<int, 2> sizes;\n"
SCALED = '#include "slow.h"\nnamespace onnxruntime::internal {\nint Scale(double);\nint One() { return Scale(1); }\n}\n'
INTERNAL = "namespace internal { int level; }\nnamespace onnxruntime { int Level() { return internal::level; } }\n"
MEMBER = (
    "#pragma once\nnamespace onnxruntime {\nstruct K { bool IsSlow(const void*), Skip(const NodeArg*, bool); };\n}\n"
)
SEARCH = "  return type && std::binary_search(kSlow.begin(), kSlow.end(), std::string_view(*type));\n}\n}\n"
OWN_POLICY = POLICY.removeprefix("#pragma once\n")


def tables(*edits):
    after = TABLES[1]
    for old, new in edits:
        after = changed(after, old, new)
    return TABLES[0], after


def policies(old, new):
    return POLICIES[0], changed(POLICIES[1], old, new)


def on_both(sides, files):
    return sides[0] | files, sides[1] | files


def compared_with_three(written):
    return changed(POLICIES[0], "|| small ||", "|| small > 3 ||"), changed(POLICIES[1], "|| small", written)


def as_member(text):
    return {"slow.h": MEMBER, "slow.cc": text.replace("bool Skip", "bool K::Skip").replace("internal::", "")}


def with_late_header():
    more = f"namespace onnxruntime {{ inline void More() {{ Add(BuildKernelCreateInfo<{name('Neg')}>()); }} }}\n"
    text = provider("Abs", declarations=declaration("Abs") + declaration("Neg")) + '#include "late.h"\n'
    before = {"provider.cc": text, "late.h": more}
    return before, changed(before, declaration("Neg"), "")


SLIPS = {
    "declaration that a later header needs": (with_late_header(), "below declarations that it may need"),
    "chain in a file that is gone": (
        (POLICIES[0] | TABLES[0], TABLES[1] | {"slow.h": POLICY.replace("bfloat16", "int8"), "fast.cc": CALL}),
        "no part of a migration: nothing",
    ),
    "negation without parentheses": (compared_with_three("!small > 3"), "no part of a migration"),
    "mutable reference": (tables(("(auto& ", "(BuildKernelCreateInfoFn& ")), "no part of a migration"),
    "keyword for a name": (tables(*[("function_table_entry", "register")] * 2), "no part of a migration"),
    "not inline": (policies("inline bool", "bool"), "`IsSlow` is not inline"),
    "included twice": (
        tables(("#pragma once\n", ""), ('#include "checks.h"\n', '#include "checks.h"\n' * 2)),
        'no part of a migration: `#include "checks.h"`',
    ),
    "overload for another includer": (
        on_both(policies("inline bool", "constexpr int Scale(int) { return 2; }\ninline bool"), {"other.cc": SCALED}),
        "defines `Scale`, and other.cc has that name",
    ),
    "member of the same name": (
        (
            as_member(CHAIN),
            as_member(CALL.replace('"slow.h"\n', '"slow.h"\n' + OWN_POLICY.replace("::internal", ""))),
        ),
        "`IsSlow`, and slow.h has that name",
    ),
    "namespace that hides another": (
        (POLICIES[0] | {"slow.cc": CHAIN + INTERNAL}, POLICIES[1] | {"slow.cc": CALL + INTERNAL}),
        "defines `internal`",
    ),
    "empty namespace that is used": (
        (
            {"provider.cc": "namespace old {}\nusing namespace old;\n" + OLD},
            TABLES[1] | {"provider.cc": "using namespace old;\n" + NEW},
        ),
        "namespace `old`",
    ),
    "include in a comment": (policies("#include <array>", "// #include <array>"), "<array> is needed"),
    "include under a guard": (policies("#include <array>", "#if A\n#include <array>\n#endif"), "<array> is needed"),
    "include at the end": (
        (POLICIES[0], POLICIES[1] | {"slow.h": POLICY.replace("#include <array>\n", "") + "#include <array>\n"}),
        "<array> is needed",
    ),
    "algorithm": (policies(POLICY[POLICY.index("  for (") :], SEARCH), "<algorithm> is needed"),
    "include below its use": (
        (
            {"provider.cc": "#include <array>\n" + SIZES + OLD},
            TABLES[1] | {"provider.cc": SIZES + "#include <array>\n" + NEW},
        ),
        "where the base has `#include <array>`",
    ),
    "include that goes with a policy": (
        ({"slow.cc": OWN_POLICY + SIZES + CALL}, {"slow.cc": "#include <string>\n" + SIZES + CHAIN}),
        "where the base has `#include <array>`",
    ),
    "validator above the table's type": (
        tables(
            ('#include "kernel.h"\n#include "checks.h"', '#include "checks.h"\n#include "kernel.h"'),
            ('<cstddef>\n#include "kernel.h"', "<cstddef>"),
        ),
        "kernel.h is needed",
    ),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_slip_is_not_proved(tmp_path, slip):
    sides, expected = SLIPS[slip]
    status, reasons = verdict(tmp_path, *sides, WITH_LIBRARY if slip == "algorithm" else BARE)
    assert status == "unknown"
    assert expected in reasons


def test_comparison_inside_a_chain_is_proved(tmp_path):
    assert verdict(tmp_path, *compared_with_three("|| small > 3")) == ("proved", "")


def test_policy_that_answers_otherwise_at_run_time(tmp_path):
    sides = policies("  for (", "  if (!__builtin_is_constant_evaluated()) return false;\n  for (")
    assert verdict(tmp_path, *sides)[0] == "differs"
