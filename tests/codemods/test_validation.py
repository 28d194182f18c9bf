"""validate-tables: the header under many compilers' flags, and where it goes."""

import pytest

import kregmod
from kregmod_codemods.validate_tables.header import header_text
from support import CPU, HEADER, SENTINEL, STRICT, codes, edit, entry, provider, run, small_tree, write

NAME = "kernel_registration_validation.h"
VERDICTS = """
#include "validation.h"
template <typename T> int Build();
using Fn = int (*)();
constexpr Fn valid[] = {Build<void>, Build<class A>, Build<void>}, alone[] = {Build<void>};
constexpr Fn missing[] = {Build<A>}, late[] = {Build<A>, Build<void>};
constexpr Fn hole[] = {Build<void>, nullptr}, null_first[] = {nullptr, Build<A>};
using a::b::IsKernelRegistrationTableValid;
static_assert(IsKernelRegistrationTableValid(valid, Build<void>), "");
static_assert(IsKernelRegistrationTableValid(alone, Build<void>), "");
static_assert(IsKernelRegistrationTableValid(missing), "");
static_assert(!IsKernelRegistrationTableValid(missing, Build<void>), "");
static_assert(!IsKernelRegistrationTableValid(late, Build<void>), "");
static_assert(!IsKernelRegistrationTableValid(hole, Build<void>), "");
static_assert(!IsKernelRegistrationTableValid(hole), "");
static_assert(!IsKernelRegistrationTableValid(null_first, Build<void>), "");
static_assert(!IsKernelRegistrationTableValid(null_first, nullptr), "");
"""


@pytest.mark.parametrize("standard", ["11", "14", "17", "20"])
def test_verdicts(tmp_path, compiler, standard):
    write(tmp_path, {"validation.h": header_text(int(standard), "a::b", with_sentinel=True), "verdicts.cc": VERDICTS})
    for optimisation in ("-O0", "-O2"):
        for flags in ((), ("-fsanitize=undefined",), ("-fno-delete-null-pointer-checks",)):
            command = (compiler, f"-std=c++{standard}", optimisation, *STRICT, "-pedantic", *flags, "-c", "verdicts.cc")
            assert run(*command, cwd=tmp_path).stderr == ""


@pytest.mark.parametrize(("standard", "keyword"), [("11", "constexpr"), ("17", "constexpr"), ("20", "consteval")])
def test_header_is_written_for_the_tree_s_standard(example, standard, keyword):
    edit(example / "CMakeLists.txt", "STANDARD 17", f"STANDARD {standard}")
    kregmod.apply(kregmod.plan(example / CPU))
    header = (example / HEADER).read_text()
    assert f"{keyword} bool IsKernelRegistrationTableValid" in header
    assert ("for (" in header) == (standard != "11")
    run("g++", f"-std=c++{standard}", "-fsyntax-only", "-xc++", HEADER, cwd=example)


@pytest.mark.parametrize("flags", [(), ("-std=c++20", "-fsanitize=undefined")])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    BuildKernelCreateInfo<void>,\n", ""),
        ("    BuildKernelCreateInfo<void>,\n", "    nullptr,\n"),
        ("Abs)>,\n", "Abs)>,\n    nullptr,\n"),
    ],
)
def test_spoiled_table_fails_the_build(tmp_path, compiler, old, new, flags):
    kregmod.apply(kregmod.plan(small_tree(tmp_path, provider("Abs"))))
    edit(tmp_path / "provider.cc", old, new)
    errors = run(compiler, "-std=c++17", *flags, "-c", "provider.cc", cwd=tmp_path, status=1).stderr
    first = next(line for line in errors.splitlines() if "error" in line)
    assert "The disabled entry must come first, and no entry may be null." in first


def test_shared_place_in_an_ort_tree(example):
    kregmod.apply(kregmod.plan(example))
    assert list(example.rglob(NAME)) == [example / HEADER]
    assert f'#include "core/framework/{NAME}"' in (example / CPU).read_text()


def test_configured_place(example):
    (example / "kregmod.toml").write_text(
        'validation-header = "onnxruntime/checks/tables.h"\nvalidation-namespace = ""'
    )
    kregmod.apply(kregmod.plan(example))
    assert '#include "checks/tables.h"' in (example / CPU).read_text()
    run("c++", "-std=c++17", "-Iinclude/onnxruntime", "-Ionnxruntime", "-fsyntax-only", CPU, cwd=example)


def test_edited_header_is_kept(tmp_path):
    kregmod.apply(kregmod.plan(small_tree(tmp_path, provider("Abs"))))
    edit(tmp_path / NAME, "// Compile-time", "// Ours now. Compile-time")
    plan = kregmod.plan(write(tmp_path, {"second.cc": provider("Neg")}))
    assert [change.path for change in plan.changes] == ["second.cc"]
    assert plan.changes[0].counts["checks_added"] == 1


def test_foreign_header_is_neither_overwritten_nor_used(tmp_path):
    plan = kregmod.plan(write(small_tree(tmp_path, provider("Abs")), {NAME: "// something else\n"}))
    assert codes(plan.findings) == ["foreign-header"]
    (change,) = plan.changes
    assert b"static_assert" not in change.after


def test_lost_header_comes_back(tmp_path):
    kregmod.apply(kregmod.plan(small_tree(tmp_path, provider("Abs"))))
    (tmp_path / NAME).unlink()
    assert [change.path for change in kregmod.plan(tmp_path).changes] == [NAME]


def test_own_check_is_kept(tmp_path):
    check = "  };\n  static_assert(mine::IsKernelRegistrationTableValid(function_table));\n"
    (change,) = kregmod.plan(small_tree(tmp_path, provider("Abs").replace("  };\n", check))).changes
    assert change.after.count(b"static_assert") == 1
    assert b"mine::IsKernelRegistrationTableValid(run_table)" in change.after


TABLE = "constexpr BuildKernelCreateInfoFn table[] = {BuildKernelCreateInfo<void>};\n"
OWN_CHECK = "static_assert(mine::IsKernelRegistrationTableValid(table));\n"


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize(
    ("lines", "added"),
    [
        (f"#if A\n{TABLE}{OWN_CHECK}#else\n{TABLE}#endif\n", 1),
        (f"#if A\n{TABLE}#else\n{TABLE}{OWN_CHECK}#endif\n", 1),
        (f"#if A\n{TABLE}#endif\n#if !A\n{TABLE}{OWN_CHECK}#endif\n", 1),
        (f"#if A\n{TABLE}#else\n{TABLE}#endif\n{OWN_CHECK}", 0),
        (f"#if A\n{TABLE}#else\n{TABLE}#endif\n#if B\n{OWN_CHECK}#endif\n", 0),
    ],
)
def test_check_in_one_branch_does_not_count_for_the_other(tmp_path, lines, added, local):
    use = "for (auto& entry : table) Add(entry());\n"
    text = f"void Run() {{\n{lines}{use}}}\n" if local else f"{lines}void Run() {{\n{use}}}\n"
    small_tree(tmp_path, f'#include "kernel.h"\nnamespace onnxruntime {{\n{text}}}\n')
    kregmod.apply(kregmod.plan(tmp_path, only=["validate-tables"]))
    assert (tmp_path / "provider.cc").read_text().count("static_assert") == 1 + added
    assert kregmod.plan(tmp_path, only=["validate-tables"]).changes == ()


@pytest.mark.parametrize(
    "text",
    [
        provider("Abs").replace("function_table[]", "function_table[4]"),
        provider("Abs", entries=f"#ifdef A\n{SENTINEL}{entry('Abs')}#endif\n"),
    ],
)
def test_check_that_could_fail_a_working_build_is_refused(tmp_path, text):
    assert codes(kregmod.plan(small_tree(tmp_path, text)).findings) == ["not-checkable"]


def test_table_of_exactly_its_size_is_checked(tmp_path, compiler, execute):
    small_tree(tmp_path, provider("Abs").replace("function_table[]", "function_table[2]"))
    before = execute(compiler, tmp_path / "provider.cc")
    plan = kregmod.plan(tmp_path)
    assert plan.findings == ()
    kregmod.apply(plan)
    assert "static_assert" in (tmp_path / "provider.cc").read_text()
    assert execute(compiler, tmp_path / "provider.cc") == before


LOOP = "  for (auto& entry : function_table) Add(entry());\n"
UNTIL_NULL = "  for (auto* entry = function_table; *entry; ++entry) Add((*entry)());\n"
PLAIN = provider("Abs", entries=entry("Abs"))
TABLE_AND_LOOP = PLAIN[PLAIN.index("  static const") : PLAIN.index(LOOP) + len(LOOP)]
REMEDIES = {
    "only then drop the null entry": (
        provider("Abs", entries=entry("Abs") + "nullptr,\n").replace(LOOP, UNTIL_NULL),
        PLAIN,
    ),
    "only then drop the size": (
        PLAIN.replace("function_table[]", "function_table[4]").replace(LOOP, UNTIL_NULL),
        PLAIN,
    ),
    "under the #if of its entries": (
        provider("Abs", entries=f"#ifndef OFF\n{entry('Abs')}#endif\n"),
        PLAIN.replace(TABLE_AND_LOOP, f"#ifndef OFF\n{TABLE_AND_LOOP}#endif\n"),
    ),
    "Move the sentinel to the top": (provider("Abs", entries=entry("Abs") + SENTINEL), provider("Abs")),
}


@pytest.mark.parametrize("remedy", REMEDIES)
def test_remedy_leads_to_a_program_that_links_and_runs(tmp_path, execute, remedy):
    refused, mended = REMEDIES[remedy]
    (finding,) = kregmod.plan(small_tree(tmp_path, refused)).findings
    assert (finding.code, remedy in finding.remedy) == ("not-checkable", True)
    before = execute("c++", tmp_path / "provider.cc")
    plan = kregmod.plan(small_tree(tmp_path, mended))
    assert plan.findings == ()
    kregmod.apply(plan)
    assert sorted(execute("c++", tmp_path / "provider.cc").splitlines()) == sorted(before.splitlines())


@pytest.mark.parametrize("instead", ["", f'#ifdef OFF\n#include "{NAME}"\n#endif\n'])
def test_lost_include_comes_back(tmp_path, execute, instead):
    kregmod.apply(kregmod.plan(small_tree(tmp_path, provider("Abs"))))
    edit(tmp_path / "provider.cc", f'#include "{NAME}"\n', instead)
    plan = kregmod.plan(tmp_path)
    assert [change.path for change in plan.changes] == ["provider.cc"]
    kregmod.apply(plan)
    assert "kEp_Abs" in execute("c++", tmp_path / "provider.cc")
    assert kregmod.plan(tmp_path).changes == ()


def test_include_through_another_header_is_enough(tmp_path):
    kregmod.apply(kregmod.plan(small_tree(tmp_path, provider("Abs"))))
    edit(write(tmp_path, {"all.h": f'#include "{NAME}"\n'}) / "provider.cc", NAME, "all.h")
    assert kregmod.plan(tmp_path).changes == ()
