"""The rest of an opset update: the JS page, closed ranges, and what `bump` leaves to do."""

import pytest

from kernel_trees import FRAMEWORK, OP_KERNEL, class_name, defined, listed, ops_path, source, table, table_path
from support import codes, commit, edit, kregmod, report, shown, snapshot, write
from typed_trees import tree_of, typed

JS_PAGE = "js/web/docs/webgpu-operators.md"
JS_CONTRIB = "onnxruntime/contrib_ops/js/js_contrib_kernels.cc"
HEAD = "## Operators\n\n| Operator | Opset | Comments |\n|:--------:|:-------------:|-----|\n"
ROWS = "| Abs | ai.onnx(13+) |  |\n| Size | ai.onnx(1-12,13+) | slow |\n"


def declared(*kernels):
    return "".join(f"class {class_name(kernel, 'js')};\n" for kernel in kernels)


def js_tree(folder, page):
    kernels = ["Size 13", "Size 1-12", "Abs 13"]
    entries = "".join(listed(kernel, "js").replace("class ", "") for kernel in kernels)
    files = {
        FRAMEWORK: OP_KERNEL,
        ops_path("js"): source("".join(defined(kernel, "js") for kernel in kernels)),
        table_path("js"): table(entries, declared(*kernels)),
        "cmake/deps.txt": "onnx;archive/v1.22.0.zip;0\n",
        JS_PAGE: page,
    }
    return commit(write(folder, files))


def js_page(folder):
    return (folder / JS_PAGE).read_bytes().decode()


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize("comment", ["slow", r"`a \| b` only"])
def test_docs_rebuilds_the_versions_and_keeps_the_comments(tmp_path, comment, start, newline):
    old = f"| Size |  | {comment} |\n| Gone | ai.onnx(1+) | old |\n"
    before = snapshot(js_tree(tmp_path, start + (HEAD + old).replace("\n", newline)))
    kregmod(tmp_path, "docs", "--check", status=1)
    assert snapshot(tmp_path) == before
    kregmod(tmp_path, "docs")
    assert js_page(tmp_path) == start + (HEAD + ROWS.replace("slow", comment)).replace("\n", newline)
    kregmod(tmp_path, "docs", "--check")


def test_the_js_page_has_what_the_generator_would_read(tmp_path):
    more = declared("kMSDomain:Abs 1", "LRN 13-13 float", "LRN 13-13 double", "kMSInternalNHWCDomain:LRN 13 float")
    write(js_tree(tmp_path, HEAD), {JS_CONTRIB: f"{more}// {declared('Less 7')}"})
    kregmod(tmp_path, "docs")
    assert js_page(tmp_path).removeprefix(HEAD).splitlines() == [
        "| Abs | ai.onnx(13+); com.microsoft(1+) |  |",
        "| LRN | ai.onnx(13); com.ms.internal.nhwc(13+) |  |",
        "| Less | ai.onnx(7+) |  |",
        "| Size | ai.onnx(1-12,13+) |  |",
    ]


def test_a_js_page_without_a_table(tmp_path):
    assert "has no table of operators" in kregmod(js_tree(tmp_path, "Moved.\n"), "docs", status=2).stderr
    assert js_page(tmp_path) == "Moved.\n"


def test_bump_rewrites_only_the_rows_of_what_it_moves(tmp_path):
    stale = HEAD + ROWS.replace("(13+)", "(6+)")
    kregmod(js_tree(tmp_path, stale), "bump", "--provider", "js", "--opset", "21")
    assert js_page(tmp_path) == stale.replace("1-12,13+", "1-12,13-18,19-20,21+")


def test_sync_says_that_the_js_page_is_stale(tmp_path):
    edit(js_tree(tmp_path, HEAD + ROWS) / ops_path("js"), defined("Abs 13", "js"), "")
    assert [(item["code"], item["path"]) for item in report(tmp_path, "sync")["findings"]] == [("page-stale", JS_PAGE)]
    assert js_page(tmp_path) == HEAD + ROWS


def bump(folder, *arguments, status=0):
    return report(folder, "bump", "--provider", "cpu", *arguments, status=status)


def ranges(folder):
    return [(row["since"], row["until"]) for row in report(folder, "list")["registrations"]]


@pytest.mark.parametrize(
    ("last", "opset", "added"), [(18, 22, [(19, 20), (21, 22)]), (19, 21, [(21, 21)]), (18, 19, [(19, 19)])]
)
def test_closed_ranges_follow_a_closed_one(tmp_path, last, opset, added):
    bump(tree_of(tmp_path, typed(f"Size 13-{last}"), [f"Size 13-{last}"]), "--opset", opset)
    assert ranges(tmp_path) == [(13, last), *added]
    assert bump(tmp_path, "--opset", opset)["changes"] == []


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        ("Abs 13", "Abs: up to opset 21, the tree has no revision of `ai.onnx` that follows its range 13+"),
        ("Upsample 9-9", "Upsample: ONNX deprecates it at opset 10"),
        ("kMSDomain:Mine 1", "Mine: up to opset 21, the tree has no revision of `ai.onnx` that follows its range 1+"),
    ],
)
def test_a_named_operator_that_stays_gets_a_reason(tmp_path, kernel, reason):
    result = bump(tree_of(tmp_path, typed(kernel), [kernel]), reason.partition(":")[0], "--opset", "21", status=1)
    assert [(item["code"], item["cause"]) for item in result["findings"]] == [("nothing-to-bump", reason)]


def test_a_macro_of_an_sdk_in_a_function_is_no_obstacle(tmp_path):
    kernel = "class Size {\n  void Run() {\n    SDK_CALL({ run($0); }, 13);\n  }\n};\n"
    bump(tree_of(tmp_path, kernel + typed("Size 13"), ["Size 13"]), "Size", "--opset", "19")
    assert ranges(tmp_path) == [(13, 18), (19, None)]


FUSION = "onnxruntime/core/optimizer/fusion.cc"
CEILINGS = "onnxruntime/core/optimizer/ceilings.h"
LEFT = {
    FUSION: 'bool Fuses() {\n  return IsSupportedOptypeVersionAndDomain(node, "Sin", {7}) ||\n'
    '         IsSupportedOptypeVersionAndDomain(node, "Abs", {6});\n}\n',
    CEILINGS: "constexpr int64_t kMaxSupportedOpset = 21;\n"
    "constexpr std::array kLayoutTransformationPotentiallyAddedOps = {\n"
    '    OpIdentifierWithStringViews{kOnnxDomain, "Sin", 7},\n'
    '    OpIdentifierWithStringViews{kOnnxDomain, "Abs", 6},\n};\n',
    "onnxruntime/core/providers/cpu/builder.h": "int GetMaxSupportedOpSet(const Node&) const { return 22; }\n",
    "onnxruntime/core/providers/npu/builder.h": "int GetMaxSupportedOpSet(const Node&) const { return 19; }\n",
}


@pytest.fixture
def behind(tmp_path):
    kernels = ["Sin 7", "Abs 13", "Pad 18"]
    return tree_of(tmp_path, "".join(map(typed, kernels)), kernels, LEFT)


def test_what_is_still_to_do(behind):
    result = bump(behind, "--opset", "22")
    assert [tuple(task.values()) for task in result["to_do"]] == [
        ("stale-version-list", FUSION, 2, "the list for Sin stops at 7, and lacks 22 (only adds types)"),
        ("ceiling", CEILINGS, 1, "kMaxSupportedOpset is 21, below opset 22"),
        ("ceiling", CEILINGS, 3, "the operators that a change of layout adds have Sin 7, but not 22"),
        ("needs-review", ops_path(), 5, "Pad awaits a review"),
        ("new-types", ops_path(), 4, "Sin 22 also allows bfloat16, which no kernel takes"),
    ]
    assert codes(result["findings"]) == ["needs-review"]
    assert all((behind / path).read_text() == text for path, text in LEFT.items())


def test_the_list_ends_the_text_and_stays_out_of_a_patch(behind):
    patch = kregmod(behind, "bump", "Sin", "--provider", "cpu", "--diff")
    assert "Still to do" not in patch.stdout
    left = kregmod(behind, "bump", "Sin", "--provider", "cpu").stdout.partition("Still to do:\n")[2]
    assert left.startswith(f"  {shown(FUSION)}:2: the list for Sin stops at 7")
    assert patch.stderr.endswith(left)
    assert "Still to do" not in kregmod(behind, "bump", "--provider", "cpu", "--opset", "18").stdout
