"""Reports the files whose definitions could not be read, now or in the base."""

from __future__ import annotations

from kregmod.kernels.definition import Gap
from kregmod.kernels.definitions import Definitions
from kregmod.kernels.source import file_is_skipped
from kregmod.messages import Finding
from kregmod.messages.engine import READING, UNREADABLE
from kregmod.sync import messages
from kregmod.sync.drift import Comparison
from kregmod.sync.request import Request
from kregmod.workspace.tree import Tree

_MESSAGES = {**READING, UNREADABLE.code: UNREADABLE}


def gap_findings(tree: Tree, index: Definitions, comparison: Comparison | None, request: Request) -> list[Finding]:
    """One for each file and kind of gap."""
    present = list(index.gaps) if request.covers_old_kernels else []
    former: list[Gap] = []
    if comparison:
        present += comparison.after.gaps
        former += comparison.before.gaps
    findings: dict[tuple[str, str], Finding] = {}
    for gap in present:
        message = _MESSAGES.get(gap.code, messages.UNSEEN)
        findings.setdefault((gap.path, gap.code), message.at(gap.path, gap.position, gap.explanation))
    for gap in former:
        finding = messages.BASE_UNSEEN.at(gap.path, (1, 1), f"in the base, {gap.explanation}")
        findings.setdefault((gap.path, gap.code), finding)
    reported = []
    for finding in findings.values():
        if not tree.is_excluded(finding.path) and not file_is_skipped(index.text_of(finding.path)):
            reported.append(finding)
    return reported
