"""Which kernels are behind ONNX, and how far they can safely go."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from kregmod.kernels import opsets
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.model import Signature
from kregmod.kernels.opsets import Revision
from kregmod.kernels.registry import Operator, RegisteredKernel, Registry, Support
from kregmod.kernels.types.calls import RegisteringCall
from kregmod.messages import Finding, Message

NEEDS_REVIEW = Message(
    "needs-review",
    "refusal",
    "A revision does more than add types, or the kernel depends on its opset. A note if no operator is named.",
    "Make the kernel ready for the revision, then name the operator and add `--reviewed`.",
    "kregmod bump Pad --provider cuda --opset 19",
    "kregmod bump Pad --provider cuda --opset 19 --reviewed",
)
REVIEWED = Message(
    "reviewed",
    "note",
    "`--reviewed` has passed revisions that do more than add types.",
    "Check that the kernel does what each of them says.",
    "kregmod bump Pad --provider cuda --opset 19",
    "kregmod bump Pad --provider cuda --opset 19 --reviewed",
)
NOT_BUMPED = Message(
    "not-bumped",
    "refusal",
    "There is no plainly right way to divide a definition's range, so its operator stays as it is.",
    "Close the range and open the next by hand, then run `kregmod sync` and `kregmod docs`.",
    "#define REGISTER(op) ONNX_OPERATOR_KERNEL_EX(op, kOnnxDomain, 13, ...)\nREGISTER(Abs)\nREGISTER(Size)",
    "#define REGISTER(op, since) ONNX_OPERATOR_KERNEL_EX(op, kOnnxDomain, since, ...)",
)
OPSET_LIMITED = Message(
    "opset-limited",
    "note",
    "`bump` stops at the newest opset of the tree's ONNX, or of its kernels if that release is not known.",
    "To go further, update ONNX in `cmake/deps.txt`, name it with the setting `onnx-release`, or update kregmod.",
    "kregmod bump --provider cuda --opset 40",
    "kregmod bump --provider cuda",
)
BUMP_MESSAGES = (NEEDS_REVIEW, REVIEWED, NOT_BUMPED, OPSET_LIMITED)


@dataclass(eq=False)
class OperatorMove:
    """All the open kernels of one provider for one operator, in either layout."""

    provider: str
    operator: str
    registered: list[RegisteredKernel]
    revisions: list[Revision]  # those after the first of the kernels, up to where they go
    new_types: list[Signature] = field(default_factory=list)  # kernels of the new ranges that had no entry before

    def starts(self, since: int | None) -> list[int]:
        """Of the ranges into which an open one is divided."""
        return [since or 0, *(revision.version for revision in self.revisions if revision.version > (since or 0))]

    @property
    def definitions(self) -> list[Definition]:
        return [item for kernel in self.registered for item in kernel.definitions]

    @property
    def kernels(self) -> set[Signature]:
        return {kernel.signature for kernel in self.registered} | {item.signature for item in self.definitions}

    @property
    def paths(self) -> list[str]:
        """The files with its definitions."""
        return sorted({item.path for item in self.definitions})

    @property
    def calls(self) -> list[RegisteringCall]:
        return [kernel.call for kernel in self.registered if kernel.call]

    def finding(self, message: Message, cause: str, path: str = "", position: tuple[int, int] = (1, 1)) -> Finding:
        """By default, at its first definition."""
        first = self.definitions[0] if self.definitions else self.registered[0]
        place = (path, position) if path else (first.path, first.position)
        return message.at(*place, f"{self.operator}: {cause}")


def target_opset(registry: Registry, wanted: int | None) -> tuple[int, list[Finding]]:
    """The opset to go to, and a note if that may not be the one that was meant."""
    release, newest = opsets.onnx_of(registry.tree)
    limit = newest or Support(registry).newest("kOnnxDomain")
    if newest and (wanted or 0) <= limit:
        return wanted or limit, []
    cause = f"the tree has ONNX {release}, which ends at opset {limit}"
    if not newest:
        why = f"the tree's ONNX {release} is newer than kregmod" if release else "cmake/deps.txt names no ONNX release"
        cause = f"{why}, so it goes no further than opset {limit}, the newest that a kernel has"
    path = "cmake/deps.txt" if registry.tree.exists("cmake/deps.txt") else "."
    return min(wanted or limit, limit), [OPSET_LIMITED.at(path, (1, 1), cause)]


def moves_behind(support: Support, provider: str, opset: int) -> Iterator[OperatorMove]:
    for name in sorted({operator.name for operator in support.kernels}):
        plain, channels_last = Operator("kOnnxDomain", name), Operator(opsets.NHWC_DOMAIN, name)
        history = list(takewhile(lambda revision: revision.version <= opset, support.history(plain)))
        registrations = _open_kernels(support, plain, provider, history)
        # A channels-last kernel follows its plain one. By itself it needs a schema of the tree's.
        if registrations or (history and history[-1].version in (support.schemas(channels_last) or ())):
            registrations += _open_kernels(support, channels_last, provider, history)
        first = min((kernel.signature.since or 0 for kernel in registrations), default=opset)
        later = [revision for revision in history if revision.version > first]
        if revisions := list(takewhile(lambda revision: not revision.is_deprecated, later)):
            yield OperatorMove(provider, name, registrations, revisions)


def _open_kernels(
    support: Support, operator: Operator, provider: str, history: Sequence[Revision]
) -> list[RegisteredKernel]:
    """Of the provider's last revision, unless that is the newest."""
    registrations = [kernel for kernel in support.kernels.get(operator, {}).get(provider, []) if not kernel.is_in_test]
    last = max((kernel.signature.since or 0 for kernel in registrations), default=0)
    if last not in [revision.version for revision in history[:-1]]:
        return []
    return [kernel for kernel in registrations if kernel.signature.until is None and kernel.signature.since == last]


def changes_of(operator: str, revision: Revision) -> list[tuple[str, tuple[str, ...]]]:
    """All that it does but add types, each with a diff of ONNX's text. It is mechanical if there is nothing."""
    earlier = [item for item in opsets.revisions("kOnnxDomain", operator) if item.version < revision.version]
    return list(revision.changes) if earlier[-1].is_onnx else [("replaces ONNX Runtime's own schema", ())]


def review_text(move: OperatorMove) -> tuple[str, list[str]]:
    """What each revision of a move changes: in a sentence, and as a diff."""
    summaries, lines = [], []
    for revision in move.revisions:
        changes = changes_of(move.operator, revision)
        summaries.append(f"revision {revision.version} {', '.join(dict(changes)) or 'only adds types'}")
        for change, diff in changes:
            lines += [f"{move.operator} {revision.version} {change}:", *(f"  {line}" for line in diff)] if diff else []
    return "; ".join(summaries), lines
