"""A tree with a validator of its own."""

import pytest

import kregmod
from support import CPU, HEADER, READER, STRICT, codes, commit, edit, provider, run, small_tree, write
from support import kregmod as command

OWN = "onnxruntime/core/providers/cpu/table_rules.h"
CONTRIB = "onnxruntime/contrib_ops/cuda/cuda_contrib_kernels.cc"
PLUGIN = "onnxruntime/core/providers/plugin/plugin_kernels.cc"
INCLUDE = '#include "core/providers/cpu/table_rules.h"\n'
CALL = "static_assert(::onnxruntime::cpu::registration_internal::IsKernelRegistrationTableValid("
DEFINITION = """template <unsigned N>
consteval bool IsKernelRegistrationTableValid(const BuildKernelCreateInfoFn (&table)[N],
                                              BuildKernelCreateInfoFn disabled_entry) {
  unsigned filled = 0;
  while (filled < N && table[filled]) ++filled;
  return filled == N && table[0] == disabled_entry;
}
"""
VALIDATOR = f"""#pragma once

#include "core/framework/op_kernel.h"

namespace onnxruntime::cpu::registration_internal {{
{DEFINITION}}}
"""
OWN_TEST = f"{INCLUDE}TEST(A, B) {{ using onnxruntime::cpu::registration_internal::IsKernelRegistrationTableValid; }}\n"


def migrate(tree, *paths, **options):
    plan = kregmod.plan(*[tree / path for path in paths or [""]], **options)
    assert [finding for finding in plan.findings if finding.severity != "note"] == []
    kregmod.apply(plan)
    assert kregmod.plan(*[tree / path for path in paths or [""]], **options).changes == ()
    return {change.path: change.after.decode() for change in plan.changes}


def compile_in(tree, *paths, compiler="c++", status=0):
    roots = ("-Iinclude/onnxruntime", "-Ionnxruntime")
    return run(compiler, "-std=c++20", *STRICT, *roots, "-fsyntax-only", *paths, cwd=tree, status=status).stderr


@pytest.mark.parametrize("settings", ["", f'validation-header = "{OWN}"'])
def test_it_is_called_wherever_it_can_serve(example, settings):
    commit(write(example, {OWN: VALIDATOR, "onnxruntime/test/rules_test.cc": OWN_TEST, "kregmod.toml": settings}))
    changed = migrate(example, with_tests=True)
    for path in (CPU, CONTRIB):
        assert INCLUDE in changed[path]
        assert CALL in changed[path]
    assert "[0])," in changed[PLUGIN]  # it has no sentinel
    assert HEADER not in changed
    compile_in(example, *[path for path in changed if path.endswith((".cc", ".cpp"))])
    assert "Proved: 7 tables" in command(example, "verify").stdout


def test_nothing_is_generated_where_it_serves_all(example):
    assert set(migrate(write(example, {OWN: VALIDATOR}), CPU, with_tests=True)) == {CPU, READER}


def test_it_may_have_the_generated_header_s_name(example):
    changed = migrate(write(example, {HEADER: VALIDATOR}))
    assert HEADER not in changed
    assert CALL in changed[CPU]
    assert '#include "core/framework/kernel_registration_validation.h"' in changed[PLUGIN]
    compile_in(example, CPU, PLUGIN)


@pytest.mark.parametrize(
    "files",
    [
        {OWN: VALIDATOR.replace("\nnamespace", '#include "core/graph/data_type_utils.h"\nnamespace')},
        {OWN: VALIDATOR.replace("\nnamespace", "#include <sdk/driver.h>\nnamespace")},
        {OWN: VALIDATOR.replace("\nnamespace", "#ifdef CPU\nnamespace") + "#endif\n"},
        {OWN: VALIDATOR + "inline int registered = [] { return 1; }();\n"},
        {OWN: VALIDATOR, "kregmod.toml": "cxx-standard = 17"},
    ],
    ids=["other header", "library", "guard", "other code", "too new"],
)
def test_where_it_cannot_serve_the_sentinel_is_still_checked(example, files, compiler):
    changed = migrate(write(example, files), CPU)
    assert INCLUDE not in changed[CPU]
    compile_in(example, CPU, compiler=compiler)
    edit(example / CPU, "    BuildKernelCreateInfo<void>,", "")
    assert "The disabled entry must come first" in compile_in(example, CPU, compiler=compiler, status=1)


@pytest.mark.parametrize(
    "files",
    [
        {OWN: VALIDATOR.replace("BuildKernelCreateInfoFn disabled_entry", "unsigned disabled_entry")},
        {"onnxruntime/test/rules.h": VALIDATOR},
        {OWN.replace(".h", ".cc"): VALIDATOR},
    ],
    ids=["other parameters", "test helper", "source file"],
)
def test_look_alike_is_not_called(example, files):
    assert "static_assert(IsKernelRegistrationTableValid(" in migrate(write(example, files), CPU)[CPU]


def test_include_follows_what_the_validator_needs(tmp_path):
    rules = f"#pragma once\nnamespace onnxruntime {{\n{DEFINITION}}}\n"
    write(small_tree(tmp_path, '#include "a.h"\n' + provider("Abs")), {"a.h": "", "b_rules.h": rules})
    assert '#include "kernel.h"\n#include "b_rules.h"\n' in migrate(tmp_path)["provider.cc"]
    compile_in(tmp_path, "provider.cc")


def test_validator_in_the_file_itself(tmp_path):
    changed = migrate(small_tree(tmp_path, provider("Abs").replace("void Run", DEFINITION + "\nvoid Run")))
    assert list(changed) == ["provider.cc"]
    compile_in(tmp_path, "provider.cc")


@pytest.mark.parametrize(
    ("above", "call"),
    [
        ("", CALL),
        ("", CALL.replace("::onnxruntime::", "")),
        (
            "using cpu::registration_internal::IsKernelRegistrationTableValid;\n",
            "static_assert(IsKernelRegistrationTableValid(",
        ),
    ],
)
def test_lost_include_comes_back(example, above, call):
    migrate(write(example, {OWN: VALIDATOR}))
    edit(example / CPU, CALL, above + call)
    expected = (example / CPU).read_text()
    edit(example / CPU, INCLUDE, "")
    assert migrate(example) == {CPU: expected}
    compile_in(example, CPU)


def test_another_validator_s_include_does_not_count(example):
    migrate(write(example, {OWN: VALIDATOR}))
    edit(example / CPU, INCLUDE, '#include "core/framework/kernel_registration_validation.h"\n')
    assert INCLUDE in migrate(example)[CPU]


def test_a_note_says_why_it_cannot_serve(example):
    write(example, {OWN: VALIDATOR, "kregmod.toml": "cxx-standard = 17"})
    assert "second-validator" in codes(kregmod.plan(example / PLUGIN).findings)
    assert codes(kregmod.plan(example / PLUGIN, exclude=[HEADER]).findings) == ["foreign-header"]


def test_generated_checks_go_over_to_it(example):
    migrate(example)
    changed = migrate(write(example, {OWN: VALIDATOR}))
    assert CALL in changed[CPU]
    compile_in(example, *changed)
    plan = kregmod.plan(example)
    assert not plan.changes
    assert [item.path for item in plan.findings if item.code == "no-longer-needed"] == [HEADER]
