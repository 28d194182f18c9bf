"""verify, with a real compiler."""

import json

import pytest

import kregmod as api
from support import (
    CPU,
    EP,
    READER,
    SENTINEL,
    WEBGPU,
    commit,
    declaration,
    edit,
    entry,
    git,
    inlined,
    kregmod,
    migrate,
    posix_only,
    provider,
    report,
    run,
    small_tree,
    snapshot,
    write,
)

ABS, FLOOR = inlined("Abs", "13", EP), inlined("Floor", "13", EP)


@pytest.fixture
def migrated(repository):
    return migrate(repository)


def reasons(result):
    return "\n".join(
        reason for item in (*result["files"], result["reader"] or {"reasons": []}) for reason in item["reasons"]
    )


def test_proves_the_example(migrated, compiler):
    before = snapshot(migrated)
    result = report(migrated, "verify", "--run-scripts", "--compiler", compiler)
    assert [item["status"] for item in result["files"]] == ["proved"] * 7
    assert sum(item["tables"] for item in result["files"]) == 7
    assert next(item["configurations"] for item in result["files"] if item["path"] == CPU) == 2
    assert result["reader"] == {"script": READER, "status": "proved", "registrations": [7, 7], "reasons": []}
    assert sum(item["policies"] for item in result["files"]) == 1
    assert [path for path in result["not_checked"] if "/test/" not in path] == []
    assert snapshot(migrated) == before
    assert not list(migrated.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (ABS, "", "no longer registers Abs 13+"),
        (ABS, ABS + ABS, "now registers"),
        (ABS, f"#ifndef SMALL\n{ABS}#endif\n", "with -DSMALL"),
        (ABS, f"#if VERSION < 12000\n{ABS}#endif\n", "-DVERSION=1200"),
        (ABS, f"#if __has_include(<vector>)\n{ABS}#endif\n", "no longer registers"),
        ("entry : half_kernels_table", "entry : onnx_operator_kernels_table", "with -DWITH_HALF"),
        ("#ifdef WITH_HALF", "#ifdef WITH_HALF\n#undef WITH_HALF\n#endif\n#ifdef WITH_HALF", "RegisterHalfKernels"),
    ],
)
def test_names_what_differs(migrated, old, new, expected):
    edit(migrated / CPU, old, new)
    result = report(migrated, "verify", CPU, status=1)
    assert result["files"][0]["status"] == "differs"
    assert expected in reasons(result)


def test_reordered(migrated):
    edit(migrated / CPU, ABS, "")
    edit(migrated / CPU, FLOOR, FLOOR + ABS)
    assert "has another order: entry 3 was" in kregmod(migrated, "verify", CPU, status=1).stdout


def compared(folder, before, after, compiler="c++", status=1):
    small_tree(commit(small_tree(folder, before)), after)
    return reasons(report(folder, "verify", "--compiler", compiler, status=status))


def guarded(condition, *operators):
    return f"#if {condition}\n{''.join(map(entry, operators))}#endif\n"


@pytest.mark.parametrize("changed", ["B", "A && B", "A || B", "defined(A)", "A > 1"])
def test_changed_guard(tmp_path, changed):
    versions = (provider("Abs", entries=SENTINEL + guarded(condition, "Abs")) for condition in ("A", changed))
    assert "registers Abs 1+" in compared(tmp_path, *versions)


def test_entry_and_loop_under_different_guards(tmp_path):
    def version(entries):
        table = f"static const BuildKernelCreateInfoFn table[] = {{\n{SENTINEL}#if B\n{entries}#endif\n}};\n"
        loop = "void Run() {\n#if A\n  for (auto& entry : table) Add(entry());\n#endif\n}\n"
        return f'#include "kernel.h"\nnamespace onnxruntime {{\n{table}{loop}}}\n'

    assert "with -DA -DB" in compared(
        tmp_path, version(inlined("Abs") + "#else\n" + inlined("Neg")), version("#else\n" + inlined("Neg"))
    )


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (
            CPU,
            "  return Status::OK();",
            "  for (auto& e : onnx_operator_kernels_table) e();\n  return {};",
            "`for (auto& e : onnx_operator_kernels_table) e();`",
        ),
        (CPU, "  for (auto& entry", "  if (false) for (auto& entry", "`if (false) for"),
        (
            CPU,
            "  ORT_RETURN_IF_ERROR(RegisterHalfKernels(registry));\n",
            "",
            "where the base has `#ifdef WITH_HALF`",
        ),
        (CPU, "  ORT_RETURN_IF_ERROR(RegisterHalf", "  if (0) ORT_RETURN_IF_ERROR(RegisterHalf", "`if (0) ORT"),
        (CPU.replace(".cc", ".h"), "#pragma once", "#pragma once\n#undef WITH_HALF", "`#undef WITH_HALF` (line 2)"),
    ],
)
def test_change_around_a_table_is_not_proved(migrated, path, old, new, expected):
    edit(commit(migrated) / path, old, new)
    assert expected in reasons(report(migrated, "verify", CPU, status=2))


def test_include_that_leads_nowhere(migrated):
    edit(commit(migrated) / CPU, "kernel_registration_validation.h", "gone.h")
    assert "no longer compiles" in reasons(report(migrated, "verify", CPU, status=1))


def test_changed_string_in_the_function_that_walks_a_table(tmp_path):
    versions = (provider("Abs").replace("  for (", f'  if (getenv("{name}")) return;\n  for (') for name in "AB")
    assert "return;` (line 13), where the base has" in compared(tmp_path, *versions, status=2)


def test_rename_that_git_does_not_see(migrated):
    (migrated / WEBGPU).rename(migrated / WEBGPU.replace("_execution", ""))
    assert "commit a rename by itself" in kregmod(migrated, "verify", status=2).stdout


def test_deleted_loop(tmp_path):
    after = provider("Abs").replace("  for (", "  // for (")
    assert "where the base has `for (" in compared(tmp_path, provider("Abs"), after, status=2)


def test_equivalent_guard(tmp_path):
    versions = (
        provider("Abs", entries=SENTINEL + guarded(condition, "Abs")) for condition in ("!(A && B)", "!A || !B")
    )
    assert compared(tmp_path, *versions, status=0) == ""


def test_order_of_entries_under_different_guards(tmp_path):
    first, second = guarded("A", "Abs"), guarded("!B", "Neg")
    versions = (provider("Abs", "Neg", entries=SENTINEL + rows) for rows in (first + second, second + first))
    assert "another order" in compared(tmp_path, *versions)


def test_class_in_a_function(tmp_path, compiler):
    after = provider(entries=SENTINEL + inlined("Abs"))
    assert "no longer registers" in compared(tmp_path, provider("Abs"), after, compiler)


def test_class_in_another_namespace(tmp_path, compiler):
    def nested(inner):
        table = f"static const BuildKernelCreateInfoFn table[] = {{\n{inlined('Abs')}}};\n"
        body = f"{declaration('Abs')}namespace inner {{\n{inner}{table}void Run() {{ Add(table[0]()); }}\n}}\n"
        return f'#include "kernel.h"\nnamespace onnxruntime {{\n{body}}}\n'

    found = compared(tmp_path, nested(declaration("Abs")), nested(""), compiler)
    assert "no longer registers Abs 1+, but a class of that name in another scope" in found


def test_table_above_a_specialization(tmp_path, compiler):
    table = "static const BuildKernelCreateInfoFn table[] = {BuildKernelCreateInfo<void>};\n"
    special = "template <> KernelCreateInfo BuildKernelCreateInfo<void>() { return {}; }\n"
    versions = (
        f'#include "kernel.h"\nnamespace onnxruntime {{\n{text}}}\n' for text in (special + table, table + special)
    )
    assert "no longer compiles: provider.cc:4" in compared(tmp_path, *versions, compiler)


def test_unpatched_script(migrated):
    git(migrated, "checkout", READER)
    assert f"{CPU}: it saw 6 registrations and sees 0" in kregmod(migrated, "verify", "--run-scripts", status=1).stdout


def test_deleted_new_and_renamed_files(migrated):
    git(commit(migrated), "mv", WEBGPU, WEBGPU.replace("_execution", ""))
    assert report(migrated, "verify")["status"] == "proved"
    (migrated / WEBGPU.replace("_execution", "")).unlink()
    assert "only one version has this file" in reasons(report(migrated, "verify", status=2))
    git(migrated, "reset", "-q", "--hard")
    write(migrated, {"onnxruntime/new.cc": provider("Abs")})
    assert "only one version has this file" in reasons(report(migrated, "verify", status=2))


def test_base(migrated):
    commit(migrated)
    assert "Nothing to prove" in kregmod(migrated, "verify").stdout
    assert "Proved: 7 tables in 6 files" in kregmod(migrated, "verify", "--base", "HEAD~").stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("--base", "nope"), "no commit 'nope'"),
        (("--compiler", "nope++"), "cannot find"),
        (("--compiler", "true"), "wrong on purpose"),
    ],
)
def test_cannot_tell(migrated, arguments, expected):
    result = kregmod(migrated, "verify", *arguments, status=2)
    assert expected in result.stdout + result.stderr
    assert "Proved" not in result.stdout


def test_file_that_cannot_be_read_is_not_proved(migrated):
    edit(migrated / WEBGPU, "Status Register", "<<<<<<< HEAD\n=======\n>>>>>>> topic\nStatus Register")
    statuses = {item["path"]: item["status"] for item in report(migrated, "verify", status=2)["files"]}
    assert (statuses[WEBGPU], statuses[CPU]) == ("unknown", "proved")


def test_help_says_that_it_runs_no_script(tmp_path):
    assert "runs none of the tree's code" in " ".join(kregmod(tmp_path, "verify", "--help").stdout.split())


def test_compile_commands(migrated, tmp_path, compiler):
    build = tmp_path / "build"
    settings = f"-DCMAKE_CXX_COMPILER={compiler}", "-DCMAKE_CXX_COMPILER_FORCED=ON", "-DCMAKE_BUILD_TYPE=Release"
    run("cmake", "-S", migrated, "-B", build, *settings)
    before = snapshot(tmp_path)
    option = ("--compile-commands", build / "compile_commands.json")
    result = report(migrated, "verify", *option, CPU, WEBGPU)
    assert [item["methods"] for item in result["files"]] == [["skeleton", "build"]] * 2
    assert all(min(item["object_bytes"]) > 1000 for item in result["files"])
    assert snapshot(tmp_path) == before


def test_build_sees_the_headers_of_each_side(tmp_path):
    text = provider("Abs", entries=SENTINEL + guarded("ON", "Abs")).replace('.h"\n', '.h"\n#include "on.h"\n')
    row = {"directory": str(tmp_path), "file": "provider.cc", "arguments": ["c++", "-c", "provider.cc", "-o", "p.o"]}
    commit(write(small_tree(tmp_path, text), {"on.h": "#define ON 1\n", "commands.json": json.dumps([row])}))
    api.apply(api.plan(write(tmp_path, {"on.h": "#define ON 0\n"})))
    assert (
        "only one of the object files"
        in kregmod(tmp_path, "verify", "--compile-commands", "commands.json", status=2).stdout
    )


@posix_only
def test_markdown(tmp_path):
    commit(write(tmp_path, {"a|b <i>@x.cc": provider("Abs", "Neg")}))
    api.apply(api.plan(tmp_path))
    lines = kregmod(tmp_path, "verify", "--format", "markdown").stdout.splitlines()
    assert "| File | Tables | Entries | Lines removed | Configurations | Result |" in lines
    assert "| a&#124;b &#60;i&#62;&#64;x.cc | 1 | 2 | 0 | 1 | proved (skeleton) |" in lines
