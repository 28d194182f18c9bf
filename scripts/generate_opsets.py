"""Writes kregmod's table of ONNX's operator revisions, from the installed `onnx` package.

It installs each older release into a temporary folder, to see which revisions that one had.
"""

from __future__ import annotations

import difflib
import json
import subprocess
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from onnx.defs import OpSchema

TABLE = Path(__file__).resolve().parents[1] / "src" / "kregmod" / "kernels" / "onnx_revisions.json"
DOMAINS = {"": "ai.onnx", "ai.onnx.ml": "ai.onnx.ml"}
OLDEST_INSTALLABLE = 18  # the opset of ONNX 1.13; older releases have no wheels for Python 3.11
LIST_SCHEMAS = """
import onnx.onnx_cpp2py_export.defs as defs
for schema in defs.get_all_schemas_with_history():
    print(schema.domain, schema.name, schema.since_version, sep=":")
"""


def parts(schema: OpSchema) -> dict[str, list[str]]:
    """All that a revision says but the allowed types, word by word, under the name of each part."""
    found = {"the description": (schema.doc or "").split()}
    for kind, parameters in (("input", schema.inputs), ("output", schema.outputs)):
        for place, item in enumerate(parameters):
            form = f"(number {place}, {item.type_str}, {item.option.name.lower()})"
            if item.option == OpSchema.FormalParameterOption.Variadic:
                form += f" at least {item.min_arity}, {'of one type' if item.is_homogeneous else 'of any types'}"
            found[f"the {kind} {item.name}"] = f"{form} {item.description}".split()
    for name, item in sorted(schema.attributes.items()):
        default = onnx.helper.get_attribute_value(item.default_value) if item.default_value.name else None
        form = f"({item.type.name.lower()}, {'required' if item.required else f'default {default}'})"
        found[f"the attribute {name}"] = f"{form} {item.description}".split()
    return found


def word_diff(before: list[str], after: list[str]) -> Iterator[str]:
    """A line for each place, as `git diff --word-diff` marks it, with a few words around it."""
    for group in difflib.SequenceMatcher(None, before, after, autojunk=False).get_grouped_opcodes(4):
        pieces = []
        for kind, start, end, new_start, new_end in group:
            old, new = (
                textwrap.shorten(" ".join(words), 600) for words in (before[start:end], after[new_start:new_end])
            )
            pieces.append(old if kind == "equal" else (old and f"[-{old}-]") + (new and f"{{+{new}+}}"))
        yield " ".join(filter(None, pieces))


def changes(earlier: OpSchema, schema: OpSchema) -> dict[str, list[str]]:
    """Each change other than an added type, with the words that go and come."""
    before, after = parts(earlier), parts(schema)
    found = {}
    for part in {**after, **before}:
        if before.get(part) != after.get(part):
            verb = "adds" if part not in before else "drops" if part not in after else "changes"
            found[f"{verb} {part}"] = list(word_diff(before.get(part, []), after.get(part, [])))
    return found | {change: [] for change in dropped_types(earlier, schema)}


def dropped_types(earlier: OpSchema, schema: OpSchema) -> Iterator[str]:
    allowed = {item.type_param_str: set(item.allowed_type_strs) for item in schema.type_constraints}
    for item in earlier.type_constraints:
        if item.type_param_str not in allowed:
            yield f"drops the type variable {item.type_param_str}"
        elif lost := set(item.allowed_type_strs) - allowed[item.type_param_str]:
            yield f"drops {' and '.join(sorted(lost))} from {item.type_param_str}"


def late_revisions() -> dict[str, int]:
    """Those that a release lacked although it had their opset, each with the opset of the first release that has it."""
    newest_patches = {row[2]: row[0] for row in onnx.helper.VERSION_TABLE if row[2] >= OLDEST_INSTALLABLE}
    late = {}
    for opset, release in newest_patches.items():
        with TemporaryDirectory() as folder:
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
            subprocess.run([*pip, f"onnx=={release}"], check=True)
            Path(folder, "onnx", "__init__.py").write_text("")  # it needs the NumPy and protobuf of its time
            present = subprocess.check_output([sys.executable, "-c", LIST_SCHEMAS], cwd=folder, text=True).split()
        for schema in onnx.defs.get_all_schemas_with_history():
            is_due = not schema.domain and schema.since_version <= opset
            if is_due and f":{schema.name}:{schema.since_version}" not in present:
                late[f"{schema.name} {schema.since_version}"] = opset + 1
    return dict(sorted(late.items()))


def table_text(late: dict[str, int]) -> str:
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
                changes(earlier, schema),
            ]
            rows.append("    " + json.dumps(row, separators=(",", ":")))
    lines = [
        "{",
        '  "generated_by": "scripts/generate_opsets.py",',
        f'  "onnx": "{onnx.__version__}",',
        '  "notice": "The changes quote the operator schemas of ONNX, (c) ONNX Project Contributors, Apache-2.0.",',
        f'  "late": {json.dumps(late)},',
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
    TABLE.write_text(table_text(late_revisions()), encoding="ascii", newline="\n")
