"""Runs every rule over one state of a tree."""

from __future__ import annotations

from collections.abc import Iterator, Set

from kregmod.audit import messages, rules
from kregmod.audit.collisions import collisions
from kregmod.audit.links import Links
from kregmod.audit.observation import Observation
from kregmod.audit.pairing import Pairing
from kregmod.audit.ranges import Ranges
from kregmod.audit.reducer import Readers, reader_problems
from kregmod.audit.revisions import missed_revisions
from kregmod.audit.support import Support
from kregmod.audit.type_policies import type_policies
from kregmod.audit.unlisted import Unlisted
from kregmod.kernels.index import KernelIndex
from kregmod.kernels.opsets import NHWC_DOMAIN, NHWC_SCHEMAS, nhwc_schemas
from kregmod.kernels.source import file_is_skipped
from kregmod.messages import Finding
from kregmod.messages.engine import READING, UNREADABLE
from kregmod.workspace.tree import CPP_FILES

_GAP_MESSAGES = {**READING, UNREADABLE.code: UNREADABLE, messages.INCLUDE_CYCLE.code: messages.INCLUDE_CYCLE}


def observe_tables(index: KernelIndex) -> Iterator[Observation]:
    """What each file with tables shows by itself."""
    readers = Readers(index.tree)
    for provider in index.providers:
        reader = readers.of(provider.path)
        yield from rules.declaration_guards(provider)
        yield from rules.tables(provider, reduced=reader is not None)
        if reader:
            yield from reader_problems(provider, reader)


def observe_policies(index: KernelIndex) -> Iterator[Observation]:
    sources = [path for path in index.tree.files if path.endswith(CPP_FILES)]
    return type_policies(sources, index.contents, index.tree.config)


def observe_kernels(
    pairing: Pairing, opset: int | None, once_in_sight: Set[str] = frozenset()
) -> Iterator[Observation]:
    """What takes the definitions, or the whole tree."""
    tree = pairing.tree
    yield from Unlisted(pairing).observations()
    yield from Links(pairing, once_in_sight).observations()
    yield from _unknown_macros(pairing)
    yield from collisions(offer for offer in pairing.offers if not tree.is_excluded(offer.path))
    support = Support(pairing.offers, opset)
    schema_files = [path for path in tree.files if path.endswith(NHWC_SCHEMAS)]
    nhwc = nhwc_schemas(b"\n".join(map(pairing.index.definitions.text_of, schema_files)))
    for operator, providers in support.kernels.items():
        schemas = nhwc.get(operator.name, []) if operator.domain == NHWC_DOMAIN else []
        for name in providers:
            yield from Ranges(support, operator, name, schemas).observations()
            yield from missed_revisions(support, operator, name)


def _unknown_macros(pairing: Pairing) -> Iterator[Observation]:
    gaps = [gap for gap in pairing.index.definitions.gaps if gap.code not in _GAP_MESSAGES]
    paths = tuple(dict.fromkeys(gap.path for gap in gaps))
    for macro in sorted({gap.cause for gap in gaps}):
        cause = f"{len(paths):,} of the files call" if len(paths) > 1 else "this file calls"
        cause += " kernel macros that no included header defines"
        first = gaps[0]
        yield Observation(messages.DEFINITIONS_UNSEEN, first.path, first.position, cause, macro, macro, macro, paths)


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
