"""Turns the steps into a checked plan for each file."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from kregmod.engine.draft import Draft
from kregmod.engine.file_plan import FilePlan, finish
from kregmod.engine.project import Project
from kregmod.kernels.definition import Definition
from kregmod.kernels.definitions import Definitions
from kregmod.kernels.family import title
from kregmod.kernels.source import Source
from kregmod.messages import Finding
from kregmod.sync import messages
from kregmod.sync.limits import ruled_out
from kregmod.sync.registry import Registry
from kregmod.sync.rewrite import Rewrite
from kregmod.sync.spots import Mates
from kregmod.sync.steps import Step

Refusals = list[tuple[Step, str]]  # each with its reason


def plan_files(
    project: Project, index: Definitions, registry: Registry, steps: list[Step]
) -> tuple[list[FilePlan], list[Step]]:
    """Drops the steps that cannot be taken until the rest can, so that no step is ever half done."""
    sources = {place.path: place.source for place in registry.places.values()}
    stopped: list[FilePlan] = []
    while True:
        refused = ruled_out(steps)
        plans: list[FilePlan] = []
        if not refused:
            plans, refused = _rewrite_files(project, index, sources, steps)
        if refused:
            stopped.append(_plan_of_refusals(refused))
            steps = _without_refused(steps, refused)
            continue
        failed = []
        for plan in plans:
            if not plan.changes:
                failed.append(plan)
        if not failed:
            return [*stopped, *plans], steps
        stopped += failed
        steps = _outside(steps, failed)


def _rewrite_files(
    project: Project, index: Definitions, sources: dict[str, Source], steps: list[Step]
) -> tuple[list[FilePlan], Refusals]:
    by_path = defaultdict(list)
    for step in steps:
        for path in step.paths:
            by_path[path].append(step)
    plans = []
    refused = []
    for path in sorted(by_path):
        draft = Draft(project, path, sources[path])
        rewrite = Rewrite(draft, by_path[path], partial(_file_mates, index))
        plans.append(finish(draft, [rewrite]))
        if rewrite.refused:
            refused.append(rewrite.refused)
    return plans, refused


def _without_refused(steps: list[Step], refused: Refusals) -> list[Step]:
    dropped = {id(step) for step, _ in refused}
    kept = []
    for step in steps:
        if id(step) not in dropped:
            kept.append(step)
    return kept


def _outside(steps: list[Step], failed: list[FilePlan]) -> list[Step]:
    """The steps that edit none of these files."""
    paths = {plan.path for plan in failed}
    kept = []
    for step in steps:
        if step.paths.isdisjoint(paths):
            kept.append(step)
    return kept


def _file_mates(index: Definitions, definition: Definition) -> Mates:
    keys = [other.kernel.key for other in index.of_file(definition.path).definitions]
    number = keys.index(definition.kernel.key) if definition.kernel.key in keys else len(keys)
    return Mates(keys[:number], keys[number + 1 :])


def _plan_of_refusals(refused: Refusals) -> FilePlan:
    findings = []
    for step, reason in refused:
        findings.append(_refusal(step, reason))
    return FilePlan("", (), tuple(findings))


def _refusal(step: Step, reason: str) -> Finding:
    cause = f"{title(step.signature)}: {reason}"
    if step.removal:
        return messages.NOT_SYNCED.at(step.removal.path, step.removal.position, cause)
    assert step.addition
    return messages.NOT_SYNCED.at(step.addition.place.path, step.addition.place.position, cause)
