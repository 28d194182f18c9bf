"""Audits a tree: keeps what is selected, new and not suppressed, and makes one finding of each cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kregmod.audit import messages
from kregmod.audit.messages import POLICY_NEVER_MATCHES
from kregmod.audit.observation import Observation, grouped
from kregmod.audit.observe import observe_kernels, observe_policies, observe_tables, unread
from kregmod.audit.suppressions import check_codes, is_suppressed, unused_suppressions
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod.kernels.provider import Registration
from kregmod.kernels.registry import Registry
from kregmod.kernels.signature import Signature, family_of
from kregmod.kernels.support import check_opset
from kregmod.messages import Finding, KregmodError
from kregmod.workspace.git import find_commit, merge_base, renames_since, work_tree
from kregmod.workspace.tree import Tree


class Baseline:
    def __init__(self, registry: Registry, base: Tree, opset: int | None) -> None:
        self._changed = base.differing(registry.tree)
        index = registry.index.reusing(base)
        self._earlier = earlier = Registry(index)
        self.in_sight = earlier.with_definitions - earlier.out_of_sight
        self._known = [*observe_tables(index), *observe_kernels(earlier, opset)]
        self._unread = {(finding.path, finding.code) for finding in unread(earlier)}

    def new(self, observations: Sequence[Observation]) -> Iterator[Observation]:
        needs_policies = any(item.message == POLICY_NEVER_MATCHES for item in observations)  # a pass over the tree
        return not_among(
            observations, [*self._known, *(observe_policies(self._earlier.index) if needs_policies else ())]
        )

    def has(self, finding: Finding) -> bool:
        """A file that cannot be read counts again once it changes, since the change is not audited."""
        return (finding.path, finding.code) in self._unread and finding.path not in self._changed


def not_among(observations: Iterable[Observation], earlier: Iterable[Observation]) -> Iterator[Observation]:
    known = Counter(map(_key, earlier))
    for observation in observations:
        key = _key(observation)
        if not (known[key] and observation.message.code == messages.NEVER_REGISTERED.code):
            known[key] -= 1
        if known[key] < 0:
            yield observation


def _key(observation: Observation) -> object:
    identity = observation.identity or (observation.path, observation.subject, observation.detail)
    if observation.message.code == messages.NEVER_REGISTERED.code and isinstance(identity, Signature):
        identity = family_of(identity)  # an old omission stays old when its range is divided
    return observation.message.code, observation.message.severity, identity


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
    index = Index(tree)
    with index.reading_ahead(jobs):
        observations = [*observe_tables(index), *observe_policies(index)]
    registry = Registry(index)
    baseline = Baseline(registry, revision, opset) if revision else None
    observations += observe_kernels(registry, opset, baseline.in_sight if baseline else frozenset())

    is_selected = cache(tree.is_selected)
    registrations = _number_selected(registry.registrations, is_selected)
    definitions = _number_selected(registry.written, is_selected)
    is_empty = not (registrations or definitions or _number_selected(observations, is_selected))
    findings = []
    for finding in unread(registry):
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


def _revision(tree: Tree, name: str) -> Tree:
    """A renamed file has its present name there, so that its findings are not taken for new."""
    if work_tree(tree.root) is None:
        raise KregmodError(f"--base needs git, and {tree.root} is not in a work tree")
    commit = merge_base(tree.root, find_commit(tree.root, name))
    base = tree.at(commit)
    renames = renames_since(tree.root, commit)
    return base.with_texts({**dict.fromkeys(renames.values()), **{new: base.read(old) for new, old in renames.items()}})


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
