"""Audits a tree: keeps what is selected, new and not suppressed, and makes one finding of each cause."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from kregmod.audit import collisions, links, ranges, tables, type_policies, unlisted, version_lists
from kregmod.audit.focus import focus_of
from kregmod.audit.observation import Observation, as_note, grouped
from kregmod.kernels.index import Focus, Index
from kregmod.kernels.model import Signature, family_of, short_provider
from kregmod.kernels.registry import TOO_MANY_FOR_A_MISTAKE, Registry, Support, check_opset
from kregmod.kernels.source import file_is_skipped
from kregmod.messages import Finding, KregmodError, Message
from kregmod.messages.engine import READING
from kregmod.workspace.git import bases_of, work_tree
from kregmod.workspace.settings import config_file
from kregmod.workspace.tree import Tree, in_folder, matches


class Audit(NamedTuple):
    findings: list[Finding]
    members: dict[Finding, list[Observation]]
    registrations: int
    definitions: int


_Result = tuple[Registry, list[Finding], list[Observation]]  # with what could not be read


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
    _check_codes(suppressions)
    check_opset(opset)
    bases = [] if base is None else _bases(tree, base)
    index = Index(tree)
    focus = focus_of(index, bases[0], jobs) if bases else None
    if focus and not focus.operators:
        return Audit([], {}, 0, 0)
    registry, findings, observations = in_focus(index, bases, opset, jobs, focus) or _whole(tree, bases, opset, jobs)
    is_selected = cache(tree.is_selected)
    registrations = sum(is_selected(item.path) for item in registry.registrations)
    definitions = sum(is_selected(item.path) for item in registry.written)
    findings = [finding for finding in findings if is_selected(finding.path)]
    others = [item.path for item in observations] + [call.path for call in registry.index.calls.read]
    is_empty = not (registrations or definitions or findings or focus or any(map(is_selected, others)))
    if base is None and "" in tree.targets:
        findings += _unused_suppressions(tree, suppressions, observations, config)
    if is_empty and NOTHING_AUDITED.code not in suppressions:
        cause = f"no table of {tree.config.table_type} and no kernel definition was found"
        findings.append(NOTHING_AUDITED.in_file(tree.targets[0] or ".", cause))
    members = grouped(
        item
        for item in observations
        if is_selected(item.path) or (not tree.is_excluded(item.path) and any(map(is_selected, item.related)))
        if not any(_suppresses(suppression, item) for suppression in suppressions)
    )
    return Audit(sorted([*findings, *members]), members, registrations, definitions)


def _whole(tree: Tree, bases: list[Tree], opset: int | None, jobs: int) -> _Result:
    index = Index(tree)
    with index.reading_ahead(jobs):
        index.version_lists  # noqa: B018 - read here, while the others work
        observations = [*tables.observe_tables(index), *type_policies.bare_type_names(index.includes)]
    return since(Registry(index), [Registry(index.reusing(base)) for base in bases], opset, observations)


def in_focus(index: Index, bases: list[Tree], opset: int | None, jobs: int, focus: Focus | None) -> _Result | None:
    """None where the operators alone show too little: at a new opset, or if their definitions are not in sight."""
    if focus is None:
        return None
    index.narrow(focus, jobs)
    registry, earlier = Registry(index), [Registry(index.reusing(base)) for base in bases]
    for side in earlier:
        side.index.narrow(focus, jobs)
    if not _are_in_sight(registry, earlier[0], focus.providers - {""}) or _newest_opset_counts(registry, earlier[0]):
        return None
    _, findings, found = since(registry, earlier, opset, list(tables.observe_tables(index)))
    codes = {message.code for message in messages_of(vars(tables))}
    return registry, findings, [item for item in found if item.subject in focus.operators or item.message.code in codes]


def _are_in_sight(now: Registry, earlier: Registry, providers: set[str]) -> bool:
    """Whether these have tables, and definitions for their entries. A first definition makes a small one count."""
    defined = {*now.definitions, *earlier.definitions}
    for side in (now, earlier):
        if any(
            item.signature.provider in providers and side.class_of(item) not in defined for item in side.registrations
        ):
            return False
    entries = Counter(item.signature.provider for item in earlier.index.registrations)
    large = {name for name in now.with_definitions if entries[name] >= TOO_MANY_FOR_A_MISTAKE}
    return providers <= now.with_tables & (earlier.with_definitions | large)


def _newest_opset_counts(now: Registry, earlier: Registry) -> bool:
    """Whether the change moves it, or it decides something and may be that of a kernel that was not read."""
    new, old = Support(now), Support(earlier)
    return any(
        new.newest(operator.domain) != old.newest(operator.domain) or new.minds_newer_opsets(operator)
        for operator in {*new.kernels, *old.kernels}
    )


def since(registry: Registry, earlier: list[Registry], opset: int | None, observations: list[Observation]) -> _Result:
    """Adds the observations of kernels, and keeps what none of the earlier states has."""
    once_in_sight = {name for side in earlier for name in side.with_definitions - side.out_of_sight}
    has_policies = any(item.message == type_policies.POLICY_NEVER_MATCHES for item in observations)
    observations += observe_kernels(registry, opset, once_in_sight)
    observations += version_lists.stale_lists(registry, Support(registry))
    findings = unread(registry.index)
    for side in earlier:
        # A file that cannot be read counts again once it changes, since the change is not audited.
        changed = side.tree.differing(registry.tree)
        old = {(item.path, item.code) for item in unread(side.index) if item.path not in changed}
        findings = [item for item in findings if (item.path, item.code) not in old]
        known = [*tables.observe_tables(side.index), *observe_kernels(side, opset)]
        known += version_lists.stale_lists(side, Support(side))
        known += type_policies.bare_type_names(side.index.includes) if has_policies else ()  # a pass over the tree
        observations = list(not_among(observations, known))
    return registry, findings, observations


def observe_kernels(
    registry: Registry, opset: int | None, once_in_sight: Set[str] = frozenset()
) -> Iterator[Observation]:
    """What takes the definitions, or the whole tree. A test's provider may be odd on purpose, as long as it links."""
    yield from links.link_mistakes(registry, once_in_sight)
    yield from collisions.colliding_kernels(registry)
    for item in chain(unlisted.unlisted_kernels(registry), ranges.against_onnx(registry, Support(registry, opset))):
        yield item._replace(message=as_note(item.message)) if in_folder(item.path, "test") else item


def audit_messages() -> list[Message]:
    rules = (unlisted, links, ranges, type_policies, collisions, tables, version_lists)
    return messages_of(*map(vars, rules), globals())


def messages_of(*modules: Mapping[str, object]) -> list[Message]:
    """Each stands above the code of its rule."""
    return [item for names in modules for item in names.values() if isinstance(item, Message)]


def _bases(tree: Tree, name: str) -> list[Tree]:
    if work_tree(tree.root) is None:
        raise KregmodError(f"--base needs git, and {tree.root} is not in a work tree")
    return list(map(tree.at, bases_of(tree.root, name)))


def not_among(observations: Iterable[Observation], earlier: Sequence[Observation]) -> Iterator[Observation]:
    """One that has moved to another file is not new, but those that have stayed are matched first."""
    known = Counter(map(_key, earlier))
    stayed = {(_key(item), item.path) for item in earlier}
    for observation in sorted(observations, key=lambda item: (_key(item), item.path) not in stayed):
        key = _key(observation)
        if not known[key]:
            yield observation
        elif observation.message.code != unlisted.NEVER_REGISTERED.code:
            known[key] -= 1


def _key(observation: Observation) -> object:
    identity = observation.identity or (observation.subject, observation.detail)
    if observation.message.code == unlisted.NEVER_REGISTERED.code and isinstance(identity, Signature):
        identity = family_of(identity)  # an old omission stays old when its range is divided
    return observation.message.code, observation.message.severity, identity


NOTHING_AUDITED = Message(
    "nothing-audited",
    "refusal",
    "The tree has no table and no kernel definition that kregmod can read.",
    "Run in a tree with kernels, or set `table-type`, `entry-template` and `class-name-macros` to the fork's names.",
    "# kregmod.toml",
    '# kregmod.toml\ntable-type = "MyKernelFn"',
)
INCLUDE_CYCLE = Message(
    "include-cycle",
    "refusal",
    "Files without an include guard include one another.",
    "Add `#pragma once`, or remove an #include.",
    '// kernels.inc\n#include "kernels.inc"',
    '// kernels.inc\n#pragma once\n#include "kernels.inc"',
)


def unread(index: Index, *, with_definitions: bool = True) -> list[Finding]:
    """What could not be read; of the definitions, once for each file and reason."""
    messages = {**READING, INCLUDE_CYCLE.code: INCLUDE_CYCLE}
    found = [item for item in index.unknown if not item.is_skipped]
    for gap in index.definitions.gaps if with_definitions else ():
        is_new = gap.code in messages and not any((item.path, item.code) == (gap.path, gap.code) for item in found)
        if is_new and not file_is_skipped(index.definitions.text_of(gap.path)):
            found.append(gap)
    return [messages[item.code].at(item.path, item.position, item.cause) for item in found]


PARTLY_KNOWN = Message(
    "partly-known",
    "note",
    "A provider registers kernels by code that kregmod cannot read, so what it lacks is unknown.",
    "Nothing to do. kregmod reads functions that build kernels from plain arguments, and return or register them.",
    "for (const auto& row : private_table) Register(Builder().SetName(row.name));",
    "registry.Register(CreateAbsKernelInfo(13));",
)


def not_listed(index: Index, *, with_definitions: bool) -> list[Finding]:
    """Why a list of the selected files' kernels may lack some."""
    findings = unread(index, with_definitions=with_definitions)
    findings += grouped(item for place in index.places.values() for item in tables.unknown_entries(place))
    for item in index.calls.unread:
        cause = f"{short_provider(item.provider) or 'a plugin'} registers kernels here that were not read"
        findings.append(PARTLY_KNOWN.at(item.path, item.position, cause))
    return [finding for finding in dict.fromkeys(findings) if index.tree.is_selected(finding.path)]


UNUSED_IGNORE = Message(
    "unused-ignore",
    "note",
    "A suppression matches no finding in the whole tree.",
    "Delete it.",
    'audit-ignore = ["never-registered:IsNaN"]',
    "audit-ignore = []",
)


def _unused_suppressions(
    tree: Tree, suppressions: Sequence[str], observations: Sequence[Observation], config: Path | None
) -> Iterator[Finding]:
    """The findings point at `config`, or else at the root's own settings, from the root like any path."""
    file = config.parent.resolve() / config.name if config else config_file(tree.root) or tree.root
    path = Path(os.path.relpath(file, tree.root)) if file.anchor == tree.root.anchor else file  # or on another drive
    for suppression in set(suppressions) - {NOTHING_AUDITED.code} if UNUSED_IGNORE.code not in suppressions else ():
        if not any(_suppresses(suppression, item) for item in observations):
            yield UNUSED_IGNORE.in_file(path.as_posix(), f"'{suppression}' suppresses nothing")


def _suppresses(suppression: str, item: Observation) -> bool:
    code, _, name = suppression.partition(":")
    is_named = not name or fnmatchcase(item.subject, name)
    return code == item.message.code and (is_named or any(matches(path, [name]) for path in (item.path, *item.related)))


def _check_codes(suppressions: Sequence[str]) -> None:
    codes = [message.code for message in audit_messages()]
    for suppression in suppressions:
        if suppression.partition(":")[0] not in codes:
            raise KregmodError(f"cannot ignore '{suppression}': the codes of audit are {', '.join(codes)}")
