"""What `sync` did, for people and for programs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from click import style

from kregmod.cpp.conditions import spelled
from kregmod.kernels.model import short_provider, title
from kregmod.messages import count
from kregmod.report.text import finding_lines, printable, tally
from kregmod.sync.run import Sync
from kregmod.sync.steps import Step

_STEPS_SHOWN = 20  # for each file


def step_lines(sync: Sync, *, verbose: bool) -> Iterator[str]:
    plan = sync.plan
    by_path = defaultdict(list)
    for step in sync.steps:
        by_path[step.target.path].append(step)
    for path, steps in sorted(by_path.items()):
        yield style(printable(plan.tree.display(path)), bold=True)
        shown = steps if verbose else steps[:_STEPS_SHOWN]
        for step in shown:
            yield f"  {step.action:<10}  {printable(_described(step))}"
        if len(steps) > len(shown):
            yield f"  and {len(steps) - len(shown):,} more (--verbose lists them)"
    yield ""


def no_change_lines(sync: Sync, *, verbose: bool) -> Iterator[str]:
    plan = sync.plan
    yield from finding_lines(plan.tree, plan.findings, verbose=verbose)
    if plan.findings:
        yield ""
        yield f"{style('No changes.', bold=True)} {_looked_at(sync)} Left for you: {tally(plan.findings)}."
    else:
        yield f"{style('Nothing to do.', bold=True)} {_looked_at(sync)}"
    if sync.requested_definitions is None and not sync.changed_kernels:
        yield "--base names an earlier revision; --operator, --provider and --all take up older kernels."


def _looked_at(sync: Sync) -> str:
    parts = []
    if sync.base:
        kernels = count(sync.changed_kernels, "kernel") if sync.changed_kernels else "no kernel"
        parts.append(f"{count(sync.changed_files, 'C++ file')} and {kernels} changed since {sync.base[:10]}")
    if sync.requested_definitions is not None:
        parts.append(f"{count(sync.requested_definitions, 'definition')} selected")
    if sync.plan.tables or sync.changed_kernels or sync.requested_definitions is not None:
        parts.append(f"{count(sync.plan.tables, 'table')} read")
    return "; ".join(parts) + "."


def _described(step: Step) -> str:
    signature = step.signature
    text = f"{short_provider(signature.provider)} {title(signature)}".lstrip()
    if step.removal and step.action == "re-ranged":
        text += f", was {step.removal.signature.opsets}"
    if step.addition and step.addition.guards:
        text += f", if {spelled(step.addition.guards)}"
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
    fields = {"action": step.action, "path": step.target.path, **step.signature._asdict()}
    fields["table"] = step.target.table.name.decode()
    if step.addition:
        definition = step.addition.definition
        fields["guards"] = step.addition.all_guards
        fields["definition"] = {"path": definition.path, "line": definition.position[0]}
    elif step.removal:
        fields["guards"] = step.removal.guards
    if step.addition and step.removal:
        old = step.removal
        fields["was"] = {"since": old.signature.since, "until": old.signature.until, "guards": old.entry.guards}
    return fields
