"""Which revisions of which operators each provider has kernels for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kregmod.kernels import opsets
from kregmod.kernels.opsets import Revision
from kregmod.kernels.registry import RegisteredKernel, Registry
from kregmod.messages import KregmodError

CPU = "kCpuExecutionProvider"


class Operator(NamedTuple):
    domain: str  # as kernels write it
    name: str

    @property
    def history(self) -> list[Revision]:
        return opsets.revisions(self.domain, self.name)

    @property
    def in_onnx_layout(self) -> Operator:
        """The operator of which this may be the channels-last form."""
        return Operator("kOnnxDomain", self.name) if opsets.onnx_domain(self.domain) == opsets.ONNX else self


def check_opset(opset: int | None) -> None:
    newest = opsets.newest_known(opsets.ONNX)
    if opset and opset > newest:
        raise KregmodError(f"--opset {opset}: this version of kregmod knows ONNX up to opset {newest}")


class Support:
    """`opset` stands in for the newest `ai.onnx` opset that a kernel names."""

    def __init__(self, registry: Registry, opset: int | None = None) -> None:
        self._unread = registry.unread
        self._release_opset = opsets.onnx_of(registry.tree)[1]
        self._opset = opset or 0
        self._nhwc = opsets.tree_nhwc_schemas(registry.tree)
        self.kernels: dict[Operator, dict[str, list[RegisteredKernel]]] = defaultdict(dict)  # then by provider
        self._newest: dict[str, int] = defaultdict(int)
        self.has_cpu = False
        for offer in sorted(
            registry.offers, key=lambda offer: (offer.signature.since or 0, offer.signature.until or 0)
        ):
            signature = offer.signature
            if signature.since is None:
                continue
            operator = Operator(signature.domain, signature.operator)
            self.kernels[operator].setdefault(offer.provider, []).append(offer)
            self._note_opsets(operator, signature.since, signature.until or 0)
            if offer.provider == CPU:
                self.has_cpu = True
        if opset:
            self._newest[opsets.ONNX] = opset

    def _note_opsets(self, operator: Operator, *named: int) -> None:
        domain = opsets.onnx_domain(operator.domain)
        if domain and operator.history:
            for opset in named:
                if opset <= opsets.newest_known(domain):
                    self._newest[domain] = max(self._newest[domain], opset)

    def newest(self, domain: str) -> int:
        """The last opset that the tree supports, of a domain as kernels write it."""
        return self._newest[opsets.onnx_domain(domain) or ""]

    def history(self, operator: Operator) -> list[Revision]:
        """Without the revisions that ONNX added to an old opset after the tree's release, unless a kernel has them."""
        shipped = max(self._release_opset or self.newest(operator.domain), self._opset)
        starts = {offer.signature.since for group in self.kernels.get(operator, {}).values() for offer in group}
        return [item for item in operator.history if item.shipped_at <= shipped or item.version in starts]

    def needed(self, operator: Operator) -> list[Revision]:
        """The revisions of ONNX that a node can have, in a model that the tree supports."""
        history = self.history(operator)
        oldest = opsets.revision_at(history, opsets.oldest_opset(opsets.onnx_domain(operator.domain) or ""))
        first = oldest.version if oldest else 1
        last = self.newest(operator.domain)
        needed = []
        for revision in history:
            if first <= revision.version <= last and revision.is_onnx and not revision.is_deprecated:
                needed.append(revision)
        return needed

    def has(self, provider: str, operator: Operator, version: int) -> bool:
        """For some type."""
        offers = self.kernels.get(operator, {}).get(provider, ())
        return serves(offers, version)

    def is_unknown(self, provider: str, operator: Operator) -> bool:
        """Whether code that was not read may register more kernels for the operator."""
        return any(item.may_register(provider, operator.name) for item in self._unread)

    def schemas(self, operator: Operator) -> list[int] | None:
        """The revisions of a channels-last operator to which the tree itself gives a schema; None for any other."""
        return self._nhwc.get(operator.name, []) if operator.domain == opsets.NHWC_DOMAIN and self._nhwc else None

    def cpu_has(self, operator: Operator, version: int) -> bool:
        return self.has(CPU, operator.in_onnx_layout, version)

    def missing(self, provider: str, operator: Operator) -> list[int]:
        versions = []
        schemas = self.schemas(operator)
        for revision in () if self.is_unknown(provider, operator) else self.needed(operator):
            if not self.has(provider, operator, revision.version) and (schemas is None or revision.version in schemas):
                versions.append(revision.version)
        return versions


def serves(offers: Iterable[RegisteredKernel], version: int) -> bool:
    """Whether one of the kernels matches a node of this version."""
    return any(opsets.matches_version(offer.signature, version) for offer in offers)


def last_before(offers: Iterable[RegisteredKernel], version: int) -> RegisteredKernel | None:
    """The last of the kernels whose range starts before this version."""
    last = None
    for offer in offers:
        if (offer.signature.since or 0) < version:
            last = offer
    return last


def ranges_text(numbers: Iterable[int]) -> str:
    """`6-8, 13` for 6, 7, 8 and 13."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    texts = []
    for run in runs:
        texts.append(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}")
    return ", ".join(texts)
