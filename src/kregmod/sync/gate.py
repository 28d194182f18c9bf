"""The gate that the plans of `sync` and `bump` pass: nothing names a kernel that is gone, and `audit` finds no more.

That each touched table is well formed is checked where it is rewritten.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kregmod.audit.links import DEFINITION_OFF
from kregmod.audit.observation import Observation
from kregmod.audit.ranges import (
    LAST_RANGE_CLOSED,
    MISSED_REVISION,
    NO_MATCHING_NODE,
    OPEN_RANGE_SUPERSEDED,
    OPSET_GAP,
    TYPE_DROPPED,
    UNKNOWN_TYPE_VARIABLE,
)
from kregmod.audit.run import not_among, observe_kernels, observe_tables
from kregmod.cpp.conditions import can_hold
from kregmod.cpp.text import Unreadable, position_in
from kregmod.kernels.definitions.model import Unknown
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature
from kregmod.kernels.registry import Registry, Support
from kregmod.kernels.source import Source

# These are about the ranges and types that a definition states. Its entry is right all the same.
OF_DEFINITIONS = (
    *(MISSED_REVISION, NO_MATCHING_NODE, OPEN_RANGE_SUPERSEDED, OPSET_GAP),
    *(LAST_RANGE_CLOSED, TYPE_DROPPED, UNKNOWN_TYPE_VARIABLE),
)


def mentions(index: Index, kernels: Collection[Signature]) -> Iterator[tuple[Signature, Unknown]]:
    """The places that may name these kernels, apart from the entries, declarations and definitions that `sync` reads.

    Submodules and ignored folders count too, since the build may compile them.
    """
    namesakes = index.sources.namesakes
    paths = [*index.definitions.paths, *index.tree.outside_files]
    for path in namesakes.files_naming(paths, {kernel.operator for kernel in kernels}) if kernels else ():
        try:
            source = index.source(path)
        except Unreadable as problem:
            position = position_in(index.includes.text_of(path), problem.offset)
            unread = Unknown(path, position, problem.code, f"may be named here, but {problem.cause}")
            yield from ((kernel, unread) for kernel in kernels if index.may_name(path, kernel))
            continue
        defining = {item.position for item in index.definitions.in_text_of(path)}
        for offset, kernel, is_certain in _named_in(index, path, source, kernels):
            position = source.text.position(offset)
            if position not in defining:
                cause = "is named here" if is_certain else "may be named here"
                unread_table = next((item.cause for item in source.unread), "")
                cause += f", and {unread_table}" if unread_table else ", outside the tables that kregmod can edit"
                yield kernel, Unknown(path, position, "named", cause)


def _named_in(
    index: Index, path: str, source: Source, kernels: Collection[Signature]
) -> Iterator[tuple[int, Signature, bool]]:
    """Each place, with whether it surely names the kernel."""
    known = [(item.start, item.kernel) for item in source.references if item.kernel and can_hold(item.guards)]
    if not source.tables or path not in index.paths:
        known += [(item.start, item.kernel) for item in source.declarations]
    if path not in index.paths:
        known += [(entry.start, entry.kernel) for table in source.tables for entry in table.entries if entry.kernel]
    yield from ((offset, kernel.signature, True) for offset, kernel in known if kernel.signature in kernels)
    for suspect in index.sources.namesakes.unread_in(path, source):
        yield from ((suspect.offset, kernel, False) for kernel in kernels if suspect.may_name(kernel))


def new_warnings(before: Registry, after: Registry) -> list[Observation]:
    """What `audit` would newly warn of. Both sides are judged at one opset, which the plan may have raised."""
    opset = Support(after).newest("kOnnxDomain")

    def warnings(registry: Registry) -> list[Observation]:
        found = [*observe_tables(registry.index), *observe_kernels(registry, opset)]
        return [item for item in found if item.message.severity != "note"]

    found = warnings(after)
    earlier = warnings(before) if found else []
    inherited = (*OF_DEFINITIONS, DEFINITION_OFF)  # such a mistake is not new in the copies of a kernel
    old = {(item.message, item.subject, item.path) for item in earlier if item.message in inherited}
    return [item for item in not_among(found, earlier) if (item.message, item.subject, item.path) not in old]


def as_objection(warning: Observation) -> str:
    return f"`audit` would warn of {warning.message.code}: {warning.cause}: {warning.detail}".removesuffix(": ")
