"""Writes kregmod's table of ONNX's operator revisions, from the installed `onnx` package."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from pathlib import Path

import onnx

TABLE = Path(__file__).resolve().parents[1] / "src" / "kregmod" / "kernels" / "onnx_revisions.json"
DOMAINS = {"": "ai.onnx", "ai.onnx.ml": "ai.onnx.ml"}

Revisions = dict[str, dict[int, str | None]]


def element_types(schema: onnx.defs.OpSchema) -> str:
    """Those that any input or output may have."""
    constraints = {item.type_param_str: item.allowed_type_strs for item in schema.type_constraints}
    found = set()
    for parameter in (*schema.inputs, *schema.outputs):
        for allowed in constraints.get(parameter.type_str, [parameter.type_str]):
            found.update(re.findall(r"\b\w+\b(?!\()", allowed))
    return " ".join(sorted(found))


def revisions() -> Revisions:
    """For each `domain:operator`, the element types of each revision; None for one that deprecates it."""
    found: Revisions = defaultdict(dict)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain in DOMAINS:
            types = None if schema.deprecated else element_types(schema)
            found[f"{DOMAINS[schema.domain]}:{schema.name}"][schema.since_version] = types
    return found


def table_text(operators: Revisions) -> str:
    """One operator a line. A revision gives the number of its set of types."""
    type_sets: list[str] = []
    rows = []
    for operator in sorted(operators):
        numbered: dict[int, int | None] = {}
        for version, types in sorted(operators[operator].items()):
            if types is not None and types not in type_sets:
                type_sets.append(types)
            numbered[version] = None if types is None else type_sets.index(types)
        rows.append(f'    "{operator}": {json.dumps(numbered)}')
    lines = [
        "{",
        '  "generated_by": "scripts/generate_opsets.py",',
        f'  "onnx": "{onnx.__version__}",',
        '  "operators": {',
        ",\n".join(rows),
        "  },",
        '  "type_sets": [',
        ",\n".join(f'    "{types}"' for types in type_sets),
        "  ]",
        "}",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TABLE.write_text(table_text(revisions()), encoding="ascii", newline="\n")
