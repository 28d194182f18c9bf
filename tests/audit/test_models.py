"""`coverage --model` and `coverage --types`."""

import sys

import onnx
import pytest
from onnx import parser

from kernel_trees import class_name, listed, ops_path, provider_name, source, table, table_path
from kregmod.kernels.registry import read_registry
from kregmod.models.matching import Matcher
from kregmod.report.coverage import model_object
from kregmod.workspace.tree import open_tree
from support import kregmod, report, shown, write
from typed_trees import PAGE, PRIVATE_TABLE, page, tensors, tree_of, typed

FLOAT, WIDE, HALF = tensors("float"), tensors("float", "double"), tensors("float", "MLFloat16")
CPU = {
    **dict.fromkeys(["Tan 7", "Elu 6-21", "Elu 22", "Sin 7", "Relu 14", "Affine 1", "Sign 13"], FLOAT),
    **dict.fromkeys(["kMSDomain:Soft 1", "kMSDomain:Gelu 1", "kMSDomain:Undescribed 1"], FLOAT),
    **dict.fromkeys(["Abs 13", "Size 13-20", "Exp 13", "Sub 14", "Mul 14", "Where 16", "Less 13"], WIDE),
    **dict.fromkeys(["Softplus 1", "Tanh 13", "Clip 13"], WIDE),
    "Neg 13": "TypesOfTheDevice()",
}
UNTYPED = ["If 16-21", "Loop 16-21", "Scan 16-21", "Cast 13-22", "CastLike 15-22", "Identity 16-21"]
UNTYPED += ["SequenceConstruct 11", "SequenceAt 11", "OptionalGetElement 18", "kMLDomain:DictVectorizer 1"]
CUDA = {"Abs 13": HALF, "Size 13": FLOAT, "Tanh 13": FLOAT, "kMSInternalNHWCDomain:GlobalMaxPool 1": FLOAT}
CUDA["Sign 13"] = "TypesOfTheDevice()"
OWN = {
    "docs/ContribOperators.md": "".join(
        f'### <a name="com.microsoft.{name}"></a>\n#### Inputs\n<dt><tt>X</tt> : T</dt>\n'
        "#### Outputs\n<dt><tt>Y</tt> : T</dt>\n"
        "#### Type Constraints\n<dt><tt>T</tt> : tensor(float), tensor(double), tensor(float16)</dt>\n"
        for name in ("Soft", "Gelu")
    ),
    PAGE: page("|Affine|*in* X:**T**<br> *out* Y:**T**|1+|**T** = tensor(float)|"),
    "onnxruntime/core/graph/defs.cc": "ONNX_MS_OPERATOR_SET_SCHEMA(Gelu, 1, OpSchema().FunctionBody(kBody));\n"
    "ONNX_CONTRIB_OPERATOR_SET_SCHEMA(Affine, 1, OpSchema());\n"
    "ONNX_CONTRIB_OPERATOR_SET_SCHEMA(Affine, 10, OpSchema().Deprecate());\n",
}
FLAGGED = """
KernelCreateInfo CreateAbsKernelInfo(bool wide) {
  std::vector<MLDataType> types{DataTypeImpl::GetTensorType<float>()};
  if (wide) types.push_back(DataTypeImpl::GetTensorType<int64_t>());
  return {KernelDefBuilder().SetName("Abs").SetDomain(kOnnxDomain).SinceVersion(13).Provider(kCpuExecutionProvider)
              .TypeConstraint("T", types).Build(), Create};
}
void RegisterMore(KernelRegistry& registry, bool wide) { registry.Register(CreateAbsKernelInfo(wide)); }
"""
FUNCTION = '<domain: "mine", opset_import: ["": 18, "mine": 1]>'


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    definitions = "".join(typed(*item) for item in CPU.items())
    definitions += "".join(typed(kernel).replace(f'.TypeConstraint("T", {FLOAT})', "") for kernel in UNTYPED)
    cuda = {
        ops_path("cuda"): source("".join(typed(*item) for item in CUDA.items()).replace("kCpu", "kCuda")),
        table_path("cuda"): table("".join(listed(kernel, "cuda") for kernel in CUDA)),
    }
    return tree_of(tmp_path_factory.mktemp("tree"), definitions, [*CPU, *UNTYPED], OWN | cuda)


def model(inputs, nodes, opset=18, functions=""):
    """It has no types but those of its inputs."""
    imports = f'"": {opset}, "com.microsoft": 1, "ai.onnx.ml": 1, "mine": 1'
    text = f"<ir_version: 10, opset_import: [{imports}]> main ({inputs}) => (y) {{ {nodes} }} {functions}"
    return parser.parse_model(text)


@pytest.fixture
def saved(tmp_path):
    def save(proto, name="model.onnx"):
        return write(tmp_path, {name: proto if isinstance(proto, bytes) else proto.SerializeToString()}) / name

    return save


@pytest.fixture
def lacks(matcher, saved):
    """The operator, detail and outcome of each node that has no kernel, or may have none, as the JSON has them."""

    def judge(proto, provider="cpu"):
        (result,) = map(model_object, matcher.judge(str(saved(proto)), [provider_name(provider)]))
        return [(node["operator"], node["detail"], node["outcome"]) for node in result["nodes"] if node["cause"]]

    return judge


NO_DOUBLE = "no kernel for T: double; it has float"
NO_TAN = [("Tan", NO_DOUBLE, "fails")]
NO_OPERATOR = "no kernel for the operator"


@pytest.mark.parametrize(("element", "expected"), [("float", []), ("float16", []), ("double", NO_TAN)])
@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        ("T x", "y = Tan(x)"),
        ("T x", "y = Tan(b) b = Abs(a) a = Identity(x)"),
        ("T x", "a = Clip(x, , x) y = Tan(a)"),
        ("T x", "s = SequenceConstruct(x, x) i = Constant<value_int = 0>() a = SequenceAt(s, i) y = Tan(a)"),
        ("optional(T) x", "a = OptionalGetElement(x) y = Tan(a)"),
        (
            "T x, bool c",
            "y = If(c)<then_branch = t () => (a) { a = Tan(x) }, else_branch = e () => (b) { b = Abs(x) }>",
        ),
        ("T x, int64 n", "r = Loop(n, , x)<body = b (i, bool c, v) => (c, w) { w = Abs(v) }> y = Tan(r)"),
        ("T x", "y = Scan(x)<num_scan_inputs = 1, body = b (v) => (w) { w = Tan(v) }>"),
        ("T x", "y = mine.Outer(x)"),
    ],
)
def test_types_are_followed_through_a_model(lacks, inputs, nodes, element, expected):
    functions = f"{FUNCTION} Outer (a) => (b) {{ b = mine.Inner(a) }} {FUNCTION} Inner (a) => (b) {{ b = Tan(a) }}"
    assert lacks(model(inputs.replace("T", f"{element}[2]"), nodes, functions=functions)) == expected


def test_the_type_of_a_map(lacks):
    nodes = "a = ai.onnx.ml.DictVectorizer<int64_vocabulary = [1]>(x) y = Tan(a)"
    assert lacks(model("map(int64, double[]) x", nodes)) == NO_TAN


@pytest.mark.parametrize(("given", "expected"), [("", NO_TAN), ("<to = 1>", [])])
def test_the_default_of_a_functions_attribute(lacks, given, expected):
    function = f"{FUNCTION} Own <to: int = 11> (a) => (b) {{ c = Cast<to: int = @to>(a) b = Tan(c) }}"
    assert lacks(model("float[2] x", f"y = mine.Own{given}(x)", functions=function)) == expected


def test_an_overload_may_call_another(lacks):
    functions = f"{FUNCTION} Own (a) => (b) {{ b = Tan(a) }} {FUNCTION} Own (a) => (b) {{ b = mine.Own(a) }}"
    proto = model("double[2] x", "y = mine.Own(x)", functions=functions)
    proto.functions[1].overload = proto.graph.node[0].overload = "outer"
    assert lacks(proto) == NO_TAN


def test_the_long_name_of_onnxs_domain(lacks):
    proto = model("float[2] x", "a = ai.onnx.Cast<to = 11>(x) b = ai.onnx.Mish(a) y = ai.onnx.Tan(b)")
    proto.opset_import[0].domain = "ai.onnx"
    assert lacks(proto) == NO_TAN


@pytest.mark.parametrize(
    ("element", "opset", "expected"),
    [
        ("double", 18, []),  # as a function
        ("double", 17, [("Elu", NO_DOUBLE, "fails")]),  # ONNX has its body from 18 on
        ("double", 22, [("Elu", NO_DOUBLE, "fails")]),  # an operator of that body was revised
        ("float16", 9, []),  # through casts
    ],
)
def test_an_operator_is_a_function_only_where_its_body_holds(lacks, element, opset, expected):
    assert lacks(model(f"{element}[2] x", "y = Elu(x)", opset)) == expected


def test_the_node_of_a_function_that_has_no_kernel_is_named(tree, saved):
    path = saved(model("float[2] x", "y = Softsign(x)"))
    output = kregmod(tree, "coverage", "--model", path, "--provider", "cpu", status=1).stdout
    assert f"Softsign, 1 node (y): its function has Add, with {NO_OPERATOR}\n      the model fails to load" in output


@pytest.mark.parametrize(
    ("element", "node", "opset", "detail", "outcome"),
    [
        ("float", "Cos(x)", 18, NO_OPERATOR, "fails"),
        ("float", "mine.Absent(x)", 18, NO_OPERATOR, "fails"),
        ("float", "Gelu(x)", 13, NO_OPERATOR, "fails"),
        ("float", "Sin(x)", 22, "no kernel for revision 22; it has 7+", "fails"),
        ("float", "Abs(x)", 12, "no kernel for revision 6; it has 13+", "fails"),
        ("float", "Abs(x)", 40, "the model has opset 40, and the tree's ONNX 1.22 ends at 27", "fails"),
        ("float", "Upsample(x, x)", 11, "it is deprecated at opset 10", "fails"),
        ("float", "Affine(x)", 13, "it is deprecated at opset 10", "fails"),
        ("int32", "Tan(x)", 18, "its schema does not allow T = int32", "fails"),
        ("int32", "com.microsoft.Soft(x)", 18, "its schema does not allow T = int32", "fails"),
        ("double", "com.microsoft.Soft(x)", 18, NO_DOUBLE, "fails"),
        ("double", "Affine(x)", 9, NO_DOUBLE, "fails"),
        (
            "double",
            "com.microsoft.Gelu(x)",
            18,
            "it has no kernel, but the tree's C++ may define it as a function",
            None,
        ),
        ("float", "com.microsoft.Undescribed(x)", 18, "no page of the tree describes its inputs", None),
        ("float", "Neg(x)", 18, "kregmod cannot read", None),
    ],
)
def test_each_cause(lacks, element, node, opset, detail, outcome):
    ((_, said, happens),) = lacks(model(f"{element}[2] x", f"y = {node}", opset))
    assert (said[: len(detail)], happens) == (detail, outcome)


def test_an_unknown_type_is_not_guessed(lacks):
    unknown = [("Tan", "the type of T is neither in the model nor inferred", None)]
    assert lacks(model("float[2] x", "a = mine.Absent(x) y = Tan(a)"))[1:] == unknown
    proto = model("float[2] x", "y = Tan(x)")
    proto.graph.input[0].type.tensor_type.elem_type = 200  # of a later ONNX
    assert lacks(proto) == unknown


def test_a_provider_that_is_partly_known(tmp_path, saved):
    folder = tree_of(tmp_path / "tree", typed("Abs 13") + PRIVATE_TABLE, ["Abs 13"])
    (result,) = report(folder, "coverage", "--model", saved(model("float[2] x", "a = Abs(x) y = Cos(a)")))["models"]
    assert (result["verdict"], [node["cause"] for node in result["nodes"]]) == ("unknown", [None, "unknown"])


def test_what_falls_back_to_the_cpu(lacks):
    nodes = "a = Abs(x) b = Tanh(a) c = Tan(b) d = Cos(c) y = GlobalMaxPool(f)"
    assert lacks(model("float16[2] x, float[1, 1, 2] f", nodes), "cuda") == [
        ("Tanh", "no kernel for T: float16; it has float", "cpu"),
        ("Tan", NO_OPERATOR, "cpu"),
        ("Cos", NO_OPERATOR, "fails"),
    ]


def test_the_report_groups_nodes_and_says_how_to_mend(tree, saved):
    path = saved(model("float[2] x", "a = Abs(x) b = Size(a) c = Size(a) d = Size(a) y = Size(a)", 19))
    assert kregmod(tree, "coverage", "--model", path, "--provider", "cuda", status=1).stdout.splitlines() == [
        f"{path} on cuda: 1 of 5 nodes with a kernel",
        "  Size, 4 nodes (b, c, d, ...): no kernel for revision 19; it has 13+",
        "      falls back to the CPU",
        f"      nearest kernel: {shown(ops_path('cuda'))}:4",
        "      try: kregmod bump Size --provider cuda --opset 19",
        "",
        "A provider can still decline a node that it has a kernel for, and optimizers change a graph first.",
    ]


def test_bump_is_not_advised_where_the_types_would_not_do(tree, saved):
    path = saved(model("double[2] x", "y = Size(x)", 19))
    (result,) = report(tree, "coverage", "--model", path, "--provider", "cuda", status=1)["models"]
    assert [(node["cause"], node["command"]) for node in result["nodes"]] == [("revision", None)]


def test_several_models_and_providers(tree, saved):
    paths = [str(saved(model("float[2] x", f"y = {name}(x)"), f"{name}.onnx")) for name in ("Sign", "Tan")]
    results = report(tree, "coverage", "--model", paths[0], "--model", paths[1], status=1)["models"]
    assert [(item["path"], item["provider"], item["verdict"]) for item in results] == [
        (paths[0], "kCpuExecutionProvider", "runs"),
        (paths[0], "kCudaExecutionProvider", "unknown"),
        (paths[1], "kCpuExecutionProvider", "runs"),
        (paths[1], "kCudaExecutionProvider", "no-kernel"),
    ]
    kregmod(tree, "coverage", "--model", paths[0])


def test_external_weights_need_not_be_there(lacks):
    proto = model("", "y = Tan(w)")
    weights = proto.graph.initializer.add(name="w", data_type=onnx.TensorProto.DOUBLE, dims=[2])
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="absent.bin")
    assert lacks(proto) == NO_TAN


def test_names_stay_text(tree, saved):
    proto = model("float[2] x", "y = Cos(x)")
    proto.graph.node[0].name = "a|<b>[c]\n\x1b??"
    arguments = "coverage", "--provider", "cpu", "--model"
    row = kregmod(tree, *arguments, saved(proto), "--format", "markdown", status=1).stdout.splitlines()[4]
    assert row.startswith("| Cos, 1 node (a&#124;&#60;b&#62;&#91;c&#93;&#92;n&#92;x1b??) | no kernel")
    not_utf8 = saved(proto.SerializeToString().replace(b"??", b"\xff\xfe"))
    assert r"\n\x1b\xff\xfe" in kregmod(tree, *arguments, not_utf8, status=1).stdout


WHOLE = model("float[2] x", "y = Abs(x)").SerializeToString()
BRANCHES = "then_branch = t () => (a) { a = mine.Own(c) }, else_branch = e () => (b) { b = Not(c) }"
RECURSIVE = model("bool x", "y = mine.Own(x)", functions=f"{FUNCTION} Own (c) => (d) {{ d = If(c)<{BRANCHES}> }}")
BAD = {
    "empty": b"",
    "text": b"version https://example.org/spec\n",
    "cut": WHOLE[:20],
    "cycle": model("float[2] x", "a = Mul(x, y) y = Abs(a)"),
    "recursive": RECURSIVE,
}


@pytest.mark.parametrize("name", BAD)
def test_what_is_no_model(tree, saved, name):
    path = saved(BAD[name])
    assert f"{path} is no ONNX model, or is cut short" in kregmod(tree, "coverage", "--model", path, status=2).stderr


def test_without_the_onnx_package(tree, saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "[models]" in kregmod(tree, "coverage", "--model", saved(WHOLE), status=2).stderr
    assert report(tree, "coverage", "--types", "--operator", "Abs")["types"][0]["operator"] == "Abs"


def test_the_model_says_which_opset_counts(tree, saved):
    assert "takes no --opset" in kregmod(tree, "coverage", "--model", saved(WHOLE), "--opset", "9", status=2).stderr


def test_types_that_no_kernel_takes(tree):
    arguments = "coverage", "--types", "--opset", "13", "--operator", "Tanh", "--operator", "Sign", "--provider", "cuda"
    assert [(gap["operator"], gap["missing"], gap["cpu_has"]) for gap in report(tree, *arguments)["types"]] == [
        ("Sign", None, []),
        ("Tanh", ["tensor(bfloat16)", "tensor(double)", "tensor(float16)"], ["tensor(double)"]),
    ]
    assert [" ".join(line.split()) for line in kregmod(tree, *arguments).stdout.splitlines()[1:]] == [
        "Sign 13 cuda unknown",
        "Tanh 13 cuda T bfloat16, double, float16 (CPU: double)",
    ]
    row = kregmod(tree, *arguments, "--format", "markdown").stdout.splitlines()[-1]
    assert row == "| Tanh | 13 | cuda | T | bfloat16, double, float16 | double |"


def test_a_type_that_a_run_time_flag_adds_is_not_missing(tmp_path):
    tree_of(tmp_path, FLAGGED, [])
    arguments = "coverage", "--types", "--opset", "13"
    (gap,) = report(tmp_path, *arguments)["types"]
    assert (gap["with_flag"], "tensor(int64)" in gap["missing"]) == (["tensor(int64)"], False)
    assert "uint8; int64 without a run-time flag" in kregmod(tmp_path, *arguments).stdout


def test_a_domain_that_the_model_does_not_import(lacks):
    proto = model("float[2] x", "y = Abs(x)")
    del proto.opset_import[0]
    assert lacks(proto) == [("Abs", "the model imports no opset of its domain", None)]
    proto = model("float[2] x", "y = com.microsoft.Soft(x)")
    del proto.opset_import[1]
    assert lacks(proto) == []


@pytest.mark.parametrize("nodes", ["y = com.microsoft.Soft(x)", "y = Constant<value_int = 0>()"])
def test_an_opset_that_is_too_new_counts_without_a_node_of_it(lacks, nodes):
    assert [item[2] for item in lacks(model("float[2] x", nodes, 40))] == ["fails"]


def test_an_opset_that_the_tree_may_not_have(tmp_path, saved, lacks):
    folder = tree_of(tmp_path / "tree", typed("Abs 13"), ["Abs 13"], {"cmake/deps.txt": "onnx;archive/0123abc.zip;0\n"})
    for opset, verdict in ((13, "runs"), (14, "unknown")):
        path = saved(model("float[2] x", "y = Abs(x)", opset))
        assert report(folder, "coverage", "--model", path)["models"][0]["verdict"] == verdict
    proto = model("float[2] x", "y = Abs(x)")
    proto.opset_import[2].version = 9
    assert lacks(proto) == [("Abs", "the tree may not support opset 9 of ai.onnx.ml", None)]


def test_a_builder_that_is_not_written_out_has_a_name(tmp_path, saved):
    definition = f"SPECIALIZE({class_name('Abs 13')})\n"
    folder = tree_of(tmp_path / "tree", definition, ["Abs 13"])
    output = kregmod(folder, "coverage", "--model", saved(model("float[2] x", "y = Abs(x)"))).stdout
    assert "cannot read the builder that its macro makes" in output


@pytest.fixture(scope="module")
def matcher(tree):
    return Matcher(read_registry(open_tree([tree]), jobs=1))
