"""Reports for programs. docs/integrations.md describes each."""

import json
import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kregmod.engine.edits import first_changed_line
from kregmod.engine.planner import Plan
from kregmod.messages import Finding, Message
from kregmod.messages.engine import PENDING
from kregmod.report.text import describe_change, printable, total_counts
from kregmod.version import __version__
from kregmod.workspace.tree import Tree

FORMAT_VERSION = 1
_SARIF_LEVELS = {"note": "note", "warning": "warning", "refusal": "error", "error": "error"}
_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# In SARIF's plain text, brackets make links and braces make placeholders.
_SARIF_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
_GITHUB_LEVELS = _SARIF_LEVELS | {"note": "notice"}


def to_json(root: Path, found: Sequence[Finding] | None = None, /, **fields: Any) -> str:
    if found is not None:
        fields["findings"] = [finding._asdict() for finding in found]
    return json.dumps({"version": FORMAT_VERSION, "root": str(root), **fields}, indent=2)


def plan_fields(plan: Plan, *, written: bool) -> dict[str, Any]:
    changes = [
        {"path": change.path, "new": change.before is None, "counts": dict(change.counts)}
        | ({"deleted": True} if change.deletes else {})
        for change in sorted(plan.changes, key=lambda change: change.path)
    ]
    return {
        "written": written,
        "tables": plan.tables,
        "totals": total_counts(plan),
        "changes": changes,
        "findings": [finding._asdict() for finding in plan.findings],
    }


def with_pending(plan: Plan) -> list[Finding]:
    """The findings, and one for each change."""
    findings = list(plan.findings)
    for change in plan.changes:
        cause = f"kregmod would change this: {describe_change(plan, change)}"
        findings.append(PENDING.at(change.path, (first_changed_line(change), 1), cause))
    return sorted(findings)


def to_sarif(tree: Tree, findings: Sequence[Finding], messages: Mapping[str, Message]) -> str:
    results = [_sarif_result(tree, finding) for finding in _with_columns(tree, findings)]
    rules = [_sarif_rule(messages[code]) for code in sorted({finding.code for finding in findings} & messages.keys())]
    driver = {"name": "kregmod", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "columnKind": "utf16CodeUnits", "results": results}
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_text(value: str) -> dict[str, str]:
    return {"text": printable(value).translate(_SARIF_ESCAPES)}


def _sarif_rule(message: Message) -> dict[str, Any]:
    example = f"{message.remedy}\n\nBefore:\n\n```\n{message.before}\n```\n\nAfter:\n\n```\n{message.after}\n```"
    markdown = example.replace("{", "{{").replace("}", "}}")
    return {
        "id": message.code,
        "shortDescription": _sarif_text(message.summary.partition(". ")[0].removesuffix(".") + "."),
        "fullDescription": _sarif_text(f"{message.summary} {message.remedy}"),
        "help": _sarif_text(message.remedy) | {"markdown": markdown},
        "defaultConfiguration": {"level": _SARIF_LEVELS[message.severity]},
    }


def _sarif_result(tree: Tree, finding: Finding) -> dict[str, Any]:
    file = {"uri": quote(os.fsencode(tree.patch_prefix + finding.path)), "uriBaseId": "%SRCROOT%"}
    region = {"startLine": finding.line, "startColumn": finding.column}
    return {
        "ruleId": finding.code,
        "level": _SARIF_LEVELS[finding.severity],
        "message": _sarif_text(f"{finding.cause}. {finding.remedy}"),
        "locations": [{"physicalLocation": {"artifactLocation": file, "region": region}}],
    }


def _with_columns(tree: Tree, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A finding's column counts bytes, and an editor's counts UTF-16 code units."""
    lines_of = cache(lambda path: (tree.read(path) or b"").removeprefix(BOM_UTF8).split(b"\n"))
    for finding in findings:
        path, line, column = finding[:3]
        if column > 1 and line <= len(lines_of(path)):
            before = lines_of(path)[line - 1][: column - 1].decode(errors="replace")
            column = len(before.encode("utf-16-le")) // 2 + 1
        yield finding._replace(column=column)


def github_lines(tree: Tree, findings: Sequence[Finding], *, verbose: bool = False) -> Iterator[str]:
    """Notes only if `verbose`: they would annotate every run on a clean tree."""
    for finding in _with_columns(tree, [item for item in findings if verbose or item.severity != "note"]):
        file = _escaped(tree.patch_prefix + finding.path, ":,")
        title = f"kregmod {_escaped(finding.code, ':,')}"
        properties = f"file={file},line={finding.line},col={finding.column},title={title}"
        yield f"::{_GITHUB_LEVELS[finding.severity]} {properties}::{_escaped(f'{finding.cause}. {finding.remedy}')}"


def _escaped(value: str, special: str = "") -> str:
    for char in "%\r\n" + special:
        value = value.replace(char, f"%{ord(char):02X}")
    return printable(value)


def lintrunner_line(code: str, name: str, description: str, path: str | None = None, line: int | None = None) -> str:
    """Never with a `replacement`: lintrunner keeps only the last fix to a file, and cannot create files."""
    fields = {"path": path, "line": line, "char": None, "code": code, "severity": "error", "name": name}
    return json.dumps(fields | {"description": printable(description)})
