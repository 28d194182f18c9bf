"""Runs every rule over one state of a tree."""

from __future__ import annotations

from collections.abc import Iterator, Set

from kregmod.audit import messages
from kregmod.audit.collisions import collisions
from kregmod.audit.links import Links
from kregmod.audit.observation import Observation
from kregmod.audit.ranges import Ranges, missed_revisions
from kregmod.audit.tables import declaration_guards, reader_problems, registration_readers, table_shapes
from kregmod.audit.type_policies import type_policies
from kregmod.audit.unlisted import Unlisted
from kregmod.kernels.index import Index
from kregmod.kernels.opsets import NHWC_DOMAIN, NHWC_SCHEMAS, nhwc_schemas
from kregmod.kernels.registry import Registry
from kregmod.kernels.skips import file_is_skipped
from kregmod.kernels.support import Support
from kregmod.messages import Finding
from kregmod.messages.engine import READING
from kregmod.workspace.tree import Tree

_GAP_MESSAGES = {**READING, messages.INCLUDE_CYCLE.code: messages.INCLUDE_CYCLE}


def observe_tables(index: Index) -> Iterator[Observation]:
    """What each file with tables shows by itself."""
    readers = registration_readers(index.tree)
    for provider in index.providers:
        reader = next((script for script in readers if script.reads(provider.path)), None)
        yield from declaration_guards(provider)
        yield from table_shapes(provider, reduced=reader is not None)
        if reader:
            yield from reader_problems(provider, reader)


def observe_policies(index: Index) -> Iterator[Observation]:
    return type_policies(index.tree)


def _files_ending(tree: Tree, ending: str | tuple[str, ...]) -> list[str]:
    return [path for path in tree.files if path.endswith(ending)]


def observe_kernels(
    registry: Registry, opset: int | None, once_in_sight: Set[str] = frozenset()
) -> Iterator[Observation]:
    """What takes the definitions, or the whole tree."""
    tree = registry.tree
    yield from Unlisted(registry).observations()
    yield from Links(registry, once_in_sight).observations()
    yield from _unknown_macros(registry)
    included = []
    for offer in registry.offers:
        if not tree.is_excluded(offer.path):
            included.append(offer)
    yield from collisions(included)
    support = Support(registry.offers, opset)
    schema_files = _files_ending(tree, NHWC_SCHEMAS)
    nhwc = nhwc_schemas(b"\n".join(map(registry.index.definitions.text_of, schema_files)))
    for operator, providers in support.kernels.items():
        schemas = nhwc.get(operator.name, []) if operator.domain == NHWC_DOMAIN else []
        for name in providers:
            yield from Ranges(support, operator, name, schemas).observations()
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
        yield Observation(messages.DEFINITIONS_UNSEEN, first.path, first.position, cause, macro, macro, macro, files)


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
