"""Turns the steps into a checked plan for each file."""

from __future__ import annotations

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
from kregmod.sync.listing import Mates
from kregmod.sync.registry import Registry
from kregmod.sync.rewrite import Rewrite
from kregmod.sync.steps import Step


def plan_files(
    project: Project, index: Definitions, registry: Registry, steps: list[Step]
) -> tuple[list[FilePlan], list[Step]]:
    """Drops the steps that cannot be taken until the rest can, so that no step is ever half done."""
    sources = {place.path: place.source for place in registry.places.values()}
    stopped: list[FilePlan] = []
    while True:
        refused = ruled_out(steps)
        plans = []
        for path in sorted(sources) if not refused else ():
            own = [step for step in steps if path in step.paths]
            if own:
                plan, refusal = _rewrite_file(project, index, path, sources[path], own)
                plans.append(plan)
                refused += [refusal] if refusal else []
        failed = [plan for plan in plans if not plan.changes]
        if not refused and not failed:
            return [*stopped, *plans], steps
        if refused:
            stopped.append(FilePlan("", (), tuple(_refusal(step, reason) for step, reason in refused)))
            dropped = {id(step) for step, _ in refused}
            steps = [step for step in steps if id(step) not in dropped]
        else:
            stopped += failed
            steps = [step for step in steps if step.paths.isdisjoint(plan.path for plan in failed)]


def _rewrite_file(
    project: Project, index: Definitions, path: str, source: Source, steps: list[Step]
) -> tuple[FilePlan, tuple[Step, str] | None]:
    draft = Draft(project, path, source)
    rewrite = Rewrite(draft, steps, partial(_file_mates, index))
    return finish(draft, [rewrite]), rewrite.refused


def _file_mates(index: Definitions, definition: Definition) -> Mates:
    keys = [other.kernel.key for other in index.of_file(definition.path).definitions]
    number = keys.index(definition.kernel.key) if definition.kernel.key in keys else len(keys)
    return Mates(keys[:number], keys[number + 1 :])


def _refusal(step: Step, reason: str) -> Finding:
    cause = f"{title(step.signature)}: {reason}"
    if step.removal:
        return messages.NOT_SYNCED.at(step.removal.path, step.removal.position, cause)
    assert step.addition
    return messages.NOT_SYNCED.at(step.addition.place.path, step.addition.place.position, cause)
