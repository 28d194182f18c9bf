"""Mistakes in the opset ranges of one provider's kernels for one operator, and the revisions that they miss."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise, permutations

from kregmod.audit.observation import Observation, about, as_note, example_entry, operator_name
from kregmod.cpp.conditions import can_hold
from kregmod.kernels import opsets
from kregmod.kernels.model import short_provider
from kregmod.kernels.opsets import Revision
from kregmod.kernels.registry import CPU, Operator, RegisteredKernel, Support, last_before, ranges_text, serves
from kregmod.kernels.types.kernel_def import KernelDef, short_types
from kregmod.messages import Message

OPSET_GAP = Message(
    "opset-gap",
    "warning",
    "Between two ranges of an operator lie opsets that neither has. Only a note if every node still matches.",
    "End the earlier range just before the later one or add a kernel, then run `kregmod sync`.",
    f"{example_entry('6, 11')}\n{example_entry('13')}",
    f"{example_entry('6, 12')}\n{example_entry('13')}",
)
OPEN_RANGE_SUPERSEDED = Message(
    "open-range-superseded",
    "warning",
    "A range has no end, although the provider has a later kernel. Only a note if every node still matches.",
    "Close the range in the kernel's definition, then run `kregmod sync`.",
    f"{example_entry('6')}\n{example_entry('13')}",
    f"{example_entry('6, 12')}\n{example_entry('13')}",
)
UNEVEN_RANGES = Message(
    "uneven-ranges",
    "note",
    "The types of one operator divide their ranges at different opsets, which ONNX Runtime's validator rejects.",
    "Divide the longer range where the other starts or ends, then run `kregmod sync`.",
    "REGISTER_VERSIONED(Less, 7, 12, float)\nREGISTER_VERSIONED(Less, 9, 12, int32_t)",
    "REGISTER_VERSIONED(Less, 7, 8, float)\nREGISTER_VERSIONED(Less, 9, 12, float)\n...",
)
LAST_RANGE_CLOSED = Message(
    "last-range-closed",
    "warning",
    "An operator's last range has an end, although the operator lives on. Only a note if every node still matches.",
    "Remove the end or add the next kernel, then run `kregmod sync`.",
    example_entry("13, 14"),
    example_entry("13"),
)
NO_MATCHING_NODE = Message(
    "no-matching-node",
    "warning",
    "No revision of the operator lies in a kernel's range. A note if it is only the type that ONNX does not allow.",
    "Start the range at a revision or delete the kernel, then run `kregmod sync`.",
    example_entry("12"),
    example_entry("13"),
)
MISSED_REVISION = Message(
    "missed-revision",
    "warning",
    "A provider has no kernel for a revision of one of its operators. A note before its first kernel, or in a test.",
    "`kregmod coverage --missing` shows them all, and `kregmod bump` moves an operator to a newer revision.",
    example_entry("6"),
    f"{example_entry('6, 12')}\n{example_entry('13')}",
)
TYPE_DROPPED = Message(
    "type-dropped",
    "warning",
    "A type has a kernel for one revision of an operator, but not for a later one that other types have.",
    "Define the type for that revision too, then run `kregmod sync`.",
    "REGISTER_VERSIONED(Abs, 6, 12, double)\nREGISTER(Abs, 13, float)",
    "REGISTER_VERSIONED(Abs, 6, 12, double)\nREGISTER(Abs, 13, float)\nREGISTER(Abs, 13, double)",
)
UNKNOWN_TYPE_VARIABLE = Message(
    "unknown-type-variable",
    "warning",
    "A kernel constrains a name that the operator's schema does not have at that opset.",
    "Use the schema's name for the type variable.",
    'KernelDefBuilder().TypeConstraint("T", ...)  // Resize 11',
    'KernelDefBuilder().TypeConstraint("T1", ...)',
)


def _since(kernel: RegisteredKernel) -> int:
    return kernel.signature.since or 0


def _observed(message: Message, kernel: RegisteredKernel, cause: str) -> Observation:
    return about(message, kernel.path, kernel.position, cause, kernel.signature, *kernel.defined_in)


class Ranges:
    def __init__(self, support: Support, operator: Operator, provider: str) -> None:
        self._schemas = support.schemas(operator)
        self._is_whole = not support.is_unknown(provider, operator)
        self._support = support
        self._operator = operator
        self._name = operator_name(*operator)
        self._kernels = support.kernels[operator][provider]  # by `since`
        self._history = operator.history
        self._versions = [revision.version for revision in self._history]
        domain = opsets.onnx_domain(operator.domain)
        self._last_known = opsets.newest_known(domain) if domain else 0

    def observations(self, *, by_names: bool) -> Iterator[Observation]:
        """`by_names`: the type constraints are unknown, so the types in the kernels' names have to do."""
        for kernel in self._kernels:
            yield from self._unmatched(kernel)
        yield from self._superseded()
        yield from self._uneven()
        if self._is_whole:
            yield from self._gaps()
            yield from self._closed_end()
            yield from self._dropped_types() if by_names else ()

    def _unmatched(self, kernel: RegisteredKernel) -> Iterator[Observation]:
        signature = kernel.signature
        if signature.until is not None and signature.until < _since(kernel):
            yield _observed(NO_MATCHING_NODE, kernel, f"{self._name} has a range that ends before it starts")
        elif not self._history:
            return
        elif _since(kernel) > self._last_known:
            cause = f"kregmod knows ONNX up to opset {self._last_known}, so these are not checked against it"
            yield _observed(as_note(NO_MATCHING_NODE), kernel, cause)
        elif not self._matches_a_revision(kernel):
            versions = ", ".join(map(str, self._versions))
            cause = f"ONNX revises {self._name} at {versions}, so no node has a version in this range"
            yield _observed(NO_MATCHING_NODE, kernel, cause)
        elif self._schemas and _last(kernel) < self._schemas[0]:
            cause = f"the tree's first schema of {self._name} is {self._schemas[0]}, so no node is in this range"
            yield _observed(NO_MATCHING_NODE, kernel, cause)
        elif opsets.forbidden_type(signature):
            cause = "ONNX does not allow the type at that opset"
            yield _observed(as_note(NO_MATCHING_NODE), kernel, cause)

    def _matches_a_revision(self, kernel: RegisteredKernel) -> bool:
        return any(opsets.matches_version(kernel.signature, version) for version in self._versions)

    def _superseded(self) -> Iterator[Observation]:
        starts = dict.fromkeys((_since(kernel), kernel.guards) for kernel in self._kernels)
        for kernel in self._kernels:
            if kernel.signature.until is not None or kernel.is_closed_by_macro:
                continue
            for since, guards in starts:
                if since > _since(kernel) and can_hold(kernel.guards + guards):
                    cause = f"{self._name} has a kernel for opset {since}, so an earlier range must end by {since - 1}"
                    message = OPEN_RANGE_SUPERSEDED
                    skipped = [version for version in self._versions if _since(kernel) < version < since]
                    yield _observed(message if skipped else as_note(message), kernel, cause)
                    break

    def _gaps(self) -> Iterator[Observation]:
        reach = self._kernels[0]
        for kernel in self._kernels:
            end = reach.signature.until
            if end is not None and _since(reach) <= end < _since(kernel) - 1:
                yield self._gap(reach, end + 1, _since(kernel) - 1)
            if _last(kernel) > _last(reach) or (_last(kernel) == _last(reach) and kernel.signature.until is None):
                reach = kernel

    def _gap(self, before: RegisteredKernel, first: int, last: int) -> Observation:
        missed = []
        deprecated = []
        for revision in self._history:
            if first <= revision.version <= last:
                missed.append(revision.version)
                if revision.is_deprecated:
                    deprecated.append(revision.version)
        span = f"opset {first}" if first == last else f"opsets {first}-{last}"
        cause = f"no range of {self._name} has {span}"
        message = OPSET_GAP
        if first in missed and missed == deprecated:
            message, cause = as_note(message), f"{cause}, where ONNX deprecates it"
        elif missed:
            cause += f", so nodes of version {ranges_text(missed)} have no kernel"
        elif self._history:  # every node still matches
            message = as_note(message)
        observation = _observed(message, before, f"{cause}; the range before is")
        return observation._replace(identity=(before.provider, self._operator, first, last))

    def _uneven(self) -> Iterator[Observation]:
        """Ranges of different types that overlap without being equal. Those of one type collide."""
        firsts: dict[tuple[str, tuple[str, ...]], RegisteredKernel] = {}
        for kernel in self._kernels:
            firsts.setdefault((kernel.signature.opsets, kernel.guards), kernel)
        for kernel, other in permutations(firsts.values(), 2):
            straddles = _since(kernel) < _since(other) <= _last(kernel)
            ends_later = _since(kernel) == _since(other) and _last(kernel) > _last(other)
            is_other_type = kernel.signature.types != other.signature.types
            if (straddles or ends_later) and is_other_type and can_hold(kernel.guards + other.guards):
                yield _observed(UNEVEN_RANGES, kernel, "another type of the operator has a part of the range")
                return

    def _closed_end(self) -> Iterator[Observation]:
        last = max(self._kernels, key=lambda kernel: (_last(kernel), kernel.signature.until is None))
        end = last.signature.until
        if end is None or end < _since(last):
            return
        following = opsets.revision_at(self._history, end + 1)
        if following and (following.is_deprecated or end >= self._support.newest(self._operator.domain)):
            return
        if following and following.version > end and not serves(self._kernels, following.version):
            return  # rightly closed; what is missing is the next revision
        message = LAST_RANGE_CLOSED
        if all(revision.version <= end for revision in self._support.needed(self._operator)):
            message = as_note(message)  # every node still matches
        cause = f"the last range of {self._name} ends at {end}"
        if following:
            cause += ", but ONNX neither revises nor deprecates it there"
        yield _observed(message, last, cause)._replace(identity=(last.provider, self._operator, end))

    def _dropped_types(self) -> Iterator[Observation]:
        """A type with no kernel in a later revision for which other types have one."""
        by_type = defaultdict(list)
        for kernel in self._kernels:
            by_type[opsets.element_types(kernel.signature.types)].append(kernel)
        for revision in self._support.needed(self._operator):
            present = set()
            for types, kernels in by_type.items():
                if serves(kernels, revision.version):
                    present.add(types)
            if not present or () in present:
                continue
            for types, kernels in by_type.items():
                earlier = last_before(kernels, revision.version)
                if earlier and not _is_kept(types, present) and opsets.allows(revision, earlier.signature):
                    yield self._dropped(earlier, revision.version)

    def _dropped(self, kernel: RegisteredKernel, version: int) -> Observation:
        cause = f"{self._name} has kernels for version {version}, but not for the types of"
        observation = _observed(TYPE_DROPPED, kernel, cause)
        return observation._replace(identity=(kernel.provider, self._operator, kernel.signature.types, version))


def _is_kept(types: tuple[str, ...], present: set[tuple[str, ...]]) -> bool:
    """Whether a kernel has these types among others, or some of them and no other."""
    wanted = set(types)
    return any(wanted.issubset(other) or wanted.issuperset(other) for other in present)


def _last(kernel: RegisteredKernel) -> int:
    return max(kernel.signature.until or 0, _since(kernel))


def missed_revisions(support: Support, operator: Operator, provider: str) -> Iterator[Observation]:
    kernels = support.kernels[operator][provider]
    for version in support.missing(provider, operator):
        earlier = last_before(kernels, version)
        message, which = MISSED_REVISION, "newer"
        if not earlier:  # a provider may well start late
            message, which = as_note(message), "older"
        cause = f"{short_provider(provider) or 'the provider'} has no kernel for these {which} revisions"
        if provider != CPU and support.has_cpu:
            cause += ", so their nodes fall back to the CPU or fail"
        nearest = earlier or kernels[0]
        detail = f"{operator_name(*operator)} {version}"
        identity = provider, operator, version
        place = nearest.path, nearest.position
        yield Observation(message, *place, cause, operator.name, detail, identity, _files(support, operator, provider))


def _files(support: Support, operator: Operator, provider: str) -> tuple[str, ...]:
    kernels = support.kernels[operator][provider]
    paths: set[str] = set()
    for kernel in kernels:
        paths.update(kernel.defined_in)
    return tuple(paths)


def constraint_mistakes(
    support: Support, operator: Operator, kernels: Sequence[tuple[RegisteredKernel, KernelDef]]
) -> Iterator[Observation]:
    provider = kernels[0][0].provider
    revisions = support.needed(operator)
    for kernel, kernel_def in kernels:
        matched = [revision for revision in revisions if opsets.matches_version(kernel.signature, revision.version)]
        yield from _of_one_kernel(kernel, kernel_def, matched)
    for earlier, later in pairwise(revisions) if not support.is_unknown(provider, operator) else ():
        yield from _dropped_types(operator, kernels, earlier, later)


def _of_one_kernel(
    kernel: RegisteredKernel, kernel_def: KernelDef, matched: Sequence[Revision]
) -> Iterator[Observation]:
    operator = operator_name(kernel.signature.domain, kernel.signature.operator)
    for name, types in kernel_def.constraints.items() if matched else ():
        allowed = [revision.allowed(name) for revision in matched]
        if None in allowed:
            revision = matched[allowed.index(None)]
            known = ", ".join(variable for variable, _ in revision.variables)
            cause = f"{operator} {revision.version} has no type variable {name}, only {known}"
            yield _observed(UNKNOWN_TYPE_VARIABLE, kernel, cause)
        elif (
            types
            and not opsets.forbidden_type(kernel.signature)
            and all(_plain(types).isdisjoint(_plain(item or frozenset())) for item in allowed)
        ):
            yield _observed(NO_MATCHING_NODE, kernel, f"ONNX allows none of the types that {operator} has for {name}")


@cache
def _plain(types: frozenset[str]) -> set[str]:
    """ONNX's schemas write `map(int64,float)` where a kernel has `map(int64,tensor(float))`."""
    return {short_types([name]) for name in types}


def _accepted(
    kernels: Sequence[tuple[RegisteredKernel, KernelDef]], revision: Revision, parameter: str
) -> set[str] | None:
    """The types of an input or output for which a node has a kernel; None if it has none, or they are unknown."""
    variable = dict((*revision.inputs, *revision.outputs)).get(parameter, "")
    allowed = revision.allowed(parameter) or frozenset()
    found = [kernel_def for kernel, kernel_def in kernels if opsets.matches_version(kernel.signature, revision.version)]
    if not found or not allowed or any(kernel_def.unknown for kernel_def in found):
        return None
    return {name for kernel_def in found for name in kernel_def.constraints.get(variable) or allowed} & allowed


def _dropped_types(
    operator: Operator, kernels: Sequence[tuple[RegisteredKernel, KernelDef]], earlier: Revision, later: Revision
) -> Iterator[Observation]:
    dropped: set[str] = set()
    holder = None
    for parameter, variable in (*earlier.inputs, *earlier.outputs):
        before, after = (_accepted(kernels, revision, parameter) for revision in (earlier, later))
        if before is None or after is None:
            continue
        lost = (before - after).intersection(later.allowed(parameter) or ())
        for kernel, kernel_def in kernels:  # a kernel without a constraint promises no type
            own = lost.intersection(kernel_def.constraints.get(variable) or ())
            if own and opsets.matches_version(kernel.signature, earlier.version):
                dropped |= own
                holder = holder or kernel
    if holder:
        name = operator_name(*operator)
        cause = f"{name} {later.version} has no kernel for {short_types(dropped)}, which this earlier range has"
        observation = _observed(TYPE_DROPPED, holder, cause)
        yield observation._replace(identity=(holder.provider, operator, frozenset(dropped), later.version))
