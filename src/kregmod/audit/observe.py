"""Runs every rule over one state of a tree."""

from __future__ import annotations

from collections.abc import Iterator, Set
from itertools import chain

from kregmod.audit import messages
from kregmod.audit.collisions import collisions
from kregmod.audit.constraints import constraint_mistakes
from kregmod.audit.links import Links
from kregmod.audit.observation import Observation, as_note
from kregmod.audit.ranges import Ranges, missed_revisions
from kregmod.audit.tables import declaration_guards, reader_problems, registration_readers, table_shapes
from kregmod.audit.type_policies import type_policies
from kregmod.audit.unlisted import Unlisted
from kregmod.kernels.index import Index
from kregmod.kernels.registry import Registry
from kregmod.kernels.skips import file_is_skipped
from kregmod.kernels.support import Support
from kregmod.messages import Finding
from kregmod.messages.engine import READING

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


def observe_kernels(
    registry: Registry, opset: int | None, once_in_sight: Set[str] = frozenset()
) -> Iterator[Observation]:
    """What takes the definitions, or the whole tree. A test's provider may be odd on purpose, as long as it links."""
    yield from Links(registry, once_in_sight).observations()
    yield from _unknown_macros(registry)
    yield from collisions(registry, [offer for offer in registry.offers if not registry.tree.is_excluded(offer.path)])
    for item in chain(Unlisted(registry).observations(), _against_onnx(registry, Support(registry, opset))):
        yield item._replace(message=as_note(item.message)) if "test" in item.path.split("/") else item


def _against_onnx(registry: Registry, support: Support) -> Iterator[Observation]:
    for operator, providers in support.kernels.items():
        for name, offers in providers.items():
            kernels = [(offer, registry.kernel_def(offer)) for offer in offers]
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
