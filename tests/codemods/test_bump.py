"""`bump`, on trees that are compiled and run afterwards."""

import pytest

from kernel_trees import class_name, ops_path, table_path
from support import codes, edit, kregmod, report, run, snapshot, write
from typed_trees import FACTORIES, PAGE, builder, page, tensors, tree_of, typed

OPEN = f"ONNX_OPERATOR_KERNEL_EX(op, kOnnxDomain, since, kCpuExecutionProvider, {builder()}, op)"
CLOSED = OPEN.replace("OR_K", "OR_VERSIONED_K").replace("since", "since, until")
WRAPPER = f"#define ONE(op, since) {OPEN}\n"
TWIN = f"#define ONE_VERSIONED(op, since, until) {CLOSED}\n"
STYLES = {
    "plain": typed("Size 13"),
    "twin": f"{WRAPPER}{TWIN}ONE(Size, 13)\n",
    "no twin": f"{WRAPPER}ONE(Size, 13)  // small\n",
    "false twin": f"{WRAPPER}{TWIN.replace('float', 'double')}ONE(Size, 13)\n",
    "with a member": f"template <class> struct K {{ void F(); }};\n{WRAPPER}"
    "#define BOTH(op, v) \\\n  ONE(op, v) \\\n  template <> void K<int>::F() {}\nBOTH(Size, 13)\n",
    "version in a macro": f"{WRAPPER}{TWIN}#define SIZE() ONE(Size, 13)\nSIZE()\n",
    "guarded": f"#ifndef DISABLE_SIZE\n{typed('Size 13')}#endif\n",
}
MAIN = f"""#include <cstdio>
#include "{table_path()}"
int main() {{ for (auto entry : onnxruntime::kernels) if (entry()) std::puts(entry()); }}
"""


def bump(folder, *arguments, status=0):
    return report(folder, "bump", "--provider", "cpu", *arguments, status=status)


def ranges(folder):
    return [(row["since"], row["until"]) for row in report(folder, "list")["registrations"]]


@pytest.mark.parametrize("style", STYLES)
def test_each_revision_gets_a_range(tmp_path, style):
    rows = {PAGE: page("|Size|x|13+|**T** = tensor(float)|"), "main.cc": MAIN}
    definitions = tree_of(tmp_path, STYLES[style], ["Size 13"], rows) / ops_path()
    before = snapshot(tmp_path)
    assert bump(tmp_path, "--opset", "21")["moved"][0]["revisions"] == [19, 21]
    assert (tmp_path / PAGE).read_text().count("tensor(float)") == 3
    run("g++", "-Werror", "-Iinclude/onnxruntime", "main.cc", ops_path(), "-o", "program", cwd=tmp_path)
    registered = [class_name(f"Size {opsets}") for opsets in ("13-18", "19-20", "21")]
    assert run(tmp_path / "program").stdout.splitlines() == registered
    assert bump(tmp_path, "--opset", "21")["changes"] == []

    after, text = snapshot(tmp_path), definitions.read_bytes()
    assert b"\r" not in text
    bump(write(tmp_path, before | {ops_path(): before[ops_path()].replace(b"\n", b"\r\n")}), "--opset", "21")
    assert snapshot(tmp_path) == after | {ops_path(): text.replace(b"\n", b"\r\n")}


def test_registering_call(tmp_path):
    tree_of(tmp_path, typed("Abs 13") + FACTORIES, ["Abs 13"])
    bump(tmp_path, "Size", "--opset", "19")
    assert ranges(tmp_path) == [(13, None), (1, 12), (13, 18), (19, None)]


@pytest.mark.parametrize(
    ("kernel", "definition", "said"),
    [
        ("Pad 18", typed("Pad 18"), "revision 19 changes the description"),
        ("Flatten 9", typed("Flatten 9"), "revision 11 changes the attribute axis; revision 13 only adds types"),
        ("Erf 9", typed("Erf 9"), "revision 13 drops tensor(int16)"),
        ("Size 13", typed("Size 13").replace("Size);", "Size<13>);"), "template argument"),
        (
            "Size 13",
            "class Base { int v = node.SinceVersion(); };\nclass Size : Base {};\n" + typed("Size 13"),
            "SinceVersion",
        ),
        (
            "Size 13",
            typed("Size 13", "BuildKernelDefConstraints<ORT_OP_KERNEL_ARG_ENABLED_TYPE_LIST(p, d, Size, 13)>()"),
            "keyed",
        ),
    ],
)
def test_what_needs_a_review(tmp_path, kernel, definition, said):
    tree_of(tmp_path, definition, [kernel])
    assert bump(tmp_path, "--opset", "19")["changes"] == []
    refused = bump(tmp_path, kernel.split()[0], "--opset", "19", status=1)
    assert refused["changes"] == []
    assert said in refused["findings"][0]["cause"]
    bump(tmp_path, kernel.split()[0], "--opset", "19", "--reviewed")
    assert ranges(tmp_path)[-1] in ((13, None), (19, None))
    assert len(ranges(tmp_path)) > 1


def test_version_that_another_operator_shares(tmp_path):
    definitions = f"#define ONE(op) {OPEN.replace('since', '13')}\nONE(Size)\nONE(Abs)\n"
    before = snapshot(tree_of(tmp_path, definitions, ["Size 13", "Abs 13"]))
    assert codes(bump(tmp_path, "Size", "--opset", "19", status=1)["findings"]) == ["not-bumped"]
    assert snapshot(tmp_path) == before


def test_it_stops_at_the_trees_onnx(tmp_path):
    tree_of(tmp_path, typed("Size 13"), ["Size 13"], {"cmake/deps.txt": "onnx;archive/v1.14.1.zip;0\n"})
    assert codes(bump(tmp_path, "--opset", "24")["findings"]) == ["opset-limited"]
    assert ranges(tmp_path) == [(13, 18), (19, None)]
    edit(tmp_path / "cmake/deps.txt", "1.14", "1.99")
    assert "newer" in bump(tmp_path, "--diff")["findings"][0]["cause"]
    assert "Nope" in kregmod(tmp_path, "bump", "Nope", "--provider", "cpu", status=2).stderr


def test_an_unknown_release_stops_at_the_trees_newest_opset(tmp_path):
    kernels = ["Size 13", "Shape 19"]
    tree_of(tmp_path, "".join(map(typed, kernels)), kernels, {"cmake/deps.txt": "onnx;archive/0123abc.zip;0\n"})
    result = bump(tmp_path, "--opset", "25", "--diff")
    assert (result["opset"], codes(result["findings"])) == (19, ["opset-limited"])
    assert bump(write(tmp_path, {"kregmod.toml": 'onnx-release = "1.16"'}), "--diff")["opset"] == 21


def test_a_review_shows_onnxs_text_for_each_revision(tmp_path):
    tree_of(tmp_path, typed("AveragePool 11"), ["AveragePool 11"])
    for flags, status in (((), 1), (("--reviewed",), 0)):
        (finding,) = bump(tmp_path, "AveragePool", *flags, status=status)["findings"]
        assert "AveragePool 19 adds the attribute dilations:\n  {+(ints" in finding["remedy"]
        assert "AveragePool 22 changes the description:" in finding["remedy"]


@pytest.mark.parametrize(
    ("definitions", "said"),
    [
        (f"#define ONE(op, since) struct op {{}}; {OPEN}\nONE(Size, 13)\n", "more than definitions"),
        (WRAPPER.replace(", op)", ", op##_##since)") + "ONE(Size, 13)\n", "more than a kernel's range"),
        (typed("Size 13") + "<<<<<<< ours\n=======\n>>>>>>> theirs\n", "merge conflict"),
    ],
)
def test_other_shapes_are_refused_even_when_reviewed(tmp_path, definitions, said):
    result = bump(tree_of(tmp_path, definitions, ["Size 13"]), "Size", "--reviewed", status=1)
    assert (result["changes"], said in result["findings"][0]["cause"]) == ([], True)


def test_a_type_that_becomes_allowed_is_registered(tmp_path):
    kernels = {"Elu 6 float": "float", "Elu 6 BFloat16": "BFloat16"}
    wrapper = "".join(typed(kernel, tensors(name)).replace("6,", "v,", 1).strip() for kernel, name in kernels.items())
    tree_of(tmp_path, f"#define BOTH(v) {wrapper}\nBOTH(6)\n", ["Elu 6 float"])
    assert bump(tmp_path)["moved"][0]["new_types"] == ["Elu<BFloat16> 22+"]
    assert ranges(tmp_path) == [(6, 21), (22, None), (22, None)]
    kregmod(tmp_path, "audit")


def test_only_the_rows_that_move_change(tmp_path):
    rows = "|Abs|x|13+|by hand|", "|Size|x|13+|**T** = by hand|"
    tree_of(tmp_path, typed("Abs 13") + typed("Size 13", "Mine()"), ["Abs 13", "Size 13"], {PAGE: page(*rows)})
    bump(tmp_path, "--opset", "19")
    assert (tmp_path / PAGE).read_text() == page(
        rows[0], "|Size|x|19+|**T** = by hand|", "|||[13, 18]|**T** = by hand|"
    )


@pytest.mark.parametrize(
    "loop",
    [
        "for (int i = 0; i < 2; ++i) kernels[i]();",
        "constexpr auto n = sizeof(kernels) / sizeof(kernels[0]); static_assert(n == 2);",
    ],
)
def test_a_table_whose_size_other_code_fixes(tmp_path, loop):
    tree_of(tmp_path, typed("Size 13"), ["Size 13"])
    edit(tmp_path / table_path(), "for (auto entry : kernels) entry();", loop)
    assert "fixes the size" in bump(tmp_path, status=1)["findings"][0]["cause"]


def test_a_call_that_cannot_stand_twice(tmp_path):
    code = FACTORIES.replace("registry.Register(CreateSizeKernelInfo", "return registry.Register(CreateSizeKernelInfo")
    assert bump(tree_of(tmp_path, code, []), "Size", status=1)["changes"] == []


@pytest.mark.parametrize(
    ("kernel", "others"),
    [
        (
            '#include "base.h"\nstruct Size : Base {};',
            {".gitignore": "sdk/", "sdk/base.h": "struct Base { int v = ASK; };"},
        ),
        ('struct Size {\n#include "members.inc"\n};', {"members.inc": "int v = ASK;"}),
        (
            '#include "util.h"\nstruct Size { int v = Opset(); };',
            {"util.h": "#pragma once\nint Opset();", "util.cc": "int Opset() { return ASK; }"},
        ),
    ],
)
def test_a_part_elsewhere_that_asks_for_the_opset(tmp_path, kernel, others):
    files = {path: text.replace("ASK", "node.SinceVersion()") for path, text in others.items()}
    result = bump(tree_of(tmp_path, f"{kernel}\n{typed('Size 13')}", ["Size 13"], files), "Size", status=1)
    assert codes(result["findings"]) == ["needs-review"]


def test_an_unknown_macro_inside_a_class_hides_no_definition(tmp_path):
    kernel = "#define CLASS(op) struct op { op() { FROM_THE_SDK(1); } };\nCLASS(Size)\n"
    assert bump(tree_of(tmp_path, kernel + typed("Size 13"), ["Size 13"]))["moved"]
