"""Writes kregmod's table of ONNX's operator revisions, from the installed `onnx` package."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import onnx
from onnx.defs import OpSchema

TABLE = Path(__file__).resolve().parents[1] / "src" / "kregmod" / "kernels" / "onnx_revisions.json"
DOMAINS = {"": "ai.onnx", "ai.onnx.ml": "ai.onnx.ml"}


def parts(schema: OpSchema) -> dict[str, object]:
    """All that a revision says but the allowed types, under the names by which people know each part."""
    found: dict[str, object] = {"the description": (schema.doc or "").split()}
    for kind, parameters in (("input", schema.inputs), ("output", schema.outputs)):
        for place, item in enumerate(parameters):
            found[f"the {kind} {item.name}"] = place, item.type_str, item.option
    for name, item in schema.attributes.items():
        default = item.default_value.SerializeToString()
        found[f"the attribute {name}"] = item.type, item.required, default
    return found


def changes(earlier: OpSchema, schema: OpSchema) -> Iterator[str]:
    before, after = parts(earlier), parts(schema)
    for part in {**after, **before}:
        if before.get(part) != after.get(part):
            yield f"{'adds' if part not in before else 'drops' if part not in after else 'changes'} {part}"


def table_text() -> str:
    """One revision a line. A type variable gives the number of its set of types."""
    histories = defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        if schema.domain in DOMAINS:
            histories[f"{DOMAINS[schema.domain]}:{schema.name}"].append(schema)
    type_sets: dict[str, int] = {}
    rows = []
    for operator, history in sorted(histories.items()):
        for earlier, schema in zip([history[0], *history], history, strict=False):
            variables = {
                item.type_param_str: type_sets.setdefault(
                    " ".join(sorted(item.allowed_type_strs)).replace(", ", ","), len(type_sets)
                )
                for item in schema.type_constraints
            }
            inputs, outputs = (
                [[item.name, item.type_str] for item in side] for side in (schema.inputs, schema.outputs)
            )
            row = [
                operator,
                schema.since_version,
                schema.deprecated,
                inputs,
                outputs,
                variables,
                [*changes(earlier, schema)],
            ]
            rows.append("    " + json.dumps(row, separators=(",", ":")))
    lines = [
        "{",
        '  "generated_by": "scripts/generate_opsets.py",',
        f'  "onnx": "{onnx.__version__}",',
        f'  "releases": {json.dumps({row[0]: row[2] for row in onnx.helper.VERSION_TABLE})},',
        '  "columns": ["operator", "version", "deprecated", "inputs", "outputs", "type variables", "changes"],',
        '  "revisions": [',
        ",\n".join(rows),
        "  ],",
        '  "type_sets": [',
        ",\n".join(f'    "{types}"' for types in type_sets),
        "  ]",
        "}",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TABLE.write_text(table_text(), encoding="ascii", newline="\n")
