"""Kernels that a plugin builds, and those that a function registers from a list or under a flag."""

import shutil

import pytest

from auditing import audited
from support import PROJECT, commit, kregmod, report, write
from typed_trees import FACTORIES, tree_of, typed

MACROS = """\
#pragma once
#define ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(domain, first, last, op) npu_##op##_##domain##_##first##_##last
#define ONNX_OPERATOR_VERSIONED_KERNEL_EX(op, domain, first, last, builder, impl) \\
  class ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(domain, first, last, op); \\
  template <> OrtStatus* BuildKernelCreateInfo<ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(domain, first, last, op)>( \\
      const char* ep, Ort::KernelDef* out) { \\
    *out = builder.SetOperatorType(#op).SetDomain(domain).SetSinceVersion(first, last).Build(); \\
    return nullptr; \\
  }"""
REGISTRAR = """ \\
  static const Registrar registrar_##op##_##first( \\
      BuildKernelCreateInfo<ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(domain, first, last, op)>);"""
FLOAT, HALF = (f"GetTensorType(ONNX_TENSOR_ELEMENT_DATA_TYPE_{name})" for name in ("FLOAT", "FLOAT16"))
BOTH = ["tensor(float)", "tensor(float16)"]


def plugin(folder, style, operator="Sin", domain="kOnnxDomain", versions="7, 21", types=f"{{{FLOAT}, {HALF}}}"):
    builder = f'Ort::KernelDefBuilder().AddTypeConstraint("T", {types})'
    definition = f"ONNX_OPERATOR_VERSIONED_KERNEL_EX({operator}, {domain}, {versions}, ({builder}), Impl)\n"
    entry = f"BuildKernelCreateInfo<class ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME({domain}, {versions}, {operator})>"
    files = {"macros.h": MACROS + REGISTRAR * (style == "registrar") + "\n"}
    files["ops.cc"] = f'#include "macros.h"\n{definition}'
    if style == "table":
        rows = f"    BuildKernelCreateInfo<void>,\n    {entry},\n"
        files["table.cc"] = f'#include "macros.h"\nstatic const BuildKernelCreateInfoFn kernels[] = {{\n{rows}}};\n'
    if style == "call":
        named = f'.SetOperatorType("{operator}").SetDomain("").SetSinceVersion({versions}).SetExecutionProvider(ep)'
        body = f"  Ort::KernelDef def = {builder}{named}.Build();\n  registry.AddKernel(def, Create, nullptr);\n"
        files = {"ops.cc": f"void AddAll(const char* ep, Ort::KernelRegistry& registry) {{\n{body}}}\n"}
    return commit(write(folder, files))


def listed(folder, *arguments):
    rows = report(folder, "list", *arguments)["registrations"]
    return [(row["operator"], row["since"], row["until"], row["constraints"]) for row in rows]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("style", ["table", "registrar", "call"])
def test_a_plugin_is_read_without_settings(tmp_path, style, newline):
    for file in plugin(tmp_path, style).glob("*.[ch]*"):
        file.write_bytes(file.read_bytes().replace(b"\n", newline))
    assert listed(tmp_path) == [("Sin", 7, 21, {"T": BOTH})]
    (row,) = report(tmp_path, "coverage", "--opset", "22")["revisions"]
    assert (row["version"], list(row["providers"].values()), row["falls_back"]) == (22, ["missing"], [])


@pytest.mark.parametrize("style", ["table", "registrar"])
def test_a_plugin_is_audited_and_bumped(tmp_path, style):
    assert audited(plugin(tmp_path, style)) == []
    kregmod(tmp_path, "bump", "--provider", "npu", "--opset", "23")
    assert listed(tmp_path) == [("Sin", 7, 21, {"T": BOTH}), ("Sin", 22, 23, {"T": BOTH})]
    assert "added  plugin  Sin  22-23" in kregmod(tmp_path, "changes", "HEAD").stdout


def test_types_that_are_not_read_are_unknown(tmp_path):
    assert listed(plugin(tmp_path, "table", types="TypesOfTheDevice()")) == [("Sin", 7, 21, {"T": None})]
    (gap,) = report(tmp_path, "coverage", "--types")["types"]
    assert (gap["variable"], gap["missing"], gap["cpu_has"]) == (None, None, None)


def test_a_plugin_has_to_close_the_range_of_an_operator_that_is_not_onnxs(tmp_path):
    assert audited(plugin(tmp_path, "table", "FusedGemm", "kMSDomain", "1, 1")) == []


def test_a_plugin_whose_names_are_not_read_is_partly_known(tmp_path):
    text = (plugin(tmp_path, "call") / "ops.cc").read_text().replace('"Sin"', "NameOf(ep)")
    result = report(write(tmp_path, {"ops.cc": text}), "list")
    assert (result["registrations"], [item["code"] for item in result["findings"]]) == ([], ["partly-known"])


BINARY = """
std::vector<MLDataType> Types(bool wide) {
  std::vector<MLDataType> types{DataTypeImpl::GetTensorType<float>()};
  if (wide) types.push_back(DataTypeImpl::GetTensorType<int64_t>());
  return types;
}
static void RegisterOne(KernelRegistry& registry, const char* name,
                        std::initializer_list<std::pair<int, int>> ranges, bool wide) {
  for (const auto& range : ranges) {
    KernelDefBuilder builder;
    builder.SetName(name).SetDomain(kOnnxDomain).SinceVersion(range.first, range.second)
        .Provider(kCpuExecutionProvider).TypeConstraint("T", Types(wide));
    registry.Register(builder, Make);
  }
}
void RegisterBinary(KernelRegistry& registry, bool wide) {
  RegisterOne(registry, "Add", {{7, 12}, {13, 13}}, wide);
  RegisterOne(registry, "Sub", {{7, 12}}, true);
}
"""


def test_a_function_registers_a_name_with_a_list_of_ranges(tmp_path):
    assert listed(tree_of(tmp_path, typed("Abs 13") + BINARY, ["Abs 13"]))[1:] == [
        ("Add", 7, 12, {"T": ["tensor(float)"]}),
        ("Add", 13, 13, {"T": ["tensor(float)"]}),
        ("Sub", 7, 12, {"T": ["tensor(float)", "tensor(int64)"]}),
    ]


ADD = 'RegisterOne(registry, "Add", {{7, 12}, {13, 13}}, wide);'
SIZE = "registry.Register(CreateSizeKernelInfo(13, wide));"
BUILT = "registry.Register(builder, Make);"


@pytest.mark.parametrize(
    ("statement", "form", "unknown"),
    [
        (SIZE, "if (wide) Log(); else { Log(); }\n  {}", []),
        (SIZE, "if (wide) {}", ["Size"]),
        (SIZE, "if (wide) {\n    Log();\n  } else {\n    {}\n  }", ["Size"]),
        (ADD, "if (wide) {\n    {}\n  }", ["Add"]),
        (BUILT, f"if (range.first == 7) {BUILT} else if (wide) {BUILT}", ["Add"]),
    ],
)
def test_a_kernel_under_a_run_time_condition_is_not_taken_for_granted(tmp_path, statement, form, unknown):
    code = (BINARY + FACTORIES).replace(statement, form.replace("{}", statement))
    gaps = report(tree_of(tmp_path, typed("Abs 13") + code, ["Abs 13"]), "coverage", "--types", "--opset", "13")
    assert [gap["operator"] for gap in gaps["types"] if gap["variable"] is None] == unknown


def test_a_plugin_with_calls_alone_is_audited(tmp_path):
    assert audited(plugin(tmp_path, "call")) == []


def test_a_builder_that_is_a_macro_without_arguments(tmp_path):
    tree = shutil.copytree(PROJECT / "examples/operators", tmp_path / "tree")
    builder = 'KernelDefBuilder().TypeConstraint("T", DataTypeImpl::GetTensorType<double>())'
    definition = "ONNX_OPERATOR_KERNEL_EX(Tan, kOnnxDomain, 7, kCpuExecutionProvider, DOUBLES, Tan<double>);"
    entry = "BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 7, Tan)>"
    write(
        tree,
        {"tan.cc": f"#define DOUBLES {builder}\n{definition}\nconst BuildKernelCreateInfoFn all[] = {{{entry}}};\n"},
    )
    assert listed(tree, "--operator", "Tan") == [("Tan", 7, None, {"T": ["tensor(double)"]})]
