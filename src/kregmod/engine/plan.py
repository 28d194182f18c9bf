"""The plan for a whole tree, put together from those for its files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kregmod.engine.edits import Change
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.patch import unified_diff
from kregmod.messages import Finding, Tally
from kregmod.messages.engine import NOT_CHECKED_OUT, SHARED_FILE
from kregmod.workspace.tree import Tree


@dataclass(frozen=True)
class Plan:
    """What `apply` would do. `changes` are in the order in which they are safe to write."""

    tree: Tree
    changes: tuple[Change, ...]
    findings: tuple[Finding, ...]
    tables: int  # all that were read, changed or not
    tallies: tuple[Tally, ...] = ()  # how to word the counts
    tracebacks: tuple[str, ...] = ()  # of internal errors

    def patch(self) -> bytes:
        """The changes as a patch for `git apply`."""
        patches = []
        for change in sorted(self.changes, key=lambda change: change.path):
            patches.append(unified_diff(self.tree.patch_prefix + change.path, change))
        return b"".join(patches)


def combine(tree: Tree, plans: Iterable[FilePlan], tallies: Iterable[Tally] = ()) -> Plan:
    changes: dict[str, Change] = {}
    findings: set[Finding] = set()
    tracebacks = []
    tables = 0
    for plan in sorted(plans, key=lambda plan: plan.path):
        if plan.changes and not tree.is_checked_out(plan.path):
            plan = plan.stopped_by(NOT_CHECKED_OUT.at(plan.path, (1, 1), "it is not checked out"))
        tables += plan.tables
        findings.update(plan.findings)
        if plan.traceback:
            tracebacks.append(f"{plan.path}: {plan.traceback}")
        if shared := _changed_already(plan, changes):
            findings.add(SHARED_FILE.at(plan.path, (1, 1), f"the plan for another file also changes {shared}"))
            continue
        for change in plan.changes:
            changes.setdefault(change.path, change)
    ordered = sorted(changes.values(), key=lambda change: (change.stage, change.path))
    return Plan(tree, tuple(ordered), tuple(sorted(findings)), tables, tuple(tallies), tuple(tracebacks))


def _changed_already(plan: FilePlan, changes: Mapping[str, Change]) -> str | None:
    """Several files may ask for the same new file; the first is as good as any."""
    for change in plan.changes:
        if change.path in changes and change.before is not None:
            return change.path
    return None


def tree_after(plan: Plan) -> Tree:
    return plan.tree.with_texts({change.path: change.result for change in plan.changes})
