"""What to do next, where that depends on the state of the clone."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from kregmod.workspace.git import GitMissing, work_tree

if TYPE_CHECKING:
    from kregmod.engine.plan import Plan

_CONFLICT = "conflict-markers"
_SET_UP = "`kregmod git-setup` lets old-style branches rebase without conflicts; each clone needs it once."


def next_step(plan: Plan) -> str:
    """For someone who has just applied the plan."""
    if work_tree(plan.tree.root) is None:
        return "Next: build the tree. `kregmod verify` needs a git clone, to compare with a commit."
    step = "Next: run `kregmod verify`, build, and commit with `git add -A`, since there may be new files."
    return f"{step}\n{_SET_UP}" if _lacks_the_merge_driver(plan) else step


def with_advice_on_conflicts(plan: Plan) -> Plan:
    """Tells a clone that has stopped in a conflict how to avoid the next one."""
    has_conflicts = any(finding.code == _CONFLICT for finding in plan.findings)
    if not has_conflicts or not _lacks_the_merge_driver(plan):
        return plan
    findings = []
    for finding in plan.findings:
        if finding.code == _CONFLICT:
            finding = finding._replace(remedy=f"{finding.remedy} {_SET_UP}")
        findings.append(finding)
    return replace(plan, findings=tuple(findings))


def _lacks_the_merge_driver(plan: Plan) -> bool:
    from kregmod.merge.setup import is_installed

    try:
        return work_tree(plan.tree.root) is not None and not is_installed(plan.tree.root)
    except GitMissing:
        return False
