"""Turns the steps into a checked plan for each file, less those that a table's shape rules out."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import partial

from kregmod.cpp.conditions import equivalent
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.engine.file_plan import FilePlan, finish
from kregmod.engine.project import Project
from kregmod.kernels.definitions.files import Definitions
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.provider import Place
from kregmod.kernels.signature import title
from kregmod.kernels.source import Source
from kregmod.messages import Finding
from kregmod.sync import messages
from kregmod.sync.steps import Step, without_halves
from kregmod.sync.writing.listing import Mates
from kregmod.sync.writing.rewrite import Rewrite

_COUNTING = re.compile(rb"\b(?:sizeof|s?size|extent\w*|[1-9]\d*)\b")
_INDEXED = re.compile(rb"\s*(?:[\[+]|,\s*(?:\d|k[A-Z]))")
Refusals = list[tuple[Step, str]]  # each with its reason


def plan_files(project: Project, index: Index, steps: list[Step]) -> tuple[list[FilePlan], list[Step]]:
    """Drops the steps that cannot be taken until the rest can, so that no step is ever half done."""
    sources = {place.path: place.source for place in index.places.values()}
    stopped: list[FilePlan] = []
    while True:
        refused = ruled_out(steps, index)
        plans: list[FilePlan] = []
        if not refused:
            plans, refused = _rewrite_files(project, index.definitions, sources, steps)
        if refused:
            stopped.append(_plan_of_refusals(refused))
            steps = _without(steps, [step for step, _ in refused])
            continue
        failed = []
        for plan in plans:
            if not plan.changes:
                failed.append(plan)
        if not failed:
            return [*stopped, *plans], steps
        stopped += failed
        paths = {plan.path for plan in failed}
        steps = _without(steps, [step for step in steps if not step.paths.isdisjoint(paths)])


def _rewrite_files(
    project: Project, definitions: Definitions, sources: dict[str, Source], steps: list[Step]
) -> tuple[list[FilePlan], Refusals]:
    by_path = defaultdict(list)
    for step in steps:
        for path in step.paths:
            by_path[path].append(step)
    plans = []
    refused = []
    for path in sorted(by_path):
        draft = Draft(project, path, sources[path])
        rewrite = Rewrite(draft, by_path[path], partial(_file_mates, definitions))
        plans.append(finish(draft, [rewrite]))
        if rewrite.refused:
            refused.append(rewrite.refused)
    return plans, refused


def _without(steps: list[Step], refused: list[Step]) -> list[Step]:
    dropped = set(map(id, refused))
    blocked = {(step.signature.provider, step.signature.operator) for step in refused if step.removal}
    kept = [step for step in steps if (step.signature.provider, step.signature.operator) not in blocked]
    return without_halves([step for step in kept if id(step) not in dropped], [step.signature for step in refused])


def _file_mates(definitions: Definitions, definition: Definition) -> Mates:
    keys = [other.kernel.key for other in definitions.of_file(definition.path).definitions]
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


def ruled_out(steps: list[Step], index: Index) -> list[tuple[Step, str]]:
    """The steps that cannot be taken together with the others, each with the reason."""
    removed: dict[Table, set[Entry]] = defaultdict(set)
    growing: set[Table] = set()
    for removal, addition in steps:
        if removal:
            removed[removal.table].add(removal.entry)
        if addition:
            growing.add(addition.place.table)
    found = []
    for step in steps:
        reason = _fixed_size(step, index) or _included_entries(step)
        if step.removal and not reason:
            table = step.removal.table
            reason = _shared_macro(step.removal.entry, table, removed[table])
            if table not in growing and len(removed[table]) >= len(table.entries):
                reason = f"`{show(table.name)}` would be empty, which C++ does not allow"
        if reason:
            found.append((step, reason))
    return found


def _fixed_size(step: Step, index: Index) -> str | None:
    """Only a replacement in place keeps the number of entries in every configuration."""
    removal, addition = step
    guards = addition.place.table.guards + addition.guards if addition else ()
    if removal and addition and len(step.tables) == 1 and equivalent(removal.entry.guards, guards):
        return None
    for table in sorted(step.tables, key=lambda table: table.start):
        if table.bound:
            return f"`{show(table.name)}` has the fixed size {show(table.bound)}"
        if cause := _counted_elsewhere(index, index.places[table]):
            return cause
    return None


def _counted_elsewhere(index: Index, place: Place) -> str | None:
    """Code that indexes a table must take its size from the table, and nothing may assert or declare that size."""
    code, name = place.source.text.code, place.table.name
    uses = place.source.uses(place.table).found
    takes_size = re.search(rb"\b(?:sizeof|s?size|c?end|extent\w*)[\s(<]*(?:decltype\()?%b\b" % name, code)
    is_indexed = any(_INDEXED.match(code, use.end) for use in uses if not use.asserted)
    assertions = [found[0] for found in re.finditer(rb"static_assert[^;]*", code) if takes_size or name in found[0]]
    headers = index.includes.naming(index.includes.reachable(place.path), name)
    is_declared = any(re.search(rb"\b%b\s*\[\s*\w" % name, index.includes.text_of(path)) for path in headers)
    if is_declared or (is_indexed and not takes_size) or any(map(_COUNTING.search, assertions)):
        return f"other code fixes the size of `{show(name)}`"
    return None


def _included_entries(step: Step) -> str | None:
    if step.addition is None or step.removal:
        return None
    place = step.addition.place
    for directive in place.source.text.directives_in(*place.table.initializer):
        if directive.name == b"include":
            return f"{place} includes {show(directive.body)}, which may hold its entry"
    return None


def _shared_macro(entry: Entry, table: Table, removed: set[Entry]) -> str | None:
    if not entry.wrapper:
        return None
    for other in table.entries:
        if other.start == entry.start and other not in removed:
            return f"`{show(entry.wrapper)}` stands for other entries too, which stay"
    return None
