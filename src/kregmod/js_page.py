"""Keeps the JS provider's page of operators as ONNX Runtime's generator writes it.

That generator reads no tables. It takes each `class NAME(...)` in the text of two files, comments included.
"""

import re
from collections import defaultdict
from collections.abc import Collection

from kregmod.engine.edits import Change, Stage, line_edits
from kregmod.engine.file_plan import FilePlan
from kregmod.kernels.opsets import DOMAIN_NAMES
from kregmod.messages import KregmodError
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree

JS_PAGE = "js/web/docs/webgpu-operators.md"
JS_PROVIDER = "kJsExecutionProvider"
# Each macro, with what follows its first version. Their order decides between ranges that start alike.
_FORMS = {
    "VERSIONED_": r"(\d+),\s*",
    "": r"()",
    "VERSIONED_TYPED_": r"(\d+),\s*\w+,\s*",
    "TYPED_": r"()\w+,\s*",
    "TWO_TYPED_": r"()\w+,\s*\w+,\s*",
}
_ROW = re.compile(r"\| (\w+) \|([^|]*)\| ?(.*?) ?\|(?![^\n]*\|)")


def plan_js_page(tree: Tree, only: Collection[str] | None = None) -> FilePlan:
    """`only` has the operators whose rows may change."""
    before = tree.read(JS_PAGE) or b""
    head, rule, table = before.decode(errors="surrogateescape").partition("|-----|")
    sources = list(filter(None, map(tree.read, Config.scraped_files)))
    if not rule or not sources:
        raise KregmodError(f"{tree.display(JS_PAGE)} has no table of operators, or the JS provider is not there")
    old = {row[1]: row for row in _ROW.finditer(table)}
    rows = {name: row[0] for name, row in old.items() if only is not None and name not in only}
    for name, opsets in _opsets(b"".join(sources).decode(errors="replace")).items():
        if only is None or name in only:
            rows[name] = f"| {name} | {opsets} | {old[name][3] if name in old else ''} |"
    ending = "\r\n" if table.startswith("\r\n") else "\n"
    after = ending.join([head + rule, *(rows[name] for name in sorted(rows)), ""]).encode(errors="surrogateescape")
    counts = {
        "rows_added": len(rows.keys() - old.keys()),
        "rows_rewritten": sum(rows.get(name, row[0]) != row[0] for name, row in old.items()),
        "rows_removed": len(old.keys() - rows.keys()),
    }
    change = Change(JS_PAGE, before, line_edits(before, after), counts, Stage.NEW_SOURCE)
    return FilePlan(JS_PAGE, (change,) if after.rstrip() != before.rstrip() else ())


def _opsets(source: str) -> dict[str, str]:
    """For each operator, a text such as `ai.onnx(1-10,11+); com.microsoft(1+)`."""
    ranges: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for kind, rest in _FORMS.items():
        pattern = rf"class ONNX_OPERATOR_{kind}KERNEL_CLASS_NAME\(\s*\w+,\s*(\w+),\s*(\d+),\s*{rest}(\w+)\)"
        for domain, since, until, operator in re.findall(pattern, source):
            text = since if since == until else f"{since}-{until}" if until else f"{since}+"
            ranges[operator][DOMAIN_NAMES.get(domain, domain)][text] = int(since)
    return {
        operator: "; ".join(
            f"{name}({','.join(sorted(own, key=own.__getitem__))})" for name, own in sorted(domains.items())
        )
        for operator, domains in ranges.items()
    }
