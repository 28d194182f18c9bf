"""Runs the rules, drops what is suppressed, and makes one finding of each cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from kregmod.audit import rules
from kregmod.audit.messages import AUDIT_MESSAGES, UNUSED_IGNORE
from kregmod.audit.observation import Observation
from kregmod.audit.reducer import reader_problems
from kregmod.engine.scripts import find_scripts
from kregmod.kernels.index import KernelIndex
from kregmod.messages import Finding
from kregmod.messages.errors import KregmodError
from kregmod.workspace.patterns import matches
from kregmod.workspace.settings import config_file
from kregmod.workspace.tree import Tree

_DETAILS_SHOWN = 4


class Audit(NamedTuple):
    findings: list[Finding]
    members: dict[Finding, list[Observation]]
    registrations: int


def audit_tree(tree: Tree, ignore: Sequence[str] = ()) -> Audit:
    suppressions = [*tree.config.audit_ignore, *ignore]
    codes = [message.code for message in AUDIT_MESSAGES]
    for suppression in suppressions:
        if suppression.partition(":")[0] not in codes:
            raise KregmodError(f"cannot ignore '{suppression}': the codes of audit are {', '.join(codes)}")
    inventory = KernelIndex(tree)
    unused = set(suppressions)
    groups: dict[object, list[Observation]] = defaultdict(list)
    for item in _observations(tree, inventory):
        matching = {suppression for suppression in suppressions if _suppresses(suppression, item)}
        unused -= matching
        if not matching:
            groups[item.message, item.path, item.cause].append(item)
    members = {
        _finding(group): group for group in (sorted(group, key=lambda item: item.position) for group in groups.values())
    }
    findings = [*inventory.unread, *members]
    if "" in tree.targets and UNUSED_IGNORE.code not in suppressions:
        settings = file.name if (file := config_file(tree.root)) else "."
        findings += [UNUSED_IGNORE.at(settings, (1, 1), f"'{name}' suppresses nothing") for name in unused]
    return Audit(sorted(findings), members, sum(len(provider.registrations) for provider in inventory.providers))


def _observations(tree: Tree, inventory: KernelIndex) -> Iterator[Observation]:
    name = tree.config.registration_reader
    readers = [script for script in find_scripts(tree, ()) if name and matches(script.path, [name])]
    # A reader that names no source file at all is given its files by someone else, so it may read any.
    general = [script for script in readers if script.inputs is None and b".cc" not in script.data]
    for provider in inventory.providers:
        reader = next((script for script in readers if script.names(provider.path) or script in general), None)
        yield from rules.declarations(provider)
        yield from rules.tables(provider, reduced=reader is not None)
        if reader:
            yield from reader_problems(provider, reader)
    yield from rules.collisions(inventory.providers)


def _suppresses(suppression: str, item: Observation) -> bool:
    """`CODE`, or `CODE:NAME` with an operator, a function or a file."""
    code, _, name = suppression.partition(":")
    return code == item.message.code and (not name or fnmatchcase(item.subject, name) or matches(item.path, [name]))


def _finding(group: list[Observation]) -> Finding:
    first = group[0]
    details = [item.detail for item in group if item.detail]
    cause = first.cause
    if details:
        more = f" and {len(details) - _DETAILS_SHOWN:,} more" if len(details) > _DETAILS_SHOWN else ""
        cause += f"{f' ({len(details):,})' if len(details) > 1 else ''}: {', '.join(details[:_DETAILS_SHOWN])}{more}"
    return first.message.at(first.path, first.position, cause)
