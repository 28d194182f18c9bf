"""list and coverage."""

import os

import pytest

import kregmod as api
from kernel_trees import defined, listed, write_kernels, write_provider
from support import CPU, kregmod, report, shown

NARROW = {**os.environ, "COLUMNS": "60"}


def test_list(example):
    def rows(*filters):
        return report(example, "list", *filters)["registrations"]

    everything = rows()
    assert len(everything) == 15
    assert rows("--provider", "cpu", "--operator", "a*")[-1] == {
        "provider": "kCpuExecutionProvider",
        "domain": "kOnnxDomain",
        "operator": "Add",
        "since": 14,
        "until": None,
        "types": ["half"],
        "constraints": None,
        "guards": ["defined(WITH_HALF)"],
        "path": CPU,
        "line": 49,
        "table": "function_table",
    }
    assert [item["types"] for item in rows("--operator", "Gelu")] == [["float"], ["double"]]
    assert [item["operator"] for item in rows("--provider", "kJsExecutionProvider")] == ["Neg", "Sqrt"]
    path, _, row, definition, *_ = kregmod(example, "list", "--operator", "Abs", "--definitions").stdout.splitlines()
    assert (path, row.split()) == (shown(CPU), ["29", "cpu", "Abs", "6-12", "-"])
    assert definition.split() == ["at", shown("onnxruntime/core/providers/kernels.cc:8")]
    (found,) = rows("--operator", "Attention", "--definitions")[0]["definitions"]
    assert (found["line"], found["namespace"]) == (21, "onnxruntime::contrib")
    api.apply(api.plan(example))
    moved = {"line": 0, "table": ""}
    assert [item | moved for item in rows()] == [item | moved for item in everything]


def test_list_fits_the_terminal_and_loses_nothing(tmp_path):
    kernel = "kMSDomain:SkipSimplifiedLayerNormalization 1 MLFloat16_float_MLFloat16"
    guard = " && ".join(f"defined(FEATURE_{number})" for number in range(9))
    write_provider(tmp_path, defined(kernel), f"#if {guard}\n{listed(kernel)}#endif\n")
    printed = kregmod(tmp_path, "list", env=NARROW).stdout
    assert max(map(len, printed.splitlines())) <= 60
    assert f"ms:SkipSimplifiedLayerNormalization 1+ MLFloat16_float_MLFloat16 {guard}" in " ".join(printed.split())


@pytest.fixture
def providers(tmp_path):
    cpu = ["Abs 6-12", "Abs 13", "Conv 1-10", "Conv 11"]
    return write_kernels(tmp_path, cpu=cpu, cuda=["Abs 6"], xnnpack=["kMSInternalNHWCDomain:Conv 11"])


def test_coverage(providers):
    assert kregmod(providers, "coverage").stdout.splitlines()[:5] == [
        "OPERATOR  REV  cpu  cuda  xnnpack",
        "Abs       6    +    +     .",
        "Abs       13   +    !     .",
        "Conv      1    +    .     !",
        "Conv      11   +    .     +",
    ]
    markdown = kregmod(providers, "coverage", "--format", "markdown", "--missing", "--provider", "cuda").stdout
    assert markdown == "| Operator | Revision | cuda |\n| --- | ---: | :-: |\n| Abs | 13 | **missing** |\n"
    assert "are cpu, cuda, xnnpack" in kregmod(providers, "coverage", "--provider", "nope", status=2).stderr


def test_what_falls_back_at_an_opset(providers):
    def falling_back(opset):
        revisions = report(providers, "coverage", "--opset", opset, "--provider", "cuda")["revisions"]
        return [(item["operator"], item["version"]) for item in revisions if item["falls_back"]]

    assert falling_back(12) == [("Conv", 11)]
    assert falling_back(17) == [("Abs", 13), ("Conv", 11)]
    assert falling_back(22) == [("Abs", 13)]
    printed = kregmod(providers, "coverage", "--opset", "22").stdout
    assert "cuda leaves 1 operator to the CPU; it has other revisions of Abs." in printed
    assert "the CPU has no kernel for Conv." in printed


def test_coverage_fits_the_terminal(tmp_path):
    write_kernels(tmp_path, **{f"vendor{letter}": ["Abs 13"] for letter in "abcdefghijkl"})
    printed = kregmod(tmp_path, "coverage", env=NARROW).stdout
    assert max(map(len, printed.splitlines())) <= 60
    assert printed.count("vendor") == 12
