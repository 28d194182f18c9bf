"""The messages of `bump`."""

from __future__ import annotations

from kregmod.messages import Message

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


class Held(Exception):
    """An operator stays as it is."""

    def __init__(self, message: Message, path: str, position: tuple[int, int], cause: str) -> None:
        super().__init__(cause)
        self.finding = message.at(path, position, cause)
