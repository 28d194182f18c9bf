"""The example runtime, built with CMake before and after."""

import sys
from pathlib import Path

import pytest

from support import CPU, FALLBACK, HEADER, READER, WEBGPU, codes, edit, kregmod, need, report, run, snapshot


def build(tree, folder, compiler, *options, target="print_registry"):
    run("cmake", "-S", tree, "-B", folder, f"-DCMAKE_CXX_COMPILER={compiler}", *options)
    run("cmake", "--build", folder, "--target", target, "-j", "2")
    return run(folder / target).stdout


def reduce(tree, folder):
    return run(sys.executable, "-B", tree / "tools/ci_build/reduce_op_kernels.py", folder, "Abs").stdout


def test_same_registry_and_fallback(example, tmp_path, compiler):
    before = build(example, tmp_path / "build", compiler, "-DWITH_HALF=ON")
    assert "kCpuExecutionProvider_Add_kOnnxDomain_ver14_half" in before
    assert "falls back: tensor(float)\n" in before
    assert "falls back: tensor(float16)\n" not in before
    totals = report(example, "apply")["totals"]
    assert totals == {
        "tables_moved": 6,
        "entries_inlined": 14,
        "declarations_removed": 13,
        "tables_made_constexpr": 7,
        "checks_added": 7,
        "chains_replaced": 1,
        "matchers_patched": 1,
    }
    assert build(example, tmp_path / "build", compiler) == before


def test_reduced_build_disables_the_same(example, tmp_path):
    disabled = reduce(example, tmp_path / "reduced")
    assert len(disabled.splitlines()) == 5
    kregmod(example, "apply")
    assert reduce(example, tmp_path / "reduced") == disabled
    printed = build(example, tmp_path / "build", "c++", f"-DREDUCED_DIR={tmp_path / 'reduced'}", "-DWITH_HALF=ON")
    assert "_Abs_" in printed
    assert "_Floor_" not in printed


def test_generated_tests_pass(example, tmp_path, compiler):
    need(Path("/usr/include/gtest/gtest.h").exists(), "GoogleTest")
    kregmod(example, "apply", "--with-tests")
    printed = build(example, tmp_path / "build", compiler, target="runtime_test")
    assert "KernelRegistrationTableTest.CpuRegistryIsNotEmpty" in printed
    assert "UnsupportedCpuFallbackTypeTest.ComparesWholeNames" in printed
    assert "[  PASSED  ] 7 tests" in printed


def test_tests_can_be_added_later(example, tmp_path):
    kregmod(example, "apply")
    added = [change["path"] for change in report(example, "apply", "--with-tests")["changes"]]
    folder = "onnxruntime/test/framework"
    assert added == [
        f"{folder}/kernel_registration_validation_test.cc",
        f"{folder}/unsupported_cpu_fallback_type_test.cc",
    ]
    kregmod(example, "check", "--with-tests")


def test_clang_format_has_nothing_to_say(example):
    for change in report(example, "apply", "--with-tests")["changes"]:
        if not change["path"].endswith(".py"):
            run("clang-format", "--dry-run", "--Werror", change["path"], cwd=example)


def test_scraped_file_keeps_declarations_behind_wrappers(example):
    findings = report(example, "apply")["findings"]
    assert [(item["code"], Path(item["path"]).name) for item in findings] == [
        ("declaration-unregistered", "cpu_execution_provider.cc"),
        ("declaration-scraped", "js_execution_provider.cc"),
    ]
    text = (example / "onnxruntime/core/providers/js/js_execution_provider.cc").read_text()
    for operator in ("Neg", "Sqrt"):
        assert (
            text.count(f"class ONNX_OPERATOR_KERNEL_CLASS_NAME(kJsExecutionProvider, kOnnxDomain, 13, {operator})") == 1
        )


def changed(tree, *arguments, status=0):
    return {change["path"] for change in report(tree, "apply", *arguments, status=status)["changes"]}


def test_one_folder_brings_its_script(example):
    assert changed(example / Path(CPU).parent) == {CPU, READER, HEADER}


def test_folder_that_no_script_reads(example):
    assert changed(example, Path(WEBGPU).parent) == {WEBGPU, HEADER}


def test_provider_that_a_fork_added_to_the_script(example):
    edit(example / READER, "FILES = (", f'FILES = (\n    "{WEBGPU}",')
    assert changed(example, WEBGPU) == {WEBGPU, READER, HEADER}


@pytest.mark.parametrize("arguments", [("--skip", "build-scripts"), ("--exclude", "tools"), ()])
def test_files_of_an_unpatched_script_are_not_inlined(example, tmp_path, arguments):
    if not arguments:
        edit(example / READER, "    return True\n", '    return True\n\n\nSTART = len("BuildKernelCreateInfo<")\n')
    disabled = reduce(example, tmp_path / "reduced")
    result = report(example, "apply", *arguments, status=1)
    assert "script-not-patched" in codes(result["findings"])
    assert b"<class ONNX" not in (example / CPU).read_bytes()
    assert b"<class ONNX" in (example / WEBGPU).read_bytes()
    assert reduce(example, tmp_path / "reduced") == disabled


def test_inlining_needs_hoisting(example):
    before = snapshot(example)
    result = report(example, "apply", "--only", "inline-class", status=1)
    assert codes(result["findings"]) == ["needs-codemod"]
    assert snapshot(example) == before


def test_skip_in_the_settings_and_only_on_the_command_line(example):
    (example / "kregmod.toml").write_text('skip = ["type-policy"]\n')
    assert FALLBACK not in changed(example)
    assert FALLBACK in changed(example, "--only", "type-policy")


def test_generated_test_notices_a_slip_in_the_policy(example, tmp_path):
    need(Path("/usr/include/gtest/gtest.h").exists(), "GoogleTest")
    kregmod(example, "apply", "--with-tests")
    edit(example / FALLBACK.replace(".cc", ".h"), "tensor(bfloat16)", "tensor(bfloat61)")
    test = "onnxruntime/test/framework/unsupported_cpu_fallback_type_test.cc"
    run("c++", "-std=c++17", "-Ionnxruntime", test, "-lgtest_main", "-lgtest", "-o", tmp_path / "test", cwd=example)
    printed = run(tmp_path / "test", status=1).stdout
    assert "[  FAILED  ] UnsupportedCpuFallbackTypeTest.AgreesWithTheTypeRegistry" in printed
