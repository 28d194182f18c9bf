"""Which kernels are behind ONNX, and how far they can safely go."""

from collections.abc import Iterator
from itertools import takewhile, zip_longest

from kregmod.kernels import opsets
from kregmod.kernels.definitions.model import Definition, Unknown
from kregmod.kernels.model import Signature, last_opset
from kregmod.kernels.opsets import NHWC_DOMAIN, Revision, onnx_of, revision_at
from kregmod.kernels.registry import Operator, RegisteredKernel, Registry, Support, check_opset, serves
from kregmod.kernels.types.calls import UnreadCalls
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
STAYS = Message(
    "nothing-to-bump",
    "refusal",
    "An operator that you named has no newer revision to move to.",
    "Leave it out, or name a later opset. `kregmod coverage --missing` shows what is behind.",
    "kregmod bump Abs --provider cuda",
    "kregmod bump --provider cuda",
)
_Located = Definition | RegisteredKernel | Unknown | UnreadCalls | None


class OperatorMove:
    """All the latest kernels of one provider for one operator, in either layout."""

    def __init__(self, registered: list[RegisteredKernel], revisions: list[Revision], opset: int) -> None:
        self.registered = registered
        self.revisions = revisions  # those after the first of the kernels, up to where they go
        self.provider, self.operator = registered[0].provider, registered[0].signature.operator
        self.definitions = [item for kernel in registered for item in kernel.definitions]
        self.calls = [kernel.call for kernel in registered if kernel.call]
        self.kernels = {kernel.signature for kernel in registered} | {item.signature for item in self.definitions}
        self.paths = {item.path for item in self.definitions} | {call.path for call in self.calls}  # those to divide
        self.one_version: set[Signature] = set()  # kernels whose macro takes one version for both ends
        self.new_types: list[Signature] = []  # kernels of the new ranges that had no entry before
        self.review: Finding | None = None
        self.refusal: Finding | None = None
        self._ends = [revision.version - 1 for revision in opsets.revisions("kOnnxDomain", self.operator)] + [opset]

    def ranges(self, kernel: Signature) -> list[tuple[int, int | None]]:
        """What takes the place of a kernel's range. An open one is divided, and closed ones follow a closed one."""
        since = kernel.since or 0
        starts = [version for version in self.versions if version > last_opset(kernel)]
        if kernel in self.one_version:
            return [(start, start) for start in (since, *starts)]
        if kernel.until is None:
            return list(zip_longest([since, *starts], [start - 1 for start in starts]))
        return [(since, kernel.until), *((start, min(end for end in self._ends if end >= start)) for start in starts)]

    @property
    def versions(self) -> list[int]:
        return [revision.version for revision in self.revisions]

    def concerns(self, kernel: Signature) -> bool:
        """Whether it is of the same provider and operator."""
        return kernel.operator == self.operator and kernel.provider == self.registered[0].signature.provider

    def finding(self, message: Message, cause: str, place: _Located = None) -> Finding:
        """By default, at its first definition."""
        place = place or (self.definitions or self.registered)[0]
        return message.at(place.path, place.position, f"{self.operator}: {cause}")

    def refuse(self, cause: str, place: _Located = None) -> None:
        """The first reason stands."""
        self.refusal = self.refusal or self.finding(NOT_BUMPED, cause, place)


def target_opset(registry: Registry, support: Support, wanted: int | None) -> tuple[int, list[Finding]]:
    """The opset to go to, and a note if that may not be the one that was meant."""
    release, newest = onnx_of(registry.tree)
    has_deps = registry.tree.exists("cmake/deps.txt")
    if wanted and not (release or support.has_cpu or has_deps):
        check_opset(wanted)
        return wanted, []  # a plugin has no ONNX of its own, and runs on that of its host
    limit = newest or support.newest("kOnnxDomain")
    opset = min(wanted or limit, limit)
    if not newest:
        why = f"the tree's ONNX {release} is newer than kregmod" if release else "cmake/deps.txt names no ONNX release"
        cause = f"{why}, so it goes no further than opset {limit}, the newest that a kernel has"
    elif wanted and wanted > limit:
        cause = f"the tree has ONNX {release}, which ends at opset {limit}"
    else:
        return opset, []
    return opset, [OPSET_LIMITED.in_file("cmake/deps.txt" if has_deps else ".", cause)]


def moves_behind(support: Support, provider: str, opset: int) -> Iterator[OperatorMove]:
    for name in sorted({operator.name for operator in support.kernels}):
        plain, channels_last = Operator("kOnnxDomain", name), Operator(NHWC_DOMAIN, name)
        history = [revision for revision in support.history(plain) if revision.version <= opset]
        registrations = _latest_kernels(support, plain, provider, history)
        # A channels-last kernel follows its plain one. By itself it needs a schema of the tree's.
        if registrations or (history and history[-1].version in (support.schemas(channels_last) or ())):
            registrations += _latest_kernels(support, channels_last, provider, history)
        first = min((last_opset(kernel.signature) for kernel in registrations), default=opset)
        later = [revision for revision in history if revision.version > first]
        if revisions := list(takewhile(lambda revision: not revision.is_deprecated, later)):
            yield OperatorMove(registrations, revisions, opset)


def _latest_kernels(
    support: Support, operator: Operator, provider: str, history: list[Revision]
) -> list[RegisteredKernel]:
    """Of the provider's last revision, unless that is the newest: the open ones, or else the closed."""
    kernels = [kernel for kernel in support.kernels.get(operator, {}).get(provider, []) if not kernel.is_in_test]
    last = revision_at(history, max((last_opset(kernel.signature) for kernel in kernels), default=0))
    if last is None or last == history[-1] or any((kernel.signature.since or 0) > last.version for kernel in kernels):
        return []
    latest = [kernel for kernel in kernels if serves([kernel], last.version)]
    return [kernel for kernel in latest if kernel.as_defined.until is None] or latest
