"""What `sync` and `bump` did, for people and for programs."""

from collections.abc import Iterator
from typing import Any

from kregmod.bump.run import Bump
from kregmod.cpp.conditions import spelled
from kregmod.kernels.model import short_provider, title
from kregmod.messages import count
from kregmod.report.listing import place_object
from kregmod.report.text import bold, finding_lines, printable, tally
from kregmod.sync.run import Sync
from kregmod.sync.steps import Step
from kregmod.workspace.grouping import by_key

_STEPS_SHOWN = 20  # for each file
_NEW_TYPES_SHOWN = 3


def step_lines(sync: Sync, *, verbose: bool) -> Iterator[str]:
    for path, steps in sorted(by_key((step.target.path, step) for step in sync.steps).items()):
        yield bold(sync.plan.tree.display(path))
        shown = steps if verbose else steps[:_STEPS_SHOWN]
        yield from (f"  {step.action:<10}  {printable(_described(step))}" for step in shown)
        if more := len(steps) - len(shown):
            yield f"  and {more:,} more (--verbose lists them)"
    yield ""


def no_change_lines(sync: Sync, *, verbose: bool) -> Iterator[str]:
    plan = sync.plan
    yield from finding_lines(plan.tree, plan.findings, verbose=verbose)
    if plan.findings:
        yield ""
        yield f"{bold('No changes.')} {_looked_at(sync)} Left for you: {tally(plan.findings)}."
    else:
        yield f"{bold('Nothing to do.')} {_looked_at(sync)}"
    if sync.requested_definitions is None and not sync.changed_kernels:
        yield "--base names an earlier revision; --operator, --provider and --all take up older kernels."


def _looked_at(sync: Sync) -> str:
    parts = []
    if sync.base:
        kernels = count(sync.changed_kernels, "kernel") if sync.changed_kernels else "no kernel"
        parts.append(f"{count(sync.changed_files, 'C++ file')} and {kernels} changed since {sync.base[:10]}")
    if sync.requested_definitions is not None:
        parts.append(f"{count(sync.requested_definitions, 'definition')} selected")
    if sync.plan.tables:
        parts.append(f"{count(sync.plan.tables, 'table')} read")
    return "; ".join(parts) + "."


def _described(step: Step) -> str:
    signature = step.target.signature
    text = f"{short_provider(signature.provider)} {title(signature)}".lstrip()
    if step.removal and step.action == "re-ranged":
        text += f", was {step.removal.signature.opsets}"
    if step.addition and step.addition.own_guards:
        text += f", if {spelled(step.addition.own_guards)}"
    return text


def sync_fields(sync: Sync) -> dict[str, Any]:
    """What the JSON has besides the fields of `apply`."""
    return {
        "base": sync.base,
        "changed_files": sync.changed_files,
        "changed_kernels": sync.changed_kernels,
        "entries": list(map(_step_object, sync.steps)),
    }


def _step_object(step: Step) -> dict[str, Any]:
    target, (removal, addition) = step.target, step
    fields = {"action": step.action, "path": target.path, **target.signature._asdict()}
    fields |= {"table": target.table.name.decode(), "guards": target.guards}
    if addition:
        fields["definition"] = place_object(addition.definition)
    if addition and removal:
        fields["was"] = {"since": removal.signature.since, "until": removal.signature.until, "guards": removal.guards}
    return fields


def move_lines(bump: Bump) -> Iterator[str]:
    for move in bump.moves:
        line = f"{short_provider(move.provider)} {move.operator} gains opset {', '.join(map(str, move.versions))}"
        yield f"{line}, and now registers {', '.join(map(title, move.new_types))}" if move.new_types else line
    if not bump.moves:
        yield f"No operator moves, up to opset {bump.opset}."


def task_lines(bump: Bump, *, verbose: bool) -> Iterator[str]:
    """New types come last. They break nothing, so a few stand for all."""
    hidden = [] if verbose else [task for task in bump.tasks if task.kind == "new-types"][_NEW_TYPES_SHOWN:]
    yield from ("", bold("Still to do:")) if bump.tasks else ()
    for task in bump.tasks:
        if task not in hidden:
            yield printable(f"  {bump.plan.tree.display(task.path)}:{task.line}: {task.text}")
    if hidden:
        yield f"  and new types of {count(len(hidden), 'more operator')} (--verbose lists them)"


def bump_fields(bump: Bump) -> dict[str, Any]:
    moved = [
        {
            "provider": move.provider,
            "operator": move.operator,
            "revisions": move.versions,
            "new_types": list(map(title, move.new_types)),
        }
        for move in bump.moves
    ]
    return {"opset": bump.opset, "moved": moved, "to_do": [task._asdict() for task in bump.tasks]}
