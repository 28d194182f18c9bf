"""What each kernel really registers, and the commands that use it."""

import pytest

from kernel_trees import defined, listed, ops_path, table_path, write_kernels
from support import codes, commit, edit, kregmod, report, write
from typed_trees import FACTORIES, PAGE, PRIVATE_TABLE, page, tensors, tree_of, typed

BOTH = ["tensor(double)", "tensor(float)"]
FLOAT, DOUBLE = tensors("float"), tensors("double")
KEY = "kCpuExecutionProvider, kOnnxDomain, Abs, Input, 0"
OWN_LISTS = {
    "onnxruntime/core/framework/data_types.cc": "using Both = TypeList<float, double>;\n"
    "const Types& DataTypeImpl::AllTensorTypes() {\n"
    "  static Types all = GetTensorTypesFromTypeList<Both>();\n  return all;\n}\n"
}
ABS = "|Abs|*in* X:**T**<br> *out* Y:**T**|"


@pytest.mark.parametrize(
    ("above", "expression", "expected"),
    [
        ("", tensors("float", "double"), BOTH),
        ("", "BuildKernelDefConstraints<float, double>()", BOTH),
        ("", "DataTypeImpl::AllTensorTypes()", BOTH),
        (
            "using A = TypeList<float>;\nusing B = mp_push_back<A, double>;",
            "BuildKernelDefConstraintsFromTypeList<B>()",
            BOTH,
        ),
        (f"#define BOTH {tensors('float', 'double')}", "BOTH", BOTH),
        (f"const std::vector<MLDataType> both{tensors('float', 'double')};", "both", BOTH),
        (
            f"ORT_SPECIFY_OP_KERNEL_ARG_DEFAULT_TYPES_ALL_OPSETS({KEY}, float, double);",
            f"BuildKernelDefConstraintsFromTypeList<ORT_OP_KERNEL_ARG_ENABLED_TYPE_LIST_ALL_OPSETS({KEY})>()",
            BOTH,
        ),
        (
            f"Types F(bool wide) {{ Types all{FLOAT}; if (wide) all.push_back({DOUBLE}); return all; }}",
            "F(true)",
            BOTH,
        ),
        (
            f"Types F() {{ Types all{FLOAT}; if (HasGpu()) all.push_back({DOUBLE}); return all; }}",
            "F()",
            None,
        ),
        (f"Types F() {{ Types all{FLOAT}; Extend(all); return all; }}", "F()", None),
        (
            "using L = TypeList<float\n#ifndef DISABLE_WIDE\n, double\n#endif\n>;",
            "BuildKernelDefConstraintsFromTypeList<L>()",
            BOTH,
        ),
        (
            "using L = TypeList<float\n#ifdef __ARM_NEON\n, double\n#endif\n>;",
            "BuildKernelDefConstraintsFromTypeList<L>()",
            None,
        ),
        ("Types F() { return F(); }", "F()", None),
        ("", "FromElsewhere()", None),
        (
            f"Types F(bool a, bool c) {{ Types t{FLOAT}; if (a && a || c) t.push_back({DOUBLE}); return t; }}",
            "F(0, 1)",
            None,
        ),
        (
            f"template <int> Types F() {{ return {FLOAT}; }}\ntemplate <> Types F<1>() {{ return {DOUBLE}; }}",
            "F<1>()",
            None,
        ),
        (f"Types F() {{ return {FLOAT}; }}", "other::F()", None),
        (f"namespace other {{ Types F() {{ return {tensors('float', 'double')}; }} }}", "other::F()", BOTH),
        (f"Types F() {{ return {FLOAT}; }}", "F(2)", None),
        ("", "mine::GetTensorType<float>()", None),
        (f"Types F() {{ Types t{FLOAT}; auto& u = t; u.push_back({DOUBLE}); return t; }}", "F()", None),
        (f"bool G(Types& t) {{ return true; }}\nTypes F() {{ Types t{FLOAT}; bool b = G(t); return t; }}", "F()", None),
        ("namespace cpu { using Real = double; }\ntypedef float Real;", tensors("Real"), None),
    ],
)
def test_types_are_read_or_unknown(tmp_path, above, expression, expected):
    tree_of(tmp_path, f"{above}\n{typed('Abs 13', expression)}", ["Abs 13"], OWN_LISTS)
    (row,) = report(tmp_path, "list")["registrations"]
    assert row["constraints"] == {"T": expected}


def test_changes_reports_types(tmp_path):
    tree_of(
        tmp_path,
        typed("Abs 13", "DataTypeImpl::AllTensorTypes()") + typed("Neg 13", "Mine(1)"),
        ["Abs 13", "Neg 13"],
        OWN_LISTS,
    )
    edit(tmp_path / next(iter(OWN_LISTS)), "double", "bool")
    (change,) = report(tmp_path, "changes", "HEAD")["changes"]
    assert (change["gained"], change["lost"]) == ({"T": ["tensor(bool)"]}, {"T": ["tensor(double)"]})
    edit(tmp_path / ops_path(), "Mine(1)", "Mine(2)")
    assert not report(tmp_path, "changes", "HEAD", status=1)["complete"]


def test_a_call_registers_too(tmp_path):
    tree_of(tmp_path, typed("Size 1-12") + typed("Size 13") + typed("Abs 13"), ["Size 1-12", "Size 13", "Abs 13"])
    write(tmp_path, {"onnxruntime/core/providers/cpu/size.cc": FACTORIES})
    edit(tmp_path / table_path(), listed("Size 1-12") + listed("Size 13"), "")
    assert report(tmp_path, "changes", "HEAD", status=None)["totals"]["removed"] == 0
    assert report(tmp_path, "sync", "--operator", "Size", status=1)["changes"] == []


def test_partly_known_provider_claims_nothing(tmp_path):
    tree_of(
        tmp_path, typed("Abs 6") + typed("Neg 13") + PRIVATE_TABLE, ["Abs 6", "Neg 13"], {PAGE: page(ABS + "13+|old|")}
    )
    assert report(tmp_path, "coverage", "--opset", "13")["revisions"][0]["providers"] == {
        "kCpuExecutionProvider": "unknown"
    }
    assert "missed-revision" not in codes(report(tmp_path, "audit")["findings"])
    docs = report(tmp_path, "docs", status=1)
    assert (docs["changes"], codes(docs["findings"])) == ([], ["row-missing", "row-not-derived"])
    assert "matches 'Nope'" in kregmod(tmp_path, "coverage", "--operator", "Nope").stderr


@pytest.mark.parametrize(
    ("kernels", "code"),
    [
        ({"Abs 13": (), "Abs 13 float": ()}, "overlapping-opsets"),
        ({"Abs 13": (), "Abs 13 double": (tensors("double"),)}, None),
        ({"Abs 13": (None, "T9")}, "unknown-type-variable"),
        ({"Not 1": ()}, "no-matching-node"),
        ({"Abs 6-12": (tensors("float", "double"),), "Abs 13": ()}, "type-dropped"),
    ],
)
def test_audit_reads_constraints(tmp_path, kernels, code):
    tree_of(tmp_path, "".join(typed(kernel, *arguments) for kernel, arguments in kernels.items()), kernels)
    findings = report(tmp_path, "audit", status=int(bool(code)))["findings"]
    assert [item["code"] for item in findings if item["severity"] == "warning"] == ([code] if code else [])


def test_help_adds_just_its_kernel(tmp_path):
    definitions = typed("Abs 13") + typed("Abs 13 float") + typed("Abs 13 double", tensors("double"))
    tree_of(tmp_path, definitions, ["Abs 13"])
    (warning,) = (item for item in report(tmp_path, "audit", status=1)["findings"] if item["severity"] == "warning")
    added = report(tmp_path, *warning["remedy"].split("`")[1].split()[1:])["entries"]
    assert [entry["types"] for entry in added] == [["double"]]
    assert report(tmp_path, "sync", "--operator", "Abs", status=1)["changes"] == []


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_docs_writes_the_generators_rows(tmp_path, newline):
    definitions = (
        typed("Abs 6-12") + typed("Abs 13", tensors("float", "double")) + typed("Neg 13") + typed("Erf 13", "Mine()")
    )
    stale = page(ABS + "6+||", "|Cos|x|7+|y|", "|Erf|x|13+|by hand|")
    tree_of(tmp_path, definitions, ["Abs 6-12", "Abs 13", "Neg 13", "Erf 13"], {PAGE: stale.replace("\n", newline)})
    kregmod(tmp_path, "docs", "--check", status=1)
    assert codes(report(tmp_path, "docs")["findings"]) == ["row-not-derived"]
    fresh = page(
        ABS + "13+|**T** = tensor(double), tensor(float)|",
        "|||[6, 12]|**T** = tensor(float)|",
        "|Erf|x|13+|by hand|",
        "|Neg|*in* X:**T**<br> *out* Y:**T**|13+|**T** = tensor(float)|",
    )
    assert (tmp_path / PAGE).read_bytes().decode() == fresh.replace("\n", newline)
    kregmod(tmp_path, "docs", "--check")
    edit(tmp_path / ops_path(), "<double>", "<int>")
    assert "page-stale" in codes(report(tmp_path, "sync")["findings"])


def test_page_that_is_missing_or_damaged(tmp_path):
    tree_of(tmp_path, typed("Abs 13"), ["Abs 13"])
    assert "kernel-page" in kregmod(tmp_path, "docs", status=2).stderr
    write(tmp_path, {PAGE: page(ABS + "13+||", "<<<<<<< HEAD", ABS + "6+||")})
    assert "among the rows" in kregmod(tmp_path, "docs", status=2).stderr


def test_unread_call_counts_only_if_it_changes(tmp_path):
    tree_of(tmp_path, typed("Abs 13"), ["Abs 13"])
    edit(tmp_path / table_path(), "entry(); }", "entry(); registry.Register(CreateNegKernelInfo(13)); }")
    commit(tmp_path)
    kregmod(tmp_path, "apply")
    assert report(tmp_path, "changes", "HEAD")["complete"]
    edit(tmp_path / table_path(), "Info(13)", "Info(14)")
    assert not report(tmp_path, "changes", "HEAD", status=1)["complete"]


@pytest.mark.parametrize(("old", "new"), [(".TypeConstraint", ".Constrain"), ("KernelDefB", "Mine::KernelDefB")])
def test_another_builder_is_unknown(tmp_path, old, new):
    tree_of(tmp_path, typed("Abs 13").replace(old, new), ["Abs 13"])
    assert report(tmp_path, "list")["registrations"][0]["constraints"] is None


def test_kernels_without_constraints_conflict(tmp_path):
    kernels = ["Abs 13 float", "Abs 13 double"]
    tree_of(
        tmp_path, "".join(map(defined, kernels)).replace("Builder()", "KernelDefBuilder().MayInplace(0, 0)"), kernels
    )
    assert "overlapping-opsets" in codes(report(tmp_path, "audit", status=1)["findings"])


def test_an_unread_call_hides_no_other(tmp_path):
    rare = "#ifdef HAVE_RARE\nKernelCreateInfo MakeRare() { return Elsewhere(); }\n#endif\n"
    code = rare + FACTORIES.replace(
        "  registry.Register(CreateSizeK", "  registry.Register(MakeRare());\n  registry.Register(CreateSizeK"
    )
    tree_of(tmp_path, typed("Abs 13") + code, ["Abs 13"])
    listing = report(tmp_path, "list")
    assert [row["since"] for row in listing["registrations"] if row["operator"] == "Size"] == [1, 13]
    assert "partly-known" in codes(listing["findings"])


def test_the_builder_for_custom_operators_is_no_providers(tmp_path):
    code = PRIVATE_TABLE.replace("Rows rows", "const OrtCustomOp* rows")
    tree_of(tmp_path, typed("Abs 13"), ["Abs 13"], {"onnxruntime/core/session/custom_ops.cc": code})
    assert report(tmp_path, "list")["findings"] == []


def test_without_a_cpu_provider_the_cpu_is_unknown(tmp_path):
    said = kregmod(write_kernels(tmp_path, cuda=["Size 13"]), "coverage", "--opset", "21").stdout
    assert "lacks 1 operator for which the CPU's kernels are unknown" in " ".join(said.split())


def test_a_revision_exists_once_the_trees_onnx_has_it(tmp_path):
    kernels = ["Attention 24", "Range 27"]
    tree_of(tmp_path, "".join(map(defined, kernels)), kernels)
    assert "Attention 25" not in kregmod(tmp_path, "audit").stdout
    edit(tmp_path / "cmake/deps.txt", "1.22", "1.23")
    assert "Attention 25" in kregmod(tmp_path, "audit", status=1).stdout


@pytest.mark.parametrize(("default", "has_row"), [("ON", True), ("OFF", False)])
def test_the_documented_build_is_the_trees_own(tmp_path, default, has_row):
    cmake = f'option(onnxruntime_USE_RARE_OPS "Rare" {default})\nif (onnxruntime_USE_RARE_OPS)\n'
    cmake += "  add_compile_definitions(ENABLE_RARE_OPS)\nendif()\n"
    caller = "void All() {\n#ifdef ENABLE_RARE_OPS\n  Register();  // kCpuExecutionProvider\n#endif\n}\n"
    tree_of(tmp_path, typed("Abs 13"), ["Abs 13"], {PAGE: page(), "cmake/CMakeLists.txt": cmake, "all.cc": caller})
    kregmod(tmp_path, "docs")
    assert ("|Abs|" in (tmp_path / PAGE).read_text()) == has_row


ROW = ABS + "13+|**T** = tensor(float)|"


@pytest.mark.parametrize("text", [page(ROW, ROW), page().partition("\n")[0]], ids=["doubled", "heading alone"])
def test_docs_mends_a_section(tmp_path, text):
    tree_of(tmp_path, typed("Abs 13"), ["Abs 13"], {PAGE: text})
    kregmod(tmp_path, "docs", "--check", status=1)
    kregmod(tmp_path, "docs")
    assert (tmp_path / PAGE).read_text() == page(ROW)


def test_a_row_that_cannot_be_written_fails_the_check(tmp_path):
    tree_of(tmp_path, typed("kMSDomain:Swirl 1"), ["kMSDomain:Swirl 1"], {PAGE: page()})
    assert "row-missing" in codes(report(tmp_path, "docs", "--check", status=1)["findings"])


@pytest.mark.parametrize(
    "others",
    [
        {"cmake/CMakeLists.txt": "if (NOT onnxruntime_SMALL)\n  add_compile_definitions(USE_ABS)\nendif()\n"},
        {"config.h": "#define USE_ABS 1\n"},
    ],
)
def test_a_switch_that_the_tree_may_define_keeps_its_row(tmp_path, others):
    tree_of(tmp_path, typed("Abs 13") + typed("Neg 13"), ["Abs 13", "Neg 13"], {PAGE: page(ROW), **others})
    edit(tmp_path / table_path(), listed("Abs 13"), f"#ifdef USE_ABS\n{listed('Abs 13')}#endif\n")
    assert "row-not-derived" in codes(report(tmp_path, "docs")["findings"])
    assert ROW in (tmp_path / PAGE).read_text()


def test_a_function_that_is_also_called_in_another_way(tmp_path):
    code = FACTORIES.replace(
        "registry.Register(CreateSizeKernelInfo(13, wide));", "Add(CreateSizeVersionedKernelInfo(13, 18, 0));"
    )
    tree_of(tmp_path, typed("Abs 13") + code, ["Abs 13"])
    assert "partly-known" in codes(report(tmp_path, "list")["findings"])
