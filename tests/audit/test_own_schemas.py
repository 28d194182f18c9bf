"""`audit` and `sync` do not offer a type that the schema of one of ONNX Runtime's own operators forbids."""

import pytest

from auditing import audited
from support import report
from typed_trees import tensors, tree_of, typed

SCHEMAS = "onnxruntime/core/graph/contrib_ops/defs.cc"
PAGE = "docs/ContribOperators.md"
FLOAT = '.TypeConstraint("T", {"tensor(float)",\n "tensor(double)"}, "Floats.")'
BOTH = FLOAT.replace("double", "bfloat16")
DOCUMENTED = """### <a name="com.microsoft.Soft"></a>
#### Inputs
<dt><tt>X</tt> : T</dt>
#### Type Constraints
<dt><tt>T</tt> : tensor(float), tensor(double)</dt>
"""


@pytest.mark.parametrize(
    ("operator", "files", "is_forbidden"),
    [
        ("kMSDomain:Soft", {PAGE: DOCUMENTED}, True),
        ("kMSDomain:Soft", {SCHEMAS: f"ONNX_MS_OPERATOR_SET_SCHEMA(Soft, 1, OpSchema(){FLOAT});"}, True),
        ("kMSDomain:Soft", {SCHEMAS: f"ONNX_CONTRIB_OPERATOR_SCHEMA(Soft).SetDomain(kMSDomain){FLOAT};"}, True),
        ("Soft", {SCHEMAS: f"ONNX_CONTRIB_OPERATOR_SET_SCHEMA(\r\n    Soft, 1, OpSchema(){FLOAT});"}, True),
        ("Soft", {SCHEMAS: f"ONNX_CONTRIB_OPERATOR_SET_SCHEMA(Soft, 1, OpSchema(){BOTH});"}, False),
        ("Soft", {SCHEMAS: f"ONNX_CONTRIB_OPERATOR_SET_SCHEMA(Soft, 2, OpSchema(){FLOAT});"}, False),
        ("Soft", {SCHEMAS: f"ONNX_CONTRIB_OPERATOR_SET_SCHEMA(Softer, 1, OpSchema(){FLOAT});"}, False),
        ("Soft", {SCHEMAS: f"ONNX_MS_OPERATOR_SET_SCHEMA(Soft, 1, OpSchema(){FLOAT});"}, False),
        ("Soft", {SCHEMAS: f"ONNX_CONTRIB_OPERATOR_SCHEMA(Soft).FillUsing(A);\nvoid B(S s) {{ s{FLOAT}; }}"}, False),
        ("kMSDomain:Soft", {PAGE: DOCUMENTED, SCHEMAS: f"ONNX_MS_OPERATOR_SET_SCHEMA(Soft, 1, S(){BOTH});"}, False),
    ],
)
def test_a_kernel_in_no_table(tmp_path, operator, files, is_forbidden):
    registered = f"{operator} 1 float"
    tree_of(tmp_path, typed(registered) + typed(f"{operator} 1 BFloat16", tensors("BFloat16")), [registered], files)
    note = "note[never-registered] defined but in no table; its schema does not allow the type"
    warning = "warning[never-registered] Soft is defined, but in no table"
    assert audited(tmp_path) == [f"{note if is_forbidden else warning}: Soft<BFloat16> 1+"]
    assert bool(report(tmp_path, "sync", "--all")["changes"]) != is_forbidden
