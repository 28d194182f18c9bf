"""`bump`, on trees that are compiled and run afterwards."""

import pytest

from kernel_trees import ops_path, table_path
from support import codes, edit, kregmod, report, run, snapshot, write
from typed_trees import FACTORIES, PAGE, builder, page, tree_of, typed

OPEN = f"ONNX_OPERATOR_KERNEL_EX(op, kOnnxDomain, since, kCpuExecutionProvider, {builder()}, op)"
CLOSED = OPEN.replace("OR_K", "OR_VERSIONED_K").replace("since", "since, until")
WRAPPER = f"#define ONE(op, since) {OPEN}\n"
TWIN = f"#define ONE_VERSIONED(op, since, until) {CLOSED}\n"
STYLES = {
    "plain": typed("Size 13"),
    "twin": f"{WRAPPER}{TWIN}ONE(Size, 13)\n",
    "no twin": f"{WRAPPER}ONE(Size, 13)  // small\n",
    "false twin": f"{WRAPPER}{TWIN.replace('float', 'double')}ONE(Size, 13)\n",
    "with other code": f"{WRAPPER}#define BOTH(op, v) \\\n  int code_of_##op; \\\n  ONE(op, v)\nBOTH(Size, 13)\n",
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


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("style", STYLES)
def test_each_revision_gets_a_range(tmp_path, style, newline):
    rows = {PAGE: page("|Size|x|13+|**T** = tensor(float)|"), "main.cc": MAIN}
    tree_of(tmp_path, STYLES[style], ["Size 13"], rows)
    write(tmp_path, {ops_path(): (tmp_path / ops_path()).read_text().replace("\n", newline)})
    assert bump(tmp_path, "--opset", "21")["moved"][0]["revisions"] == [19, 21]
    assert ranges(tmp_path) == [(13, 18), (19, 20), (21, None)]
    assert (tmp_path / PAGE).read_text().count("tensor(float)") == 3
    text = (tmp_path / ops_path()).read_bytes()
    assert text.count(newline.encode()) == text.count(b"\n")
    run("g++", "-Werror", "-Iinclude/onnxruntime", "main.cc", ops_path(), "-o", "program", cwd=tmp_path)
    assert len(run(tmp_path / "program").stdout.splitlines()) == 3
    assert bump(tmp_path, "--opset", "21")["changes"] == []


def test_registering_call(tmp_path):
    tree_of(tmp_path, typed("Abs 13") + FACTORIES, ["Abs 13"])
    bump(tmp_path, "Size", "--opset", "19")
    assert ranges(tmp_path) == [(13, None), (1, 12), (13, 18), (19, None)]


@pytest.mark.parametrize(
    ("kernel", "definition", "said"),
    [
        ("Pad 18", typed("Pad 18"), "revision 19 changes the description"),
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
    assert ranges(tmp_path)[-1] == (19, None)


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
