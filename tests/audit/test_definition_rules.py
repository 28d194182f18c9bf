"""Entries against definitions. The linker is the judge of what does not link."""

import os
import shutil

import pytest

import kregmod as api
from auditing import audited, labels
from kernel_trees import (
    FRAMEWORK,
    OP_KERNEL,
    class_name,
    defined,
    listed,
    ops_path,
    source,
    table,
    table_path,
    write_kernels,
    write_provider,
)
from support import edit, kregmod, kregmod_process, need, posix_only, report, run, write

ABS, NEG = defined("Abs 13"), defined("Neg 13")


def under(guard, text):
    return f"#if {guard}\n{text}#endif\n"


def in_contrib(text):
    return f"namespace contrib {{\ntemplate <typename T> const char* BuildKernelCreateInfo();\n{text}}}\n"


LINKS = {
    "fine": (ABS, listed("Abs 13"), None),
    "not defined": (ABS, listed("Abs 13") + listed("Neg 13"), "not-defined"),
    "under #if 0": (ABS + under("0", NEG), listed("Abs 13") + listed("Neg 13"), "not-defined"),
    "both off": (ABS, listed("Abs 13") + under("0", listed("Neg 13")), None),
    "other namespace": (in_contrib(ABS), listed("Abs 13"), "wrong-namespace"),
    "qualified": (
        f"class {class_name('Abs 13')};\ntemplate <> const char* BuildKernelCreateInfo<onnxruntime::"
        f"{class_name('Abs 13')}>() {{ return 0; }}\n",
        listed("Abs 13"),
        None,
    ),
    "off": (under("A", ABS), listed("Abs 13"), "definition-off"),
    "off by its macro": (f"#if A\n#define R {ABS}#else\n#define R\n#endif\nR\n", listed("Abs 13"), "definition-off"),
    "narrower entry": (under("A > 1", ABS), under("A > 2 && defined(B)", listed("Abs 13")), None),
    "wider entry": (under("A > 2", ABS), under("A > 1", listed("Abs 13")), "definition-off"),
    "either branch": (under("A", ABS + "#else\n" + ABS), listed("Abs 13"), None),
}


@pytest.mark.parametrize("name", LINKS)
def test_warns_exactly_where_the_link_fails(name, tmp_path):
    need(shutil.which("g++"), "g++")
    definitions, entries, code = LINKS[name]
    write_provider(tmp_path, definitions, entries)
    assert labels(tmp_path) == ([f"warning[{code}]"] if code else [])
    command = ("g++", "-shared", "-fPIC", "-Wl,--no-undefined", "-Iinclude/onnxruntime", ops_path(), table_path())
    errors = "".join(run(*command, flag, cwd=tmp_path, status=None).stderr for flag in ("-UA", "-DA=2"))
    assert ("undefined reference" in errors) == bool(code)
    assert code or not errors


@pytest.mark.parametrize(
    ("entry", "nearest"),
    [
        ("Abs 13 double", "Abs<float> 13+"),
        ("Asb 13 float", "Abs<float> 13+"),
        ("kMSDomain:Abs 13 float", "kOnnxDomain"),
    ],
)
def test_suggests_the_nearest_definition(entry, nearest, tmp_path):
    write_provider(
        tmp_path, defined("Abs 6-12 float") + defined("Abs 13 float"), listed("Abs 6-12 float") + listed(entry)
    )
    (finding,) = [line for line in audited(tmp_path) if "[not-defined]" in line]
    assert f"{nearest}, at {ops_path()}:4" in finding


@pytest.mark.parametrize(
    ("kernel", "entries", "expected"),
    [
        ("Neg 13", "", "warning[never-registered] Neg is defined, but in no table: Neg 13+"),
        ("Neg 13", "//" + listed("Neg 13"), "note[never-registered] defined but in no table; the entry is commented"),
        ("Neg 6-12 BFloat16", "", "note[never-registered] defined but in no table; ONNX does not allow the type"),
        ("Neg 13 BFloat16", "", "warning[never-registered]"),
        ("Neg 13", "Hidden,\n", "note[never-registered] defined but in no table; an entry that was not read"),
    ],
)
def test_defined_but_in_no_table(kernel, entries, expected, tmp_path):
    write_provider(tmp_path, ABS + defined(kernel), listed("Abs 13") + entries)
    (finding,) = [line for line in audited(tmp_path) if "never-registered" in line]
    assert finding.startswith(expected)


def test_registered_by_code(tmp_path):
    write_provider(tmp_path, ABS + NEG, listed("Abs 13"))
    call = f"void More() {{ Add(BuildKernelCreateInfo<{class_name('Neg 13')}>()); }}\n"
    write(tmp_path, {"more.cc": source(f"class {class_name('Neg 13')};\n{call}")})
    assert audited(tmp_path) == []
    edit(tmp_path / ops_path(), NEG, "")
    assert labels(tmp_path) == ["warning[not-defined]"]


def test_stale_declaration(tmp_path):
    write_provider(tmp_path, ABS, listed("Abs 13"), before=f"class {class_name('Neg 13')};\n")
    assert labels(tmp_path) == ["note[stale-declaration]"]
    assert labels(tmp_path, ignore=["stale-declaration:Neg"]) == []


def test_deleted_entry_is_found_after_the_migration(example):
    api.apply(api.plan(example))
    edit(example / table_path(), listed("Floor 13"), "")
    assert "warning[never-registered] Floor is defined, but in no table: Floor 13+" in audited(example)


def test_one_file_is_checked_against_the_whole_tree(tmp_path):
    write_provider(tmp_path, ABS + NEG, listed("Abs 13"))
    write_kernels(tmp_path, cuda=["Abs 13"])
    for path in (ops_path(), table_path()):
        assert labels(tmp_path / path) == ["warning[never-registered]"]
    assert labels(tmp_path / ops_path("cuda")) == []
    assert labels(tmp_path, ignore=["never-registered:cpu_execution_provider.cc"]) == []


def test_contrib_tables_are_built_with_contrib_kernels_only(tmp_path):
    write_provider(tmp_path, under("!defined(DISABLE_CONTRIB_OPS)", ABS), listed("Abs 13"))
    assert labels(tmp_path) == ["warning[definition-off]"]
    write(tmp_path, {"onnxruntime/contrib_ops/cpu/kernels.cc": (tmp_path / table_path()).read_bytes()})
    (tmp_path / table_path()).unlink()
    assert labels(tmp_path) == []


def test_rocm_follows_cuda(tmp_path):
    write_kernels(tmp_path, cuda=["Abs 13", "Neg 13"])
    write_provider(tmp_path, "", listed("Abs 13", "rocm") + listed("Erf 13", "rocm"), "rocm")
    assert labels(tmp_path) == ["note[definitions-unseen]", "note[never-registered]", "warning[not-defined]"]
    write(tmp_path, {"cmake/onnxruntime_rocm_hipify.cmake": 'set(provider_excluded_files\n  "ops.*"\n)\n'})
    write(tmp_path, {ops_path("rocm"): source(defined("Erf 13", "rocm"))})
    (finding,) = audited(tmp_path)
    assert finding.startswith("warning[not-defined] Abs")


def test_provider_without_a_table(tmp_path):
    write(tmp_path, {FRAMEWORK: OP_KERNEL, ops_path(): source(defined("Abs 6-11") + ABS + ABS)})
    assert labels(tmp_path) == ["note[no-table]", "note[opset-gap]", "warning[duplicate-entry]"]
    assert [(row["since"], row["table"]) for row in report(tmp_path, "list")["registrations"]][:2] == [
        (6, ""),
        (13, ""),
    ]


def test_plugin_whose_macros_take_no_provider(tmp_path):
    macros = """
#define ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(d, v, w, op) mine_##op##_##d##_ver##v##_##w
#define ONNX_OPERATOR_KERNEL_CLASS_NAME(d, v, op) ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(d, v, v, op)
#define KERNEL(op, v) template <> int BuildKernelCreateInfo<ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(kOnnxDomain, v, v, op)>() {}
"""  # noqa: E501
    entries = "".join(f"BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kOnnxDomain, {v}, Add)>,\n" for v in (13, 14))  # fmt: skip # noqa: E501
    array = f"const BuildKernelCreateInfoFn table[] = {{\nBuildKernelCreateInfo<void>,\n{entries}}};\n"
    write(tmp_path, {"a.cc": f"{macros}KERNEL(Add, 13)\nKERNEL(Add, 14)\n{array}"})
    assert audited(tmp_path) == []


BOMB = "".join(f"#define B{level + 1}(op) B{level}(op) B{level}(op)\n" for level in range(60))


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"neg.cc": source(f"#define B0(op) {defined('op 1')}{BOMB}B60(x)\n{NEG}")}, "limit-exceeded"),
        ({"neg.cc": source(f'#include "a.inc"\n{NEG}'), "a.inc": '#include "a.inc"\n'}, "include-cycle"),
        ({"neg.cc": source(NEG).encode("utf-16")}, "unsupported-encoding"),
    ],
)
def test_refusal_is_clear_and_blames_no_entry(files, code, tmp_path):
    write(write_provider(tmp_path, ABS, listed("Abs 13") + listed("Neg 13")), files)
    printed = kregmod(tmp_path, "audit", status=1).stdout
    assert printed.count(f"refusal[{code}]") == 1
    assert "warning[not-defined]" not in printed


def test_other_processes_find_the_same(tmp_path):
    kernels = [f"kMSDomain:Op{number} 1" for number in range(600)]
    write_provider(tmp_path, "", "".join(map(listed, [*kernels[1:], "Abs 13"])))
    write(tmp_path, {f"op{number}.cc": source(defined(kernel)) for number, kernel in enumerate(kernels)})
    printed = kregmod(tmp_path, "audit", "--jobs", "3", status=1).stdout
    assert "600 registrations and 600 definitions audited: 2 warnings" in printed
    assert printed == kregmod(tmp_path, "audit", "--jobs", "1", status=1).stdout


@posix_only
def test_links_pipes_and_excluded_tables(tmp_path):
    write_kernels(tmp_path, cpu=["Abs 13"])
    more = {"vendor/table.cc": table(listed("Neg 13")), "neg.cc": source(NEG), "kregmod.toml": 'exclude = ["vendor"]'}
    write(tmp_path, more)
    (tmp_path / "link.cc").symlink_to("neg.cc")
    os.mkfifo(tmp_path / "pipe.h")
    assert "1 registration and 2 definitions audited: 1 note" in kregmod_process(tmp_path, "audit", timeout=60).stdout
