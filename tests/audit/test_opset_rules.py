"""Opset ranges, and the table of ONNX's revisions."""

import json
import runpy
from importlib import import_module
from importlib.util import find_spec

import pytest

from auditing import audited, labels
from kernel_trees import defined, listed, write_kernels, write_provider
from kregmod.kernels import opsets
from support import PROJECT, kregmod, need, write


@pytest.mark.parametrize(
    ("kernels", "expected"),
    [
        (["Tanh 6-12", "Tanh 13"], []),
        (["Add 7-13", "Add 14"], []),  # a closed range may span revisions
        (["Upsample 7-8", "Upsample 9-9", "Tanh 13"], []),  # deprecated
        (["LayerNormalization 1-16", "LayerNormalization 17"], []),  # ONNX Runtime's own early schema
        (["Tanh 6-12", "Cos 7"], []),  # the tree ends at opset 12
        (["kMSDomain:Gelu 1", "Affine 1"], []),
        (["Abs 6-12 float", "Abs 6-12 double", "Abs 13"], []),
        (["Abs 6-12 float", "Abs 13 float_float"], []),
        (["Tanh 6-11", "Tanh 13"], ["note[opset-gap]"]),
        (["kMSDomain:Gelu 1-1", "kMSDomain:Gelu 3"], ["warning[opset-gap]"]),
        (["Add 7-12", "Add 14"], ["warning[missed-revision]", "warning[opset-gap]"]),
        (["Tanh 6", "Tanh 13"], ["note[open-range-superseded]"]),
        (["Add 7", "Add 14"], ["warning[missed-revision]", "warning[open-range-superseded]"]),
        (["Tanh 6-10", "Cos 7", "Clip 12"], ["note[last-range-closed]"]),
        (["Tanh 6-12", "Abs 13"], ["warning[missed-revision]"]),
        (["Less 7-12 float", "Less 9-12 int32_t"], ["note[uneven-ranges]"]),
        (["Tanh 7"], ["warning[no-matching-node]"]),
        (["Tanh 12-6", "Tanh 13"], ["warning[no-matching-node]"]),
        (["Tanh 6-12 BFloat16", "Tanh 13 BFloat16"], ["note[no-matching-node]"]),
        (["Tanh 13", "Abs 99"], ["note[no-matching-node]"]),
        (["Abs 6-12 float", "Abs 6-12 double", "Abs 13 float"], ["warning[type-dropped]"]),
        (["kMLDomain:LabelEncoder 2", "kMLDomain:TreeEnsemble 5"], ["warning[missed-revision]"]),
    ],
)
def test_ranges(kernels, expected, tmp_path):
    assert labels(write_kernels(tmp_path, cpu=kernels)) == expected


def test_open_ranges_that_exclude_each_other(tmp_path):
    def either(spelled):
        return f"#if OLD\n{spelled('Tanh 6')}#else\n{spelled('Tanh 13')}#endif\n"

    assert labels(write_provider(tmp_path, either(defined), either(listed))) == []


def test_channels_last_kernel_needs_a_schema_of_the_tree(tmp_path):
    write_kernels(tmp_path, cuda=["kMSInternalNHWCDomain:Conv 1-10", "kMSInternalNHWCDomain:Conv 11"])
    assert labels(tmp_path) == []
    schemas = "  // REGISTER_NHWC_SCHEMA(fn, Conv, 1);\n  REGISTER_NHWC_SCHEMA(fn, Conv, 11);\n"
    (finding,) = audited(write(tmp_path, {"graph/internal_nhwc_onnx_schemas.cc": schemas}))
    assert finding.startswith("warning[no-matching-node]")
    assert finding.endswith("Conv 1-10")


def test_says_where_a_node_falls_back(tmp_path):
    write_kernels(tmp_path, cpu=["Tile 6-12", "Tile 13"], cuda=["Tile 6", "Abs 6"])
    assert sorted(audited(tmp_path)) == [
        "warning[missed-revision] cuda has no kernel for these newer revisions, so their nodes fall back to the CPU "
        "or fail (2): Tile 13, Abs 13",
    ]
    assert audited(tmp_path, opset=12) == []
    assert "knows ONNX up to opset" in kregmod(tmp_path, "audit", "--opset", "999", status=2).stderr


@pytest.fixture
def onnx():
    need(find_spec("onnx"), "the onnx package")
    return import_module("onnx")


def test_table_agrees_with_onnx(onnx):
    """By another way than the generator's: the schema that ONNX itself picks for a model of each opset."""
    compared = 0
    for constant, domain, newest in (
        ("kOnnxDomain", "", min(opsets.newest_known("ai.onnx"), onnx.defs.onnx_opset_version())),
        ("kMLDomain", "ai.onnx.ml", min(opsets.newest_known("ai.onnx.ml"), onnx.defs.onnx_ml_opset_version())),
    ):
        for schema in onnx.defs.get_all_schemas():
            for opset in range(1, newest + 1) if schema.domain == domain else ():
                revision = opsets.revision_at(opsets.revisions(constant, schema.name), opset)
                if not onnx.defs.has(schema.name, opset, domain):
                    assert revision is None or not revision.is_onnx
                    continue
                real = onnx.defs.get_schema(schema.name, opset, domain)
                is_deprecated = real.deprecated and schema.name != "GroupNormalization"  # ONNX Runtime patches that
                assert (revision.version, revision.is_deprecated) == (real.since_version, is_deprecated), schema.name
                compared += 1
    assert compared > 3000


def test_table_is_what_the_generator_writes(
    onnx,
):
    generator = runpy.run_path(str(PROJECT / "scripts/generate_opsets.py"))
    stored = json.loads(generator["TABLE"].read_text())
    fresh = json.loads(generator["table_text"](stored["late"]))
    known = {(operator, version): variables for operator, version, _, _, _, variables, _ in fresh["revisions"]}
    for operator, version, _, _, _, variables, _ in stored["revisions"]:
        for name, number in known.get((operator, version), {}).items():
            assert stored["type_sets"][variables[name]] == fresh["type_sets"][number]
    assert stored == fresh or stored["onnx"] != onnx.__version__
