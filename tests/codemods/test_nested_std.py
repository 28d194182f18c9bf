"""type-policy beside a `std` that is not the standard library."""

import pytest
from test_type_policy import BRAIN, HALF, output

import kregmod
from support import codes, write

PROGRAM = f"""\
#include <cstdio>
#include "core/graph/data_type_utils.h"
#include "above.h"
namespace onnxruntime::cpu {{
ABOVE
bool IsNarrow(const NodeArg& a) {{ return a.Type() == {HALF} || a.Type() == {BRAIN}; }}
BELOW
}}
int main() {{ std::printf("%d", onnxruntime::cpu::IsNarrow({{onnxruntime::{BRAIN}}})); }}
"""


def migrate(folder, compiler, header, above, below):
    write(folder, {"main.cc": PROGRAM.replace("ABOVE", above).replace("BELOW", below), "above.h": header})
    plan = kregmod.plan(folder)
    kregmod.apply(plan)
    assert output(compiler, folder) == "1"
    return len(plan.changes), codes(plan.findings)


@pytest.mark.parametrize(
    ("header", "above"),
    [
        ("", "namespace std {}"),
        ("", "namespace { namespace std { struct Own; } }"),
        ("namespace onnxruntime::std::inner {}", ""),
        ("namespace other {}\nnamespace onnxruntime { namespace std = other; }", ""),
        ("namespace onnxruntime { inline namespace v1 { namespace std {} } }", ""),
        ("namespace onnxruntime::compat::std {}", "using namespace compat;"),
    ],
)
def test_refused_where_it_hides_the_library(tmp_path, compiler, header, above):
    assert migrate(tmp_path, compiler, header, above, "") == (0, ["policy-unclear"])


@pytest.mark.parametrize(
    ("header", "below"),
    [
        ("namespace std {}", ""),
        ("namespace cuda::std {}\nnamespace onnxruntime::gpu::std {}", ""),
        ("namespace onnxruntime {\n// namespace std {\n}", ""),
    ],
)
def test_migrated_where_it_does_not(tmp_path, header, below):
    assert migrate(tmp_path, "c++", header, "", below) == (1, [])
