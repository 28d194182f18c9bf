"""Mistakes in the opset ranges of one provider's kernels for one operator, and the revisions that they miss."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

from kregmod.audit import messages
from kregmod.audit.observation import Observation, about, as_note, operator_name
from kregmod.cpp.conditions import can_hold
from kregmod.kernels import opsets
from kregmod.kernels.registry import RegisteredKernel
from kregmod.kernels.signature import short_provider
from kregmod.kernels.support import CPU, Operator, Support, last_before, ranges_text, serves
from kregmod.messages import Message


def _since(offer: RegisteredKernel) -> int:
    return offer.signature.since or 0


def _observed(message: Message, offer: RegisteredKernel, cause: str) -> Observation:
    return about(message, offer.path, offer.position, cause, offer.signature, *offer.defined_in)


class Ranges:
    def __init__(self, support: Support, operator: Operator, provider: str) -> None:
        self._schemas = support.schemas(operator)
        self._is_whole = not support.is_unknown(provider, operator)
        self._support = support
        self._operator = operator
        self._name = operator_name(*operator)
        self._offers = support.kernels[operator][provider]  # by `since`
        self._history = operator.history
        self._versions = [revision.version for revision in self._history]
        domain = opsets.onnx_domain(operator.domain)
        self._last_known = opsets.newest_known(domain) if domain else 0

    def observations(self, *, by_names: bool) -> Iterator[Observation]:
        """`by_names`: the type constraints are unknown, so the types in the kernels' names have to do."""
        for offer in self._offers:
            yield from self._unmatched(offer)
        yield from self._superseded()
        yield from self._uneven()
        if self._is_whole:
            yield from self._gaps()
            yield from self._closed_end()
            yield from self._dropped_types() if by_names else ()

    def _unmatched(self, offer: RegisteredKernel) -> Iterator[Observation]:
        signature = offer.signature
        if signature.until is not None and signature.until < _since(offer):
            yield _observed(messages.NO_MATCHING_NODE, offer, f"{self._name} has a range that ends before it starts")
        elif not self._history:
            return
        elif _since(offer) > self._last_known:
            cause = f"kregmod knows ONNX up to opset {self._last_known}, so these are not checked against it"
            yield _observed(as_note(messages.NO_MATCHING_NODE), offer, cause)
        elif not self._matches_a_revision(offer):
            versions = ", ".join(map(str, self._versions))
            cause = f"ONNX revises {self._name} at {versions}, so no node has a version in this range"
            yield _observed(messages.NO_MATCHING_NODE, offer, cause)
        elif self._schemas and _last(offer) < self._schemas[0]:
            cause = f"the tree's first schema of {self._name} is {self._schemas[0]}, so no node is in this range"
            yield _observed(messages.NO_MATCHING_NODE, offer, cause)
        elif opsets.forbidden_type(signature):
            cause = "ONNX does not allow the type at that opset"
            yield _observed(as_note(messages.NO_MATCHING_NODE), offer, cause)

    def _matches_a_revision(self, offer: RegisteredKernel) -> bool:
        return any(opsets.matches_version(offer.signature, version) for version in self._versions)

    def _superseded(self) -> Iterator[Observation]:
        starts = dict.fromkeys((_since(offer), offer.guards) for offer in self._offers)
        for offer in self._offers:
            if offer.signature.until is not None or offer.is_closed_by_macro:
                continue
            for since, guards in starts:
                if since > _since(offer) and can_hold(offer.guards + guards):
                    cause = f"{self._name} has a kernel for opset {since}, so an earlier range must end by {since - 1}"
                    message = messages.OPEN_RANGE_SUPERSEDED
                    skipped = [version for version in self._versions if _since(offer) < version < since]
                    yield _observed(message if skipped else as_note(message), offer, cause)
                    break

    def _gaps(self) -> Iterator[Observation]:
        reach = self._offers[0]
        for offer in self._offers:
            end = reach.signature.until
            if end is not None and _since(reach) <= end < _since(offer) - 1:
                yield self._gap(reach, end + 1, _since(offer) - 1)
            if _last(offer) > _last(reach) or (_last(offer) == _last(reach) and offer.signature.until is None):
                reach = offer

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
        message = messages.OPSET_GAP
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
        for offer in self._offers:
            firsts.setdefault((offer.signature.opsets, offer.guards), offer)
        for offer, other in permutations(firsts.values(), 2):
            straddles = _since(offer) < _since(other) <= _last(offer)
            ends_later = _since(offer) == _since(other) and _last(offer) > _last(other)
            is_other_type = offer.signature.types != other.signature.types
            if (straddles or ends_later) and is_other_type and can_hold(offer.guards + other.guards):
                yield _observed(messages.UNEVEN_RANGES, offer, "another type of the operator has a part of the range")
                return

    def _closed_end(self) -> Iterator[Observation]:
        last = max(self._offers, key=lambda offer: (_last(offer), offer.signature.until is None))
        end = last.signature.until
        if end is None or end < _since(last):
            return
        following = opsets.revision_at(self._history, end + 1)
        if following and (following.is_deprecated or end >= self._support.newest(self._operator.domain)):
            return
        if following and following.version > end and not serves(self._offers, following.version):
            return  # rightly closed; what is missing is the next revision
        message = messages.LAST_RANGE_CLOSED
        if all(revision.version <= end for revision in self._support.needed(self._operator)):
            message = as_note(message)  # every node still matches
        cause = f"the last range of {self._name} ends at {end}"
        if following:
            cause += ", but ONNX neither revises nor deprecates it there"
        yield _observed(message, last, cause)._replace(identity=(last.provider, self._operator, end))

    def _dropped_types(self) -> Iterator[Observation]:
        """A type with no kernel in a later revision for which other types have one."""
        by_type = defaultdict(list)
        for offer in self._offers:
            by_type[opsets.element_types(offer.signature.types)].append(offer)
        for revision in self._support.needed(self._operator):
            present = set()
            for types, offers in by_type.items():
                if serves(offers, revision.version):
                    present.add(types)
            if not present or () in present:
                continue
            for types, offers in by_type.items():
                earlier = last_before(offers, revision.version)
                if earlier and not _is_kept(types, present) and opsets.allows(revision, earlier.signature):
                    yield self._dropped(earlier, revision.version)

    def _dropped(self, offer: RegisteredKernel, version: int) -> Observation:
        cause = f"{self._name} has kernels for version {version}, but not for the types of"
        observation = _observed(messages.TYPE_DROPPED, offer, cause)
        return observation._replace(identity=(offer.provider, self._operator, offer.signature.types, version))


def _is_kept(types: tuple[str, ...], present: set[tuple[str, ...]]) -> bool:
    """Whether a kernel has these types among others, or some of them and no other."""
    wanted = set(types)
    return any(wanted.issubset(other) or wanted.issuperset(other) for other in present)


def _last(offer: RegisteredKernel) -> int:
    return max(offer.signature.until or 0, _since(offer))


def missed_revisions(support: Support, operator: Operator, provider: str) -> Iterator[Observation]:
    offers = support.kernels[operator][provider]
    for version in support.missing(provider, operator):
        earlier = last_before(offers, version)
        message, which = messages.MISSED_REVISION, "newer"
        if not earlier:  # a provider may well start late
            message, which = as_note(message), "older"
        cause = f"{short_provider(provider) or 'the provider'} has no kernel for these {which} revisions"
        if provider != CPU and support.has_cpu:
            cause += ", so their nodes fall back to the CPU or fail"
        nearest = earlier or offers[0]
        detail = f"{operator_name(*operator)} {version}"
        identity = provider, operator, version
        place = nearest.path, nearest.position
        yield Observation(message, *place, cause, operator.name, detail, identity, _files(support, operator, provider))


def _files(support: Support, operator: Operator, provider: str) -> tuple[str, ...]:
    offers = support.kernels[operator][provider]
    paths: set[str] = set()
    for offer in offers:
        paths.update(offer.defined_in)
    return tuple(paths)
