"""Audits a tree: keeps what is selected, new and not suppressed, and makes one finding of each cause."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kregmod.audit import messages
from kregmod.audit.baseline import Baseline
from kregmod.audit.grouping import grouped
from kregmod.audit.observation import Observation
from kregmod.audit.observe import observe_kernels, observe_policies, observe_tables, unread
from kregmod.audit.pairing import Pairing, whole_index
from kregmod.audit.support import check_opset
from kregmod.audit.suppressions import check_codes, is_suppressed, unused_suppressions
from kregmod.kernels.definition import Definition
from kregmod.kernels.index import Registration
from kregmod.messages import Finding
from kregmod.messages.errors import KregmodError
from kregmod.workspace.git import work_tree
from kregmod.workspace.revision import Revision
from kregmod.workspace.tree import Tree


class Audit(NamedTuple):
    findings: list[Finding]
    members: dict[Finding, list[Observation]]
    registrations: int
    definitions: int


def audit_tree(
    tree: Tree,
    ignore: Sequence[str] = (),
    base: str | None = None,
    opset: int | None = None,
    jobs: int = 1,
    config: Path | None = None,
) -> Audit:
    """`config` is the file that the tree's settings came from, if the user named one."""
    suppressions = [*tree.config.audit_ignore, *ignore]
    check_codes(suppressions)
    check_opset(opset)
    revision = None if base is None else _revision(tree, base)
    index = whole_index(tree)
    with index.reading_ahead(jobs):
        observations = [*observe_tables(index), *observe_policies(index)]
    pairing = Pairing(tree, index)
    baseline = Baseline(pairing, revision, opset) if revision else None
    observations += observe_kernels(pairing, opset, baseline.in_sight if baseline else frozenset())

    is_selected = cache(tree.is_selected)
    registrations = _number_selected(pairing.registrations, is_selected)
    definitions = _number_selected(pairing.written, is_selected)
    is_empty = not (registrations or definitions or _number_selected(observations, is_selected))
    findings = []
    for finding in unread(pairing):
        if is_selected(finding.path):
            is_empty = False
            if baseline is None or not baseline.has(finding):
                findings.append(finding)
    if is_empty and messages.NOTHING_AUDITED.code not in suppressions:
        findings.append(_nothing_found(tree))

    if baseline is None:
        findings += unused_suppressions(tree, suppressions, observations, config)
    else:
        observations = list(baseline.new(observations))
    members = grouped(_kept(tree, suppressions, observations))
    return Audit(sorted([*findings, *members]), members, registrations, definitions)


def _revision(tree: Tree, name: str) -> Revision:
    if work_tree(tree.root) is None:
        raise KregmodError(f"--base needs git, and {tree.root} is not in a work tree")
    return Revision(tree, name)


def _kept(tree: Tree, suppressions: Sequence[str], observations: Iterable[Observation]) -> Iterator[Observation]:
    is_selected = cache(tree.is_selected)
    for item in observations:
        is_wanted = is_selected(item.path) or (not tree.is_excluded(item.path) and any(map(is_selected, item.related)))
        if is_wanted and not is_suppressed(item, suppressions):
            yield item


def _nothing_found(tree: Tree) -> Finding:
    cause = f"no table of {tree.config.table_type} and no kernel definition was found"
    return messages.NOTHING_AUDITED.at(tree.targets[0] or ".", (1, 1), cause)


def _number_selected(
    items: Iterable[Registration | Definition | Observation], is_selected: Callable[[str], bool]
) -> int:
    number = 0
    for item in items:
        if is_selected(item.path):
            number += 1
    return number
