"""Reports for programs. docs/integrations.md describes each."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kregmod.engine.patch import first_changed_line
from kregmod.engine.plan import Plan
from kregmod.messages import Finding, Message
from kregmod.messages.engine import PENDING
from kregmod.report.text import describe_change, printable, total_counts
from kregmod.version import __version__
from kregmod.workspace.tree import Tree

FORMAT_VERSION = 1
_SARIF_LEVELS = {"note": "note", "warning": "warning", "refusal": "error", "error": "error"}
_GITHUB_LEVELS = _SARIF_LEVELS | {"note": "notice"}


def to_json(root: Path, **fields: Any) -> str:
    return json.dumps({"version": FORMAT_VERSION, "root": str(root), **fields}, indent=2)


def finding_objects(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [finding._asdict() for finding in findings]


def plan_fields(plan: Plan, *, written: bool) -> dict[str, Any]:
    changes = [
        {"path": change.path, "new": change.before is None, "counts": dict(change.counts)}
        for change in sorted(plan.changes, key=lambda change: change.path)
    ]
    return {
        "written": written,
        "tables": plan.tables,
        "totals": dict(total_counts(plan)),
        "changes": changes,
        "findings": finding_objects(plan.findings),
    }


def with_pending(plan: Plan) -> list[Finding]:
    """The findings, and one for each change."""
    pending = [
        PENDING.at(
            change.path, (first_changed_line(change), 1), f"kregmod would change this: {describe_change(plan, change)}"
        )
        for change in plan.changes
    ]
    return sorted([*plan.findings, *pending])


def to_sarif(tree: Tree, findings: Sequence[Finding], messages: Mapping[str, Message]) -> str:
    def text(value: str) -> dict[str, str]:
        # In SARIF's plain text, brackets make links and braces make placeholders.
        escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
        return {"text": printable(value).translate(str.maketrans(escapes))}

    rules = [
        {"id": code, "shortDescription": text(messages[code].summary), "help": text(messages[code].remedy)}
        for code in sorted({finding.code for finding in findings} & messages.keys())
    ]
    results = [
        {
            "ruleId": finding.code,
            "level": _SARIF_LEVELS[finding.severity],
            "message": text(f"{finding.cause}. {finding.remedy}"),
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {
                            "uri": quote(os.fsencode(tree.patch_prefix + finding.path)),
                            "uriBaseId": "%SRCROOT%",
                        },
                        "region": {"startLine": finding.line, "startColumn": finding.column},
                    }
                }
            ],
        }
        for finding in findings
    ]
    run = {"tool": {"driver": {"name": "kregmod", "version": __version__, "rules": rules}}, "results": results}
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def github_lines(tree: Tree, findings: Sequence[Finding]) -> Iterator[str]:
    def escaped(value: str, special: str = "") -> str:
        return printable("".join(f"%{ord(char):02X}" if char in "%\r\n" + special else char for char in value))

    for finding in findings:
        place = f"file={escaped(tree.patch_prefix + finding.path, ':,')},line={finding.line},col={finding.column}"
        message = escaped(f"{finding.cause}. {finding.remedy}")
        yield f"::{_GITHUB_LEVELS[finding.severity]} {place},title=kregmod {escaped(finding.code, ':,')}::{message}"


def lintrunner_line(path: str | None, line: int | None, name: str, description: str, code: str) -> str:
    """Never with a `replacement`: lintrunner keeps only the last fix to a file, and cannot create files."""
    fields = {"path": path, "line": line, "char": None, "code": code, "severity": "error", "name": name}
    return json.dumps({**fields, "description": printable(description)})
