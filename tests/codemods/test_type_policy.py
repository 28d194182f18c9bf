"""type-policy, against the example's stand-in for ONNX and against the real library."""

from pathlib import Path

import pytest

import kregmod
from kregmod.kernels.chains import canonical_type
from support import EXAMPLE, FALLBACK, STRICT, codes, edit, need, run, snapshot, write

FALLBACK_HEADER = FALLBACK.replace(".cc", ".h")


def T(name):
    return f'DataTypeUtils::ToType("{name}")'


HALF, BRAIN, BYTE = T("float16"), T("bfloat16"), T("int8")
PROGRAM = """#include <cstdio>
#include "core/graph/data_type_utils.h"
using namespace onnxruntime;

int calls = 0;
bool Noisy() { return ++calls % 2; }
const std::string* Next() { return Noisy() ? nullptr : DataTypeUtils::ToType("float16"); }

bool IsNarrow([[maybe_unused]] const NodeArg* a, [[maybe_unused]] const NodeArg* b, [[maybe_unused]] bool flag) {
  return CONDITION;
}

int main() {
  const NodeArg all[] = {{nullptr}, {DataTypeUtils::ToType("float16")}, {DataTypeUtils::ToType("bfloat16")},
                         {DataTypeUtils::ToType("int8")}, {DataTypeUtils::ToType("seq(tensor(float16))")}};
  for (auto& a : all) for (auto& b : all) for (bool flag : {false, true}) std::printf("%d", IsNarrow(&a, &b, flag));
  std::printf(" %d", calls);
}
"""
TYPES_HEADER = {"core/graph/data_type_utils.h": (EXAMPLE / "onnxruntime/core/graph/data_type_utils.h").read_bytes()}
CHAINS = {
    f"a->Type() == {HALF} || a->Type() == {BRAIN}": "IsNarrowType(a->Type())",
    f"a->Type() != {HALF} && {BRAIN} != a->Type()": "!IsNarrowType(a->Type())",
    f"({HALF} == a->type) or (onnxruntime::{BRAIN} == (a->type))": "IsNarrowType(a->type)",
    f"!a || a->Type() == {HALF} || flag || a->Type() == {BRAIN}": "!a || IsNarrowType(a->Type()) || flag",
    f"a->type == {HALF} || (a->type == {BRAIN} || flag)": "IsNarrowType(a->type) || (flag)",
    f"flag && (a->type == {HALF} || a->type == {BRAIN})": "flag && (IsNarrowType(a->type))",
    f"a->type == {HALF} || a->type == {BRAIN} || (flag && a->type == {BYTE})": (
        f"IsNarrowType(a->type) || (flag && a->type == {BYTE})"
    ),
    f"a->type == {HALF} || b->type == {BYTE} || a->type == {BRAIN} || b->type == {HALF}": (
        "IsNarrowType(a->type) || IsNarrowType2(b->type)"
    ),
    f"Noisy() || a->type == {HALF} || a->type == {BRAIN} || Noisy()": "Noisy() || IsNarrowType(a->type) || Noisy()",
    f"!(a->type == {HALF} || a->type == {BRAIN})": "!(IsNarrowType(a->type))",
    f"!(a->type != {HALF} && a->type != {BRAIN}) && flag": "!(!IsNarrowType(a->type)) && flag",
    f"not ((a->type == {HALF}) || (a->type == {BRAIN}))": "not (IsNarrowType(a->type))",
    f"a->type == {HALF} ||  // slow\n         a->type == {BRAIN}": "IsNarrowType(a->type)",
}


def output(compiler, folder):
    run(compiler, "-std=c++17", *STRICT, f"-I{EXAMPLE}/onnxruntime", "main.cc", "-o", "main", cwd=folder)
    return run(folder / "main").stdout


def migrated(folder, chain):
    write(folder, TYPES_HEADER | {"main.cc": PROGRAM.replace("CONDITION", chain)})
    plan = kregmod.plan(folder)
    assert plan.findings == ()
    kregmod.apply(plan)
    return (folder / "main.cc").read_text()


@pytest.mark.parametrize("chain", CHAINS)
def test_chain(chain, tmp_path):
    text = migrated(tmp_path, chain)
    assert f"  return {CHAINS[chain]};\n" in text
    assert ("// slow" in text) == ("// slow" in chain)
    assert kregmod.plan(tmp_path).changes == ()


def test_each_chain_gives_the_same_answers(tmp_path, compiler):
    """One program has both forms of all, each in a namespace of its own."""
    texts = [PROGRAM.replace("CONDITION", chain) for chain in CHAINS]
    texts += [migrated(tmp_path / str(number), chain) for number, chain in enumerate(CHAINS)]
    includes = dict.fromkeys(line for text in texts for line in text.splitlines(True) if line.startswith("#include"))
    parts = [f"namespace n{number} {{\n{text.replace('int main', 'void Run')}}}\n" for number, text in enumerate(texts)]
    calls = "".join(f'n{number}::Run(); std::puts("");\n' for number in range(len(texts)))
    write(tmp_path, {"main.cc": "".join([*includes, *parts, f"int main() {{\n{calls}}}\n"])})
    lines = output(compiler, tmp_path).splitlines()
    assert lines[: len(CHAINS)] == lines[len(CHAINS) :]
    assert len(set(lines)) > len(CHAINS) // 2


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        (f"Next() == {HALF} || Next() == {BRAIN}", ["policy-side-effects"]),
        (f"(a++)->type == {HALF} || (a++)->type == {BRAIN}", ["policy-side-effects"]),
        (f"a->type == {HALF} || Noisy() || a->type == {BRAIN}", ["policy-side-effects"]),
        (f"a->type == {HALF} || a->type == {T('half')}", ["policy-unknown-type"]),
        (f"a->type == {HALF}\n#ifdef A\n || a->type == {BRAIN}\n#endif\n", ["policy-unclear"]),
        (f"FROM_OUTSIDE(a->type == {HALF} || a->type == {BRAIN})", ["policy-unclear"]),
        (f"a->type == {HALF} || b->type == {BRAIN}", []),
        (f"a->type == {HALF} && a->type == {BRAIN}", []),
        (f"a->type != {HALF} || a->type != {BRAIN}", []),
        (f"a->type == {HALF} || a->type == {BRAIN} /* kregmod: skip */", []),
    ],
)
def test_left_alone(chain, expected, tmp_path):
    write(tmp_path, TYPES_HEADER)
    plan = kregmod.plan(write(tmp_path, {"main.cc": PROGRAM.replace("CONDITION", chain)}))
    assert (plan.changes, codes(plan.findings)) == ((), expected)


@pytest.mark.parametrize(
    ("macro", "condition"),
    [
        ("when(x) (flag && x)", f"when(a->type == {HALF} || a->type == {BRAIN})"),
        ("next_type Next()", f"next_type == {HALF} || next_type == {BRAIN}"),
        ("either flag ? flag : !flag", f"a->type == {HALF} || either || a->type == {BRAIN}"),
    ],
)
def test_macro_of_a_header_around_or_in_a_chain(tmp_path, macro, condition):
    text = '#include "macros.h"\n' + PROGRAM.replace("CONDITION", condition)
    plan = kregmod.plan(write(tmp_path, {"main.cc": text, "macros.h": f"#define {macro}\n"}))
    assert (plan.changes, codes(plan.findings)) == ((), ["policy-unclear"])


def test_cxx14_tree(example):
    edit(example / "CMakeLists.txt", "STANDARD 17", "STANDARD 14")
    assert codes(kregmod.plan(example / FALLBACK).findings) == ["policy-needs-cxx17"]
    (example / "kregmod.toml").write_text("cxx-standard = 17")
    assert kregmod.plan(example / FALLBACK).findings == ()


@pytest.mark.parametrize("setting", ["set(CMAKE_CXX_STANDARD 14)", "add_compile_options(-std=c++1y)"])
def test_standard_in_a_cmake_module(example, setting):
    edit(write(example, {"cmake/flags.cmake": setting}) / "CMakeLists.txt", "set(CMAKE_CXX_STANDARD 17)", "")
    assert codes(kregmod.plan(example / FALLBACK).findings) == ["policy-needs-cxx17"]


@pytest.mark.parametrize(
    "header",
    [
        "bool Wide();\nnamespace a {\n}\n",
        "#pragma once\nint for_c(void);\n",
        "#ifndef N\n#define N 1\n#endif\nclass A;\n",
    ],
)
def test_header_that_cannot_hold_the_policy(tmp_path, header):
    text = '#include "main.h"\n' + PROGRAM.replace("CONDITION", next(iter(CHAINS)))
    plan = kregmod.plan(write(tmp_path, {"main.cc": text, "main.h": header}))
    assert [change.path for change in plan.changes] == ["main.cc"]


def test_policies_of_one_name_in_two_headers(tmp_path, compiler):
    for folder, tag, other in (("a", "int", BRAIN), ("b", "char", BYTE)):
        header = (
            '#ifndef F_H\n#define F_H\n#include "core/graph/data_type_utils.h"\nusing namespace onnxruntime;\n#endif\n'
        )
        test = f"bool Narrow(const std::string* t, {tag}) {{ return(t == {HALF}) || t == {other}; }}"
        write(tmp_path, {f"{folder}/f.h": header, f"{folder}/f.cc": f'#include "f.h"\n{test}\n'})
    main = '#include "a/f.cc"\nbool Narrow(const std::string*, char);\n'
    main += f"int main() {{ return Narrow({BYTE}, 1) + 2 * Narrow({BYTE}, 'b'); }}"
    assert len(kregmod.plan(tmp_path).changes) == 4
    kregmod.apply(kregmod.plan(tmp_path))
    flags = ("-std=c++17", *STRICT, f"-I{EXAMPLE}/onnxruntime")
    run(compiler, *flags, "main.cc", "b/f.cc", "-o", "main", cwd=write(tmp_path, {"main.cc": main}))
    assert run(tmp_path / "main", status=None).returncode == 2


@pytest.mark.parametrize("text", ["#define NARROW(t) (CHAIN)\n", "const bool narrow = CHAIN;\n"])
def test_chain_outside_a_function_is_reported(tmp_path, text):
    plan = kregmod.plan(write(tmp_path, {"a.cc": text.replace("CHAIN", f"t == {HALF} || t == {BRAIN}")}))
    assert (plan.changes, codes(plan.findings)) == ((), ["policy-unclear"])


def test_flag_that_only_probes_the_compiler(example):
    edit(example / "CMakeLists.txt", "option(", "set(CMAKE_REQUIRED_FLAGS -std=c++11)\noption(")
    assert kregmod.plan(example / FALLBACK).findings == ()


def test_literal_names_warn(example):
    (example / "kregmod.toml").write_text('type-names = "literal"')
    plan = kregmod.plan(example / FALLBACK)
    assert [(item.code, item.severity) for item in plan.findings] == [("policy-literal-names", "warning")]
    assert b'    "bfloat16",\n    "float16",\n    "float8e5m2",\n' in plan.changes[0].after


@pytest.mark.parametrize(
    ("old", "new"), [("(bfloat16)", "(zzz)"), ("(bfloat16)", "(float16)"), ("tensor(bfloat16)", "")]
)
def test_spoiled_policy_fails_the_build(example, compiler, old, new):
    kregmod.apply(kregmod.plan(example / FALLBACK))
    edit(example / FALLBACK_HEADER, old, new)
    errors = run(compiler, "-std=c++17", "-Ionnxruntime", "-fsyntax-only", FALLBACK, cwd=example, status=1).stderr
    assert "must be sorted, with no empty or repeated name" in errors


@pytest.mark.parametrize("added", ["bool", "float4e2m1", "uint8"])
def test_later_comparison_is_folded_in(example, added):
    old = snapshot(example)
    comparison = f"input.Type() == {T(added)} || "
    edit(example / FALLBACK, "if (input", f"if ({comparison}input")
    kregmod.apply(kregmod.plan(example))
    fresh = snapshot(example)
    kregmod.apply(kregmod.plan(write(example, old)))
    edit(example / FALLBACK, "if (fallback_", f"if ({comparison}fallback_")
    kregmod.apply(kregmod.plan(example))
    assert snapshot(example) == fresh


def test_no_folding_into_a_table_that_others_use(example):
    kregmod.apply(kregmod.plan(example))
    write(example, {"onnxruntime/other.cc": "bool Other(Type t) { return IsUnsupportedCpuFallbackType(t); }\n"})
    edit(example / FALLBACK, "if (fallback_", f"if (input.Type() == {BYTE} || fallback_")
    plan = kregmod.plan(example / FALLBACK)
    assert (plan.changes, codes(plan.findings)) == ((), ["policy-unclear"])


REAL = """#include <iostream>
#include "onnx/defs/data_type_utils.h"
using onnx::Utils::DataTypeUtils;

bool IsListed(onnx::DataType type) { return CONDITION; }

int main(int count, char** names) {
  for (int i = 1; i < count; ++i) std::cout << *DataTypeUtils::ToType(names[i]) << "\\n";
  if (count > 1) return 0;
  std::cout << "null " << IsListed(nullptr) << "\\n";
  for (int element = 1; element <= onnx::TensorProto::DataType_MAX; ++element) {
    onnx::TypeProto tensor, sequence, optional, sparse;
    tensor.mutable_tensor_type()->set_elem_type(element);
    sparse.mutable_sparse_tensor_type()->set_elem_type(element);
    *sequence.mutable_sequence_type()->mutable_elem_type() = tensor;
    *optional.mutable_optional_type()->mutable_elem_type() = sequence;
    for (const auto& proto : {tensor, sequence, optional, sparse}) {
      std::cout << *DataTypeUtils::ToType(proto) << " " << IsListed(DataTypeUtils::ToType(proto)) << "\\n";
    }
  }
}
"""


def test_against_the_onnx_library(tmp_path):
    need(Path("/usr/include/onnx/defs/data_type_utils.h").exists(), "libonnx-dev")
    listed = ["float16", "tensor(bfloat16)", "seq(int8)", "optional(seq(tensor(bool)))", "sparse_tensor(float)"]
    write(tmp_path, {"main.cc": REAL.replace("CONDITION", " || ".join(f"type == {T(name)}" for name in listed))})

    def answers():
        libraries = ("-lonnx", "-lonnx_proto", "-lprotobuf")
        run(
            "g++", "-std=c++17", "-DONNX_ML", "-DONNX_NAMESPACE=onnx", "main.cc", *libraries, "-o", "main", cwd=tmp_path
        )
        return run(tmp_path / "main").stdout

    before = answers()
    assert before.count(" 1\n") == len(listed)
    assert before.count("\n") > 60
    kregmod.apply(kregmod.plan(tmp_path))
    assert "return IsListedType(type);" in (tmp_path / "main.cc").read_text()
    assert answers() == before
    spellings = [*listed, " seq( float ) ", "tensor (int64)", "map(int64, float)", "seq(map(string,tensor(double)))"]
    assert run(tmp_path / "main", *spellings).stdout.splitlines() == [canonical_type(name) for name in spellings]


@pytest.mark.parametrize("own_header", [False, True])
def test_includes_come_before_a_policy_on_the_next_line(tmp_path, compiler, own_header):
    stand_in = """#pragma once
#include <string>
struct DataTypeUtils { static const std::string* ToType(const char*); };
"""
    test = f"bool Narrow(const std::string* t) {{ return t == {HALF} || t == {BRAIN}; }}\n"
    files = {"types.h": stand_in, "main.cc": f'#include "{"main" if own_header else "types"}.h"\n{test}'}
    if own_header:  # it might be C, so the policy stays out of it
        files["main.h"] = '#pragma once\n#include "types.h"\n'
    kregmod.apply(kregmod.plan(write(tmp_path, files)))
    assert "IsNarrowType(t)" in (tmp_path / "main.cc").read_text()
    run(compiler, "-std=c++17", *STRICT, "-c", "main.cc", cwd=tmp_path)
