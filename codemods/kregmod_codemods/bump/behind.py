"""Which kernels are behind ONNX, and how far they can safely go."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from kregmod.kernels import opsets
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.opsets import Revision
from kregmod.kernels.registry import Offer, Registry
from kregmod.kernels.support import Operator, Support
from kregmod.kernels.types.calls import RegisteringCall
from kregmod.messages import Finding, Message
from kregmod_codemods.bump.messages import NEEDS_REVIEW, OPSET_LIMITED, Held


@dataclass(eq=False)
class OperatorMove:
    """All the open kernels of one provider for one operator, in either layout."""

    provider: str
    operator: str
    offers: list[Offer]
    revisions: list[Revision]  # those after the first of the kernels, up to where they go

    def starts(self, since: int | None) -> list[int]:
        """Of the ranges into which an open one is divided."""
        return [since or 0, *(revision.version for revision in self.revisions if revision.version > (since or 0))]

    @property
    def definitions(self) -> list[Definition]:
        return [item for offer in self.offers if not isinstance(offer.origin, RegisteringCall) for item in offer.origin]

    @property
    def calls(self) -> list[RegisteringCall]:
        return [offer.origin for offer in self.offers if isinstance(offer.origin, RegisteringCall)]

    def held(self, message: Message, cause: str) -> Held:
        first = self.definitions[0] if self.definitions else self.offers[0]
        return Held(message, first.path, first.position, f"{self.operator}: {cause}")


def target_opset(registry: Registry, support: Support, wanted: int | None) -> tuple[int, list[Finding]]:
    """The opset to go to, and a note if that is not the one that was asked for."""
    known = opsets.newest_known(opsets.ONNX)
    release, newest = opsets.onnx_of(registry.tree) or ("", None)
    limit = newest or known
    cause = (
        f"the tree has ONNX {release}, which ends at opset {limit}"
        if newest
        else f"kregmod knows ONNX up to opset {known}"
    )
    if release and not newest:
        cause += f", and the tree's ONNX {release} is newer than that"
    elif (wanted or 0) <= limit:
        return wanted or newest or support.newest("kOnnxDomain"), []
    return min(wanted or limit, limit), [OPSET_LIMITED.at("cmake/deps.txt" if release else ".", (1, 1), cause)]


def moves_behind(support: Support, provider: str, opset: int) -> Iterator[OperatorMove]:
    for name in sorted({operator.name for operator in support.kernels}):
        plain, channels_last = Operator("kOnnxDomain", name), Operator(opsets.NHWC_DOMAIN, name)
        history = list(takewhile(lambda revision: revision.version <= opset, support.history(plain)))
        offers = _open_kernels(support, plain, provider, history)
        # A channels-last kernel follows its plain one. By itself it needs a schema of the tree's.
        if offers or (history and history[-1].version in (support.schemas(channels_last) or ())):
            offers += _open_kernels(support, channels_last, provider, history)
        first = min((offer.signature.since or 0 for offer in offers), default=opset)
        revisions = list(
            takewhile(lambda item: not item.is_deprecated, (item for item in history if item.version > first))
        )
        if revisions:
            yield OperatorMove(provider, name, offers, revisions)


def _open_kernels(support: Support, operator: Operator, provider: str, history: Sequence[Revision]) -> list[Offer]:
    """Of the provider's last revision, unless that is the newest."""
    offers = [offer for offer in support.kernels.get(operator, {}).get(provider, []) if not offer.is_in_test]
    last = max((offer.signature.since or 0 for offer in offers), default=0)
    if last not in [revision.version for revision in history[:-1]]:
        return []
    return [offer for offer in offers if offer.signature.until is None and offer.signature.since == last]


def cut_at_first_change(move: OperatorMove) -> Held | None:
    """Keeps the revisions that change nothing but the allowed types, and says what the next one changes."""
    for number, revision in enumerate(move.revisions):
        is_first_of_onnx = not any(
            item.is_onnx and item.version < revision.version for item in opsets.revisions("kOnnxDomain", move.operator)
        )
        if revision.changes or is_first_of_onnx:
            del move.revisions[number:]
            changes = ", ".join(revision.changes) or "replaces ONNX Runtime's own schema"
            return move.held(NEEDS_REVIEW, f"revision {revision.version} {changes}")
    return None
