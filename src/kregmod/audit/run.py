"""Audits a tree: keeps what is selected, new and not suppressed, and makes one finding of each cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from kregmod.audit import messages
from kregmod.audit.baseline import Baseline
from kregmod.audit.observation import Observation
from kregmod.audit.observe import observe_kernels, observe_policies, observe_tables, unread
from kregmod.audit.pairing import Pairing, whole_index
from kregmod.audit.support import check_opset
from kregmod.messages import Finding
from kregmod.messages.errors import KregmodError
from kregmod.workspace.git import work_tree
from kregmod.workspace.patterns import matches
from kregmod.workspace.revision import Revision
from kregmod.workspace.settings import config_file
from kregmod.workspace.tree import Tree

_DETAILS_SHOWN = 4
# Release 0.1.0 called a stale declaration `never-registered`, and suppressions that name it so still hold.
_FORMER_CODES = {messages.STALE_DECLARATION.code: messages.NEVER_REGISTERED.code}


class Audit(NamedTuple):
    findings: list[Finding]
    members: dict[Finding, list[Observation]]
    registrations: int
    definitions: int


def audit_tree(
    tree: Tree, ignore: Sequence[str] = (), base: str | None = None, opset: int | None = None, jobs: int = 1
) -> Audit:
    suppressions = [*tree.config.audit_ignore, *ignore]
    _check_codes(suppressions)
    check_opset(opset)
    revision = None if base is None else _revision(tree, base)
    index = whole_index(tree)
    with index.reading_ahead(jobs):
        observations = [*observe_tables(index), *observe_policies(index)]
    pairing = Pairing(tree, index)
    baseline = Baseline(pairing, revision, opset) if revision else None
    observations += observe_kernels(pairing, opset, baseline.in_sight if baseline else frozenset())
    is_selected = cache(tree.is_selected)
    findings = [finding for finding in unread(pairing) if is_selected(finding.path)]
    registrations, definitions = _counts(tree, pairing)
    is_empty = not (registrations or definitions or findings or any(is_selected(item.path) for item in observations))
    if baseline is None:
        findings += _unused(tree, suppressions, observations)
    else:
        observations = list(baseline.new(observations))
        findings = [finding for finding in findings if not baseline.has(finding)]
    if is_empty and messages.NOTHING_AUDITED.code not in suppressions:
        findings.append(_nothing_found(tree))
    members = _grouped(_kept(tree, suppressions, observations))
    return Audit(sorted([*findings, *members]), members, registrations, definitions)


def _revision(tree: Tree, name: str) -> Revision:
    if work_tree(tree.root) is None:
        raise KregmodError(f"--base needs git, and {tree.root} is not in a work tree")
    return Revision(tree, name)


def _kept(tree: Tree, suppressions: Sequence[str], observations: Iterable[Observation]) -> Iterator[Observation]:
    is_selected = cache(tree.is_selected)
    for item in observations:
        is_wanted = is_selected(item.path) or (not tree.is_excluded(item.path) and any(map(is_selected, item.related)))
        if is_wanted and not any(_suppresses(suppression, item) for suppression in suppressions):
            yield item


def _nothing_found(tree: Tree) -> Finding:
    cause = f"no table of {tree.config.table_type} and no kernel definition was found"
    return messages.NOTHING_AUDITED.at(tree.targets[0] or ".", (1, 1), cause)


def _check_codes(suppressions: Sequence[str]) -> None:
    codes = [message.code for message in messages.AUDIT_MESSAGES]
    for suppression in suppressions:
        if suppression.partition(":")[0] not in codes:
            raise KregmodError(f"cannot ignore '{suppression}': the codes of audit are {', '.join(codes)}")


def _counts(tree: Tree, pairing: Pairing) -> tuple[int, int]:
    """The registrations and the definitions in the selected files."""
    is_selected = cache(tree.is_selected)
    registrations = sum(is_selected(item.path) for item in pairing.registrations)
    definitions = sum(is_selected(definition.path) for definition in pairing.written)
    return registrations, definitions


def _suppresses(suppression: str, item: Observation) -> bool:
    """`CODE`, or `CODE:NAME` with an operator, a function or a file."""
    code, _, name = suppression.partition(":")
    if code not in (item.message.code, _FORMER_CODES.get(item.message.code)):
        return False
    if not name or fnmatchcase(item.subject, name):
        return True
    return any(matches(path, [name]) for path in (item.path, *item.related))


def _unused(tree: Tree, suppressions: Sequence[str], observations: Sequence[Observation]) -> list[Finding]:
    if "" not in tree.targets or messages.UNUSED_IGNORE.code in suppressions:
        return []
    file = config_file(tree.root)
    findings = []
    for suppression in set(suppressions) - {messages.NOTHING_AUDITED.code}:
        if not any(_suppresses(suppression, item) for item in observations):
            cause = f"'{suppression}' suppresses nothing"
            findings.append(messages.UNUSED_IGNORE.at(file.name if file else ".", (1, 1), cause))
    return findings


def _grouped(observations: Iterable[Observation]) -> dict[Finding, list[Observation]]:
    groups: dict[object, list[Observation]] = defaultdict(list)
    for item in observations:
        groups[item.message, item.path, item.cause].append(item)
    members = {}
    for group in groups.values():
        group.sort(key=lambda item: item.position)
        first = group[0]
        members[first.message.at(first.path, first.position, first.cause + _details(group))] = group
    return members


def _details(group: list[Observation]) -> str:
    details = [item.detail for item in group if item.detail]
    if not details:
        return ""
    if len(details) == 1:
        return f": {details[0]}"
    code = group[0].message.code
    if code == messages.MISSED_REVISION.code:  # each is short, and each is a job of its own
        return f" ({len(details):,}): {_revisions_by_operator(details)}"
    text = f" ({len(details):,}): {', '.join(details[:_DETAILS_SHOWN])}"
    if len(details) > _DETAILS_SHOWN:
        text += f" and {len(details) - _DETAILS_SHOWN:,} more"
        shown = {item.subject for item in group[:_DETAILS_SHOWN]}
        others = sorted({item.subject for item in group} - shown)
        if others and not code.startswith("reader-"):
            text += f", also of {', '.join(others)}"
    return text


def _revisions_by_operator(details: list[str]) -> str:
    """`Pad 19/21, Tile 13`."""
    versions = defaultdict(list)
    for detail in details:
        operator, _, version = detail.rpartition(" ")
        versions[operator].append(version)
    return ", ".join(f"{operator} {'/'.join(versions[operator])}" for operator in sorted(versions))
