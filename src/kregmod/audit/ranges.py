"""Mistakes in the opset ranges and types of one provider's kernels for one operator."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise, permutations

from kregmod.audit.observation import Observation, about, as_note, example_entry, operator_name
from kregmod.cpp.conditions import can_hold
from kregmod.kernels import opsets
from kregmod.kernels.definitions.model import CPU
from kregmod.kernels.model import short_provider
from kregmod.kernels.opsets import Revision
from kregmod.kernels.registry import Operator, RegisteredKernel, Registry, Support, last_before, ranges_text, serves
from kregmod.kernels.types.kernel_def import KernelDef, short_types
from kregmod.messages import Message
from kregmod.workspace.grouping import by_key
from kregmod.workspace.memo import remembered


class Ranges:
    """One provider's kernels for one operator, in the order of their first opsets."""

    def __init__(self, registry: Registry, support: Support, operator: Operator, provider: str) -> None:
        self.support = support
        self.operator = operator
        self.provider = provider
        self.name = operator_name(*operator)
        self.kernels = support.kernels[operator][provider]
        self.with_types = [(kernel, registry.kernel_def(kernel)) for kernel in self.kernels]
        self.versions = [revision.version for revision in operator.history]
        self.needed = support.needed(operator)

    @remembered
    def matching(self, version: int) -> list[tuple[RegisteredKernel, KernelDef]]:
        return [pair for pair in self.with_types if opsets.matches_version(pair[0].signature, version)]


def against_onnx(registry: Registry, support: Support) -> Iterator[Observation]:
    for operator, providers in support.kernels.items():
        for provider in providers:
            ranges = Ranges(registry, support, operator, provider)
            for rule in (_unmatched, _superseded, _uneven, _constraint_mistakes):
                yield from rule(ranges)
            if not support.is_unknown(provider, operator):  # these rules are about what is absent
                for rule in (_gaps, _closed_end, _dropped_labels, _dropped_types, _missed_revisions):
                    yield from rule(ranges)


def _since(kernel: RegisteredKernel) -> int:
    return kernel.signature.since or 0


def _last(kernel: RegisteredKernel) -> int:
    return max(kernel.signature.until or 0, _since(kernel))


def _reach(kernel: RegisteredKernel) -> tuple[int, bool]:
    return _last(kernel), kernel.signature.until is None


def _observed(message: Message, kernel: RegisteredKernel, cause: str, *identity: object) -> Observation:
    """An `identity` tells it from others of its provider and operator; by default, its kernel does."""
    found = about(message, kernel, cause, *kernel.defined_in)
    return found._replace(identity=(kernel.provider, kernel.signature[1:3], *identity)) if identity else found


OPSET_GAP = Message(
    "opset-gap",
    "warning",
    "Between two ranges of an operator lie opsets that neither has. Only a note if every node still matches.",
    "End the earlier range just before the later one or add a kernel, then run `kregmod sync`.",
    f"{example_entry('6, 11')}\n{example_entry('13')}",
    f"{example_entry('6, 12')}\n{example_entry('13')}",
)


def _gaps(ranges: Ranges) -> Iterator[Observation]:
    before = ranges.kernels[0]
    for kernel in ranges.kernels:
        end = before.signature.until
        if end is not None and _since(before) <= end < _since(kernel) - 1:
            first, last = end + 1, _since(kernel) - 1
            missed = [revision for revision in ranges.operator.history if first <= revision.version <= last]
            span = f"opset {first}" if first == last else f"opsets {first}-{last}"
            message, cause = OPSET_GAP, f"no range of {ranges.name} has {span}"
            if first in ranges.versions and all(revision.is_deprecated for revision in missed):
                message, cause = as_note(message), f"{cause}, where ONNX deprecates it"
            elif missed:
                cause += f", so nodes of version {ranges_text(item.version for item in missed)} have no kernel"
            elif ranges.versions:  # every node still matches
                message = as_note(message)
            yield _observed(message, before, f"{cause}; the range before is", first, last)
        before = max(before, kernel, key=_reach)


OPEN_RANGE_SUPERSEDED = Message(
    "open-range-superseded",
    "warning",
    "A range has no end, although the provider has a later kernel. Only a note if every node still matches.",
    "Close the range in the kernel's definition, then run `kregmod sync`.",
    f"{example_entry('6')}\n{example_entry('13')}",
    f"{example_entry('6, 12')}\n{example_entry('13')}",
)


def _superseded(ranges: Ranges) -> Iterator[Observation]:
    starts = dict.fromkeys((_since(kernel), kernel.guards) for kernel in ranges.kernels)
    for kernel in ranges.kernels:
        is_open = kernel.signature.until is None and kernel.as_defined.until is None
        for since, guards in starts if is_open else ():
            if since > _since(kernel) and can_hold(kernel.guards + guards):
                cause = f"{ranges.name} has a kernel for opset {since}, so an earlier range must end by {since - 1}"
                skips = any(_since(kernel) < version < since for version in ranges.versions)
                yield _observed(OPEN_RANGE_SUPERSEDED if skips else as_note(OPEN_RANGE_SUPERSEDED), kernel, cause)
                break


UNEVEN_RANGES = Message(
    "uneven-ranges",
    "note",
    "The types of one operator divide their ranges at different opsets, which ONNX Runtime's validator rejects.",
    "Divide the longer range where the other starts or ends, then run `kregmod sync`.",
    "REGISTER_VERSIONED(Less, 7, 12, float)\nREGISTER_VERSIONED(Less, 9, 12, int32_t)",
    "REGISTER_VERSIONED(Less, 7, 8, float)\nREGISTER_VERSIONED(Less, 9, 12, float)\n...",
)


def _uneven(ranges: Ranges) -> Iterator[Observation]:
    """Ranges of different types that overlap without being equal. Those of one type collide."""
    firsts: dict[object, RegisteredKernel] = {}
    for kernel in ranges.kernels:
        firsts.setdefault((kernel.signature.opsets, kernel.guards), kernel)
    for kernel, other in permutations(firsts.values(), 2):
        straddles = _since(kernel) < _since(other) <= _last(kernel)
        ends_later = _since(kernel) == _since(other) and _last(kernel) > _last(other)
        is_other_type = kernel.signature.types != other.signature.types
        if (straddles or ends_later) and is_other_type and can_hold(kernel.guards + other.guards):
            yield _observed(UNEVEN_RANGES, kernel, "another type of the operator has a part of the range")
            return


LAST_RANGE_CLOSED = Message(
    "last-range-closed",
    "warning",
    "An operator's last range has an end, although the operator lives on. Only a note if every node still matches.",
    "Remove the end or add the next kernel, then run `kregmod sync`.",
    example_entry("13, 14"),
    example_entry("13"),
)


def _closed_end(ranges: Ranges) -> Iterator[Observation]:
    last = max(ranges.kernels, key=_reach)
    end = last.signature.until
    if end is None or end < _since(last) or not (ranges.versions or last.signature.provider):
        return  # a plugin has to name an end, and the opsets of other operators than ONNX's are not known
    cause = f"the last range of {ranges.name} ends at {end}"
    if following := opsets.revision_at(ranges.operator.history, end + 1):
        is_revised = following.version > end  # rightly closed; what is missing is the next revision
        if is_revised or following.is_deprecated or end >= ranges.support.newest(ranges.operator.domain):
            return
        cause += ", but ONNX neither revises nor deprecates it there"
    still_matches = all(revision.version <= end for revision in ranges.needed)
    yield _observed(as_note(LAST_RANGE_CLOSED) if still_matches else LAST_RANGE_CLOSED, last, cause, end)


NO_MATCHING_NODE = Message(
    "no-matching-node",
    "warning",
    "No revision of the operator lies in a kernel's range. A note if it is only the type that ONNX does not allow.",
    "Start the range at a revision or delete the kernel, then run `kregmod sync`.",
    example_entry("12"),
    example_entry("13"),
)


def _unmatched(ranges: Ranges) -> Iterator[Observation]:
    name, schemas = ranges.name, ranges.support.schemas(ranges.operator)
    for kernel in ranges.kernels:
        if kernel.signature.until is not None and kernel.signature.until < _since(kernel):
            yield _observed(NO_MATCHING_NODE, kernel, f"{name} has a range that ends before it starts")
        elif not ranges.versions:
            continue
        elif _since(kernel) > (known := opsets.newest_known(opsets.onnx_domain(ranges.operator.domain) or "")):
            cause = f"kregmod knows ONNX up to opset {known}, so these are not checked against it"
            yield _observed(as_note(NO_MATCHING_NODE), kernel, cause)
        elif not any(opsets.matches_version(kernel.signature, version) for version in ranges.versions):
            versions = ", ".join(map(str, ranges.versions))
            cause = f"ONNX revises {name} at {versions}, so no node has a version in this range"
            yield _observed(NO_MATCHING_NODE, kernel, cause)
        elif schemas and _last(kernel) < schemas[0]:
            cause = f"the tree's first schema of {name} is {schemas[0]}, so no node is in this range"
            yield _observed(NO_MATCHING_NODE, kernel, cause)
        elif opsets.forbidden_type(kernel.signature):
            yield _observed(as_note(NO_MATCHING_NODE), kernel, "ONNX does not allow the type at that opset")


MISSED_REVISION = Message(
    "missed-revision",
    "warning",
    "A provider has no kernel for a revision of one of its operators. A note before its first kernel, or in a test.",
    "`kregmod coverage --missing` shows them all, and `kregmod bump` moves an operator to a newer revision.",
    example_entry("6"),
    f"{example_entry('6, 12')}\n{example_entry('13')}",
)


def _missed_revisions(ranges: Ranges) -> Iterator[Observation]:
    provider, operator = ranges.provider, ranges.operator
    for version in ranges.support.missing(provider, operator):
        earlier = last_before(ranges.kernels, version)
        message = MISSED_REVISION if earlier else as_note(MISSED_REVISION)  # a provider may well start late
        which = "newer" if earlier else "older"
        cause = f"{short_provider(provider) or 'the provider'} has no kernel for these {which} revisions"
        if provider != CPU and ranges.support.has_cpu:
            cause += ", so their nodes fall back to the CPU or fail"
        files = tuple({path for kernel in ranges.kernels for path in kernel.defined_in})
        found = _observed(message, earlier or ranges.kernels[0], cause, version)
        yield found._replace(detail=f"{ranges.name} {version}", related=files, spans_files=True)


TYPE_DROPPED = Message(
    "type-dropped",
    "warning",
    "A type has a kernel for one revision of an operator, but not for a later one that other types have.",
    "Define the type for that revision too, then run `kregmod sync`.",
    "REGISTER_VERSIONED(Abs, 6, 12, double)\nREGISTER(Abs, 13, float)",
    "REGISTER_VERSIONED(Abs, 6, 12, double)\nREGISTER(Abs, 13, float)\nREGISTER(Abs, 13, double)",
)


def _dropped_types(ranges: Ranges) -> Iterator[Observation]:
    for earlier, later in pairwise(ranges.needed):
        dropped: set[str] = set()
        holder = None
        for parameter, variable in (*earlier.inputs, *earlier.outputs):
            before, after = (_accepted(ranges, revision, parameter) for revision in (earlier, later))
            if before is None or after is None:
                continue
            lost = (before - after).intersection(later.allowed(parameter) or ())
            for kernel, kernel_def in ranges.matching(earlier.version):
                # A kernel without a constraint promises no type.
                if own := lost.intersection(kernel_def.constraints.get(variable) or ()):
                    dropped |= own
                    holder = holder or kernel
        if holder:
            types = short_types(dropped)
            cause = f"{ranges.name} {later.version} has no kernel for {types}, which this earlier range has"
            yield _observed(TYPE_DROPPED, holder, cause, frozenset(dropped), later.version)


def _accepted(ranges: Ranges, revision: Revision, parameter: str) -> set[str] | None:
    """The types of an input or output for which a node has a kernel; None if it has none, or they are unknown."""
    variable = dict((*revision.inputs, *revision.outputs)).get(parameter, "")
    allowed = revision.allowed(parameter) or frozenset()
    found = [kernel_def for _, kernel_def in ranges.matching(revision.version)]
    if not found or not allowed or any(kernel_def.unknown for kernel_def in found):
        return None
    return {name for kernel_def in found for name in kernel_def.constraints.get(variable) or allowed} & allowed


def _dropped_labels(ranges: Ranges) -> Iterator[Observation]:
    """Where the type constraints are unknown, the types in the kernels' names have to do."""
    if all(kernel_def.constraints and not kernel_def.unknown for _, kernel_def in ranges.with_types):
        return
    by_types = by_key((frozenset(opsets.element_types(kernel.signature.types)), kernel) for kernel in ranges.kernels)
    for revision in ranges.needed:
        present = [types for types, kernels in by_types.items() if serves(kernels, revision.version)]
        for types, kernels in by_types.items() if present else ():
            earlier = last_before(kernels, revision.version)
            is_kept = any(types <= other or types >= other for other in present)
            if earlier and not is_kept and opsets.allows(revision, earlier.signature):
                cause = f"{ranges.name} has kernels for version {revision.version}, but not for the types of"
                yield _observed(TYPE_DROPPED, earlier, cause, earlier.signature.types, revision.version)


UNKNOWN_TYPE_VARIABLE = Message(
    "unknown-type-variable",
    "warning",
    "A kernel constrains a name that the operator's schema does not have at that opset.",
    "Use the schema's name for the type variable.",
    'KernelDefBuilder().TypeConstraint("T", ...)  // Resize 11',
    'KernelDefBuilder().TypeConstraint("T1", ...)',
)


def _constraint_mistakes(ranges: Ranges) -> Iterator[Observation]:
    for kernel, kernel_def in ranges.with_types:
        matched = [revision for revision in ranges.needed if opsets.matches_version(kernel.signature, revision.version)]
        for name, types in kernel_def.constraints.items() if matched else ():
            allowed = [revision.allowed(name) for revision in matched]
            if None in allowed:
                revision = matched[allowed.index(None)]
                known = ", ".join(variable for variable, _ in revision.variables)
                cause = f"{ranges.name} {revision.version} has no type variable {name}, only {known}"
                yield _observed(UNKNOWN_TYPE_VARIABLE, kernel, cause)
            elif types and all(_plain(types).isdisjoint(_plain(item)) for item in allowed):
                cause = f"ONNX allows none of the types that {ranges.name} has for {name}"
                if not opsets.forbidden_type(kernel.signature):  # the name shows that already
                    yield _observed(NO_MATCHING_NODE, kernel, cause)


@cache
def _plain(types: frozenset[str]) -> set[str]:
    """ONNX's schemas write `map(int64,float)` where a kernel has `map(int64,tensor(float))`."""
    return {short_types([name]) for name in types}
