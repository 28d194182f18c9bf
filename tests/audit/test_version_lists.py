"""Optimizers' lists of versions that stop before a revision with a kernel."""

import pytest

from support import edit, kregmod, report, write
from typed_trees import tree_of, typed

FUSION = "onnxruntime/core/optimizer/fusion.cc"
KERNELS = ["Size 1-12", "Size 13-18", "Size 19", "Pad 18-18", "Pad 19"]
MARK = "// kregmod: short-list"


def asks(versions, operator="Size", node="node"):
    return f'graph_utils::IsSupportedOptypeVersionAndDomain({node}, "{operator}", {versions})'


def fusion(*lines):
    """The first of the lines is the file's second."""
    return "bool Fuses(const Node& node) {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def tree_with(folder, text, kernels=KERNELS, path=FUSION):
    return tree_of(folder, "".join(map(typed, kernels)), kernels, {path: text})


def stale(folder, *arguments):
    findings = report(folder, "audit", *arguments, status=None)["findings"]
    return [
        (item["line"], item["severity"], item["cause"]) for item in findings if item["code"] == "stale-version-list"
    ]


def lines(folder):
    return [line for line, _, _ in stale(folder)]


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    "statement",
    [
        f"return {asks('{1, 13}')};",
        f"return {asks('{1, /* 19, */ 13}, onnxruntime::kOnnxDomain')};",
        f"const std::vector<OperatorSetVersion> known = {{1, 13}}; return {asks('known')};",
        'std::vector<EdgeEndToMatch> path{{0, 0, "Size", {1, 13}, kOnnxDomain}};',
        'OpVersionsMap taken = {{"Size", {1, 13}}, {"Pad", {}}};',
    ],
)
def test_each_spelling(tmp_path, statement, start, newline):
    tree_with(tmp_path, start + fusion(statement).replace("\n", newline))
    assert stale(tmp_path) == [(2, "warning", "the list for Size stops at 13, and lacks 19 (only adds types)")]
    assert FUSION in [item["path"] for item in report(tmp_path, "audit", status=1)["findings"]]


@pytest.mark.parametrize(
    "statement",
    [
        f"return {asks('{13, 19}')};",  # ONNX has later revisions, but the tree has no kernel for them
        f"return {asks('{1}, kMSDomain')};",
        f"return {asks('versions')};",
        f"return {asks('{1}', 'Abs')};",
        f"// return {asks('{1}')};",
        f"return {asks('{1}')} || {asks('{13, 19}')};",
        'Register(OpVersionsMap{}); }\nvoid Other() { Inputs constant = {{"Size", {1}}};',
    ],
)
def test_what_is_not_stale(tmp_path, statement):
    assert stale(tree_with(tmp_path, fusion(statement))) == []


def test_a_test_may_have_a_short_list(tmp_path):
    assert stale(tree_with(tmp_path, fusion(f"return {asks('{1}')};"), path="onnxruntime/test/fusion.cc")) == []


def test_a_revision_that_does_more_than_add_types_is_a_note(tmp_path):
    ((_, severity, cause),) = stale(tree_with(tmp_path, fusion(f"return {asks('{18}', 'Pad')};")))
    assert severity == "note"
    assert cause.startswith("the list for Pad stops at 18, and lacks 19 (changes the description")


def test_a_list_that_did_not_reach_the_revision_before_is_a_note(tmp_path):
    tree_with(tmp_path, fusion(f"return {asks('{1}')};"), ["Size 1-12", "Size 19"])
    assert stale(tmp_path) == [(2, "note", "the list for Size stops at 1, and lacks 19 (only adds types)")]


@pytest.mark.parametrize(
    "statement",
    [
        [f"return {asks('{13, 19}')} &&", f"{asks('{13}', node='next')};"],
        ['std::vector<EdgeEndToMatch> path{{0, 0, "Size", {13, 19}, kOnnxDomain},', '{0, 1, "Size", {13}, ""}};'],
    ],
)
def test_the_list_of_one_node_does_not_excuse_that_of_another(tmp_path, statement):
    assert lines(tree_with(tmp_path, fusion(*statement))) == [3]


def test_constants_of_one_name_in_two_functions(tmp_path):
    short, whole = (
        fusion(f"const std::vector<OperatorSetVersion> known{versions};", f"return {asks('known')};")
        for versions in ("{13}", "{13, 19}")
    )
    assert lines(tree_with(tmp_path, short + whole)) == [3]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ([f"{MARK} no float8 here", f"return {asks('{13}')};"], []),
        ([f"return {asks('{13}')};  {MARK}: no float8 here"], []),
        ([f"{MARK} no float8 here", "return ready &&", f"{asks('{13}')};"], []),
        (["return ready &&", f"{MARK} no float8 here", f"{asks('{13}')};"], []),
        ([MARK, f"return {asks('{13}')};"], [3]),
        ([f"{MARK} no float8 here", f"if ({asks('{13}')}) Count();", f"return {asks('{13}')};"], [4]),
    ],
)
def test_a_mark_with_a_reason_silences_its_list(tmp_path, statement, expected, newline):
    assert lines(tree_with(tmp_path, fusion(*statement).replace("\n", newline))) == expected


def test_base_shows_the_lists_that_the_change_made_stale(tmp_path):
    tree_with(tmp_path, fusion(f"if ({asks('{18}', 'Pad')}) Count();", f"return {asks('{13, 19}')};"))
    assert stale(tmp_path, "--base", "HEAD") == []
    kregmod(tmp_path, "bump", "Size", "--provider", "cpu", "--opset", "21")
    assert stale(tmp_path, "--base", "HEAD") == [
        (3, "warning", "the list for Size stops at 19, and lacks 21 (only adds types)")
    ]
    edit(tmp_path / FUSION, "13, 19", "13, 19, 21")
    assert stale(tmp_path, "--base", "HEAD") == []


def test_base_shows_a_new_list(tmp_path):
    write(tree_with(tmp_path, fusion("return false;")), {FUSION: fusion(f"return {asks('{13}')};")})
    assert [line for line, _, _ in stale(tmp_path, "--base", "HEAD")] == [2]
