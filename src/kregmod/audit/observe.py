"""Runs every rule over one state of a tree."""

from __future__ import annotations

from collections.abc import Iterator, Set

from kregmod.audit import messages, rules
from kregmod.audit.collisions import collisions
from kregmod.audit.links import Links
from kregmod.audit.observation import Observation
from kregmod.audit.pairing import Pairing
from kregmod.audit.ranges import Ranges
from kregmod.audit.reducer import reader_problems, registration_readers
from kregmod.audit.revisions import missed_revisions
from kregmod.audit.support import Support
from kregmod.audit.type_policies import type_policies
from kregmod.audit.unlisted import Unlisted
from kregmod.kernels.index import KernelIndex
from kregmod.kernels.opsets import NHWC_DOMAIN, NHWC_SCHEMAS, nhwc_schemas
from kregmod.kernels.source import file_is_skipped
from kregmod.messages import Finding
from kregmod.messages.engine import READING, UNREADABLE
from kregmod.workspace.tree import CPP_FILES, Tree

_GAP_MESSAGES = {**READING, UNREADABLE.code: UNREADABLE, messages.INCLUDE_CYCLE.code: messages.INCLUDE_CYCLE}


def observe_tables(index: KernelIndex) -> Iterator[Observation]:
    """What each file with tables shows by itself."""
    readers = registration_readers(index.tree)
    for provider in index.providers:
        reader = next((script for script in readers if script.reads(provider.path)), None)
        yield from rules.declaration_guards(provider)
        yield from rules.tables(provider, reduced=reader is not None)
        if reader:
            yield from reader_problems(provider, reader)


def observe_policies(index: KernelIndex) -> Iterator[Observation]:
    return type_policies(_files_ending(index.tree, CPP_FILES), index.contents, index.tree.config)


def _files_ending(tree: Tree, ending: str | tuple[str, ...]) -> list[str]:
    return [path for path in tree.files if path.endswith(ending)]


def observe_kernels(
    pairing: Pairing, opset: int | None, once_in_sight: Set[str] = frozenset()
) -> Iterator[Observation]:
    """What takes the definitions, or the whole tree."""
    tree = pairing.tree
    yield from Unlisted(pairing).observations()
    yield from Links(pairing, once_in_sight).observations()
    yield from _unknown_macros(pairing)
    included = []
    for offer in pairing.offers:
        if not tree.is_excluded(offer.path):
            included.append(offer)
    yield from collisions(included)
    support = Support(pairing.offers, opset)
    schema_files = _files_ending(tree, NHWC_SCHEMAS)
    nhwc = nhwc_schemas(b"\n".join(map(pairing.index.definitions.text_of, schema_files)))
    for operator, providers in support.kernels.items():
        schemas = nhwc.get(operator.name, []) if operator.domain == NHWC_DOMAIN else []
        for name in providers:
            yield from Ranges(support, operator, name, schemas).observations()
            yield from missed_revisions(support, operator, name)


def _unknown_macros(pairing: Pairing) -> Iterator[Observation]:
    gaps = []
    macros = set()
    paths = []
    for gap in pairing.index.definitions.gaps:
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


def unread(pairing: Pairing) -> list[Finding]:
    """What could not be read, once for each file and reason."""
    findings = list(pairing.index.unread)
    known = {(finding.path, finding.code) for finding in findings}
    for path, position, code, cause in pairing.index.definitions.gaps:
        is_new = code in _GAP_MESSAGES and (path, code) not in known
        if is_new and not file_is_skipped(pairing.index.definitions.text_of(path)):
            known.add((path, code))
            findings.append(_GAP_MESSAGES[code].at(path, position, cause))
    return findings
