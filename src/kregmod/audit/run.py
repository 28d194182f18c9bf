"""Audits a tree: keeps what is selected, new and not suppressed, and makes one finding of each cause."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from kregmod.audit import collisions, links, ranges, tables, type_policies, unlisted
from kregmod.audit.collisions import colliding_kernels
from kregmod.audit.links import DEFINITIONS_UNSEEN, Links
from kregmod.audit.observation import Observation, as_note, grouped
from kregmod.audit.ranges import Ranges, constraint_mistakes, missed_revisions
from kregmod.audit.tables import declaration_guards, reader_problems, registration_readers, table_shapes
from kregmod.audit.type_policies import POLICY_NEVER_MATCHES, bare_type_names
from kregmod.audit.unlisted import NEVER_REGISTERED, Unlisted
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index, Registration
from kregmod.kernels.model import Signature, family_of
from kregmod.kernels.registry import Registry, Support, check_opset
from kregmod.kernels.source import file_is_skipped
from kregmod.messages import Finding, KregmodError, Message
from kregmod.messages.engine import READING
from kregmod.workspace.git import find_commit, merge_base, renames_since, work_tree
from kregmod.workspace.settings import config_file
from kregmod.workspace.tree import Tree, matches

INCLUDE_CYCLE = Message(
    "include-cycle",
    "refusal",
    "Files without an include guard include one another.",
    "Add `#pragma once`, or remove an #include.",
    '// kernels.inc\n#include "kernels.inc"',
    '// kernels.inc\n#pragma once\n#include "kernels.inc"',
)
NOTHING_AUDITED = Message(
    "nothing-audited",
    "refusal",
    "The tree has no table and no kernel definition that kregmod can read.",
    "Run in a tree with kernels, or set `table-type`, `entry-template` and `class-name-macros` to the fork's names.",
    "# kregmod.toml",
    '# kregmod.toml\ntable-type = "MyKernelFn"',
)
PARTLY_KNOWN = Message(
    "partly-known",
    "note",
    "A provider registers kernels by code that kregmod cannot read, so what it lacks is unknown.",
    "Nothing to do. kregmod reads a call whose function returns a builder chain with plain arguments.",
    "for (const auto& row : private_table) Register(Builder().SetName(row.name));",
    "registry.Register(CreateAbsKernelInfo(13));",
)
UNUSED_IGNORE = Message(
    "unused-ignore",
    "note",
    "A suppression matches no finding in the whole tree.",
    "Delete it.",
    'audit-ignore = ["never-registered:IsNaN"]',
    "audit-ignore = []",
)
_GAP_MESSAGES = {**READING, INCLUDE_CYCLE.code: INCLUDE_CYCLE}


def observe_tables(index: Index) -> Iterator[Observation]:
    """What each file with tables shows by itself."""
    readers = registration_readers(index.tree)
    for provider in index.providers:
        reader = next((script for script in readers if script.reads(provider.path)), None)
        yield from declaration_guards(provider)
        yield from table_shapes(provider, reduced=reader is not None)
        if reader:
            yield from reader_problems(provider, reader)


def observe_kernels(
    registry: Registry, opset: int | None, once_in_sight: Set[str] = frozenset()
) -> Iterator[Observation]:
    """What takes the definitions, or the whole tree. A test's provider may be odd on purpose, as long as it links."""
    yield from Links(registry, once_in_sight).observations()
    yield from _unknown_macros(registry)
    yield from colliding_kernels(
        registry, [kernel for kernel in registry.kernels if not registry.tree.is_excluded(kernel.path)]
    )
    for item in chain(Unlisted(registry).observations(), _against_onnx(registry, Support(registry, opset))):
        yield item._replace(message=as_note(item.message)) if "test" in item.path.split("/") else item


def _against_onnx(registry: Registry, support: Support) -> Iterator[Observation]:
    for operator, providers in support.kernels.items():
        for name, registrations in providers.items():
            kernels = [(kernel, registry.kernel_def(kernel)) for kernel in registrations]
            is_typed = all(kernel_def.constraints and not kernel_def.unknown for _, kernel_def in kernels)
            yield from Ranges(support, operator, name).observations(by_names=not is_typed)
            yield from constraint_mistakes(support, operator, kernels)
            yield from missed_revisions(support, operator, name)


def _unknown_macros(registry: Registry) -> Iterator[Observation]:
    gaps = []
    macros = set()
    paths = []
    for gap in registry.index.definitions.gaps:
        if gap.code in _GAP_MESSAGES:
            continue
        gaps.append(gap)
        macros.add(gap.cause)
        paths.append(gap.path)
    files = tuple(dict.fromkeys(paths))
    cause = f"{len(files):,} of the files call" if len(files) > 1 else "this file calls"
    cause += " kernel macros that no included header defines"
    for macro in sorted(macros):
        first = gaps[0]  # one place for all, so that they make one finding
        yield Observation(DEFINITIONS_UNSEEN, first.path, first.position, cause, macro, macro, macro, files)


def unread(registry: Registry) -> list[Finding]:
    """What could not be read, once for each file and reason."""
    findings = unread_tables(registry.index)
    known = {(finding.path, finding.code) for finding in findings}
    for path, position, code, cause, _ in registry.index.definitions.gaps:
        is_new = code in _GAP_MESSAGES and (path, code) not in known
        if is_new and not file_is_skipped(registry.index.definitions.text_of(path)):
            known.add((path, code))
            findings.append(_GAP_MESSAGES[code].at(path, position, cause))
    return findings


def unread_tables(index: Index) -> list[Finding]:
    return [
        READING[item.code].at(item.path, item.position, item.cause) for item in index.unknown if not item.is_skipped
    ]


def check_codes(suppressions: Sequence[str]) -> None:
    codes = [message.code for message in audit_messages()]
    for suppression in suppressions:
        if suppression.partition(":")[0] not in codes:
            raise KregmodError(f"cannot ignore '{suppression}': the codes of audit are {', '.join(codes)}")


def is_suppressed(item: Observation, suppressions: Sequence[str]) -> bool:
    return any(_suppresses(suppression, item) for suppression in suppressions)


def _suppresses(suppression: str, item: Observation) -> bool:
    code, _, name = suppression.partition(":")
    if code != item.message.code:
        return False
    if not name or fnmatchcase(item.subject, name):
        return True
    paths = item.path, *item.related
    return any(matches(path, [name]) for path in paths)


def unused_suppressions(
    tree: Tree, suppressions: Sequence[str], observations: Sequence[Observation], config: Path | None
) -> list[Finding]:
    """The findings point at `config`, or else at the root's own settings."""
    if "" not in tree.targets or UNUSED_IGNORE.code in suppressions:
        return []
    path = _settings_path(tree, config)
    findings = []
    for suppression in set(suppressions) - {NOTHING_AUDITED.code}:
        is_used = any(_suppresses(suppression, item) for item in observations)
        if not is_used:
            cause = f"'{suppression}' suppresses nothing"
            findings.append(UNUSED_IGNORE.at(path, (1, 1), cause))
    return findings


def _settings_path(tree: Tree, config: Path | None) -> str:
    """From the root, like the path of any finding."""
    if config is None:
        own = config_file(tree.root)
        return own.name if own else "."
    file = config.parent.resolve() / config.name
    if file.anchor != tree.root.anchor:  # on another drive
        return file.as_posix()
    return Path(os.path.relpath(file, tree.root)).as_posix()


def audit_messages() -> list[Message]:
    """Each stands above the code of its rule."""
    names = [vars(rules) for rules in (unlisted, links, ranges, type_policies, collisions, tables)]
    found = [item for scope in (*names, globals()) for item in scope.values() if isinstance(item, Message)]
    return list(dict.fromkeys(found))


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
        return not_among(observations, [*self._known, *(bare_type_names(self._earlier.tree) if needs_policies else ())])

    def has(self, finding: Finding) -> bool:
        """A file that cannot be read counts again once it changes, since the change is not audited."""
        return (finding.path, finding.code) in self._unread and finding.path not in self._changed


def not_among(observations: Iterable[Observation], earlier: Iterable[Observation]) -> Iterator[Observation]:
    known = Counter(map(_key, earlier))
    for observation in observations:
        key = _key(observation)
        if not (known[key] and observation.message.code == NEVER_REGISTERED.code):
            known[key] -= 1
        if known[key] < 0:
            yield observation


def _key(observation: Observation) -> object:
    identity = observation.identity or (observation.path, observation.subject, observation.detail)
    if observation.message.code == NEVER_REGISTERED.code and isinstance(identity, Signature):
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
        observations = [*observe_tables(index), *bare_type_names(tree)]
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
    if is_empty and NOTHING_AUDITED.code not in suppressions:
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
    return NOTHING_AUDITED.at(tree.targets[0] or ".", (1, 1), cause)


def _number_selected(
    items: Iterable[Registration | Definition | Observation], is_selected: Callable[[str], bool]
) -> int:
    number = 0
    for item in items:
        if is_selected(item.path):
            number += 1
    return number
