"""What `sync` writes compiles, links and registers the defined kernels."""

import itertools
import re
import shutil
import sys

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kernel_trees import FRAMEWORK, OP_KERNEL, class_name, ops_path, source, table_path
from support import STRICT, WEBGPU, commit, edit, kregmod, need, run, write
from syncing import definitions, hoisted, invoke, local, sync

KERNELS = "onnxruntime/core/providers/kernels.cc"


def definition(kernel, provider="cpu"):
    return f"DEFINE_KERNEL({class_name(kernel, provider).replace('Webgpu', 'WebGpu')})\n"


@pytest.fixture(scope="module")
def registered(tmp_path_factory):
    """Builds the example and gives its kernels. The standard headers are compiled once."""
    need(shutil.which("g++"), "g++")
    folder = write(tmp_path_factory.mktemp("build"), {"standard.h": "#include <string>\n#include <vector>\n"})
    compiler = "g++", "-std=c++17", "-DWITH_HALF", *STRICT
    run(*compiler, "standard.h", cwd=folder)

    def build_and_run(tree):
        patterns = "core/**/*.cc", "core/**/*.cpp", "contrib_ops/**/*.cc"
        sources = [path for pattern in patterns for path in (tree / "onnxruntime").glob(pattern)]
        includes = "-include", folder / "standard.h", "-Iinclude/onnxruntime", "-Ionnxruntime"
        run(*compiler, *includes, "main.cc", *sources, "-o", folder / "print_registry", cwd=tree)
        return {line for line in run(folder / "print_registry").stdout.splitlines() if line.startswith("k")}

    return build_and_run


@pytest.mark.parametrize("is_migrated", [False, True], ids=["old style", "migrated"])
def test_example(is_migrated, example, registered, tmp_path):
    if is_migrated:
        kregmod(example, "apply")
    kernels = commit(example) / KERNELS
    edit(kernels, definition("Floor 13"), definition("Floor 13-21") + definition("Floor 22") + definition("Ceil 13"))
    edit(kernels, definition("Add 14 double"), f"#ifdef WITH_HALF\n{definition('Mul 14 half')}#endif\n")
    webgpu = definition("Neg 13", "webgpu")
    edit(kernels, webgpu, webgpu + definition("Neg 14", "webgpu"))
    neighbours = {"js": "Neg 13", "cuda": "kMSDomain:Attention 1", "dml": "SequenceAt 11"}
    for provider, kernel in (neighbours | {"plugin": "Mul 14"}).items():
        new = kernel.replace(" ", "Too ")
        edit(kernels, definition(kernel, provider), definition(kernel, provider) + definition(new, provider))
    result = sync(example)
    assert result["totals"] == {"entries_added": 8, "entries_replaced": 1, "entries_removed": 1}

    names = registered(example)
    assert len(names) == 22
    assert len([name for name in names if "Too_" in name]) == 4
    assert {name.partition("_")[2] for name in names if "Floor" in name or "half" in name} == {
        "Floor_kOnnxDomain_ver13_21",
        "Floor_kOnnxDomain_ver22",
        "Add_kOnnxDomain_ver14_half",
        "Mul_kOnnxDomain_ver14_half",
    }
    run("clang-format", "--dry-run", "--Werror", *(change["path"] for change in result["changes"]), cwd=example)
    reducer = example / "tools/ci_build/reduce_op_kernels.py"
    assert run(sys.executable, "-B", reducer, tmp_path / "reduced", "Abs").stdout.count("Floor") == 2
    assert "KERNEL_CREATE_INFO(14, Neg)" in (example / WEBGPU).read_text()
    if is_migrated:
        invoke(example, "check")


GUARDS = {
    "": lambda A, B: True,
    "#ifdef A": lambda A, B: A,
    "#if !defined(A)": lambda A, B: not A,
    "#if defined(A) || defined(B)": lambda A, B: A or B,
}
NAMES = [f"{op} {opsets} {kind}" for op in ("Abs", "Neg") for opsets in ("6", "6-12", "13") for kind in ("int", "half")]
KERNEL_SETS = st.dictionaries(st.sampled_from(NAMES), st.sampled_from(list(GUARDS)), max_size=7)
LAYOUTS = {
    "plain": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no last comma": lambda text: text.replace(">,\n  };", ">};").replace(">,\n};", ">\n};"),
    "shared lines": lambda text: text.replace(">,\n      B", ">, B").replace(">,\n    B", ">, B"),
    "comments": lambda text: text.replace("Abs)>,", "Abs)>,  // why").replace("#endif", "#endif  // A"),
}
EDITS = st.tuples(KERNEL_SETS, KERNEL_SETS, st.sampled_from([hoisted, local]), st.sampled_from(list(LAYOUTS)))
PROVIDERS = ["aaa", "bbb", "ccc", "ddd", "eee", "fff"]  # each gets an edit of its own, and they are built together
ADD = 'extern "C" int puts(const char*);\nvoid Add(const char* name) { if (name) puts(name); }\n'


def as_lines(kernels):
    lines = []
    for guard, group in itertools.groupby(kernels, kernels.get):
        names = list(group)
        lines += [guard, *names, "#endif"] if guard else names
    return "; ".join(lines)


def including(path_of):
    return "".join(f'#include "{path_of(provider)}"\n' for provider in PROVIDERS)


@settings(max_examples=6, phases=[Phase.generate])
@given(
    st.fixed_dictionaries(dict.fromkeys(PROVIDERS, EDITS)), st.fixed_dictionaries(dict.fromkeys("AB", st.booleans()))
)
def test_any_edit_registers_what_is_defined(tmp_path_factory, edits, macros):
    need(shutil.which("g++"), "g++")
    files, edited, expected = {FRAMEWORK: OP_KERNEL}, {}, []
    for provider, (before, drawn, style, layout) in edits.items():
        # ONNX Runtime rejects two ranges of one type that start together, and so does sync.
        after = {kernel: drawn[kernel] for kernel in {re.sub(r"-\d+", "", kernel): kernel for kernel in drawn}.values()}
        files[table_path(provider)] = LAYOUTS[layout](source(style(as_lines(before), provider.title(), provider)))
        files[ops_path(provider)] = definitions(as_lines(before), provider)
        edited[ops_path(provider)] = definitions(as_lines(after), provider)
        expected += [class_name(kernel, provider) for kernel, guard in after.items() if GUARDS[guard](**macros)]
    folder = commit(write(tmp_path_factory.mktemp("tree"), files))
    sync(write(folder, edited))

    calls = "".join(f"onnxruntime::{provider.title()}();" for provider in PROVIDERS)
    write(folder, {"main.cc": f"{ADD}{including(table_path)}int main() {{ {calls} }}\n", "ops.cc": including(ops_path)})
    flags = [f"-D{name}" for name in macros if macros[name]]
    run("g++", "-Werror", "-Iinclude/onnxruntime", *flags, "main.cc", "ops.cc", "-o", "program", cwd=folder)
    assert sorted(run(folder / "program").stdout.splitlines()) == sorted(expected)
