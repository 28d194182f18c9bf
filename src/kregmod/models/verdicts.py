"""What is said of a node and of a model. Reports use these without the `onnx` package."""

from typing import Literal, NamedTuple

from kregmod.kernels.registry import Operator, RegisteredKernel


class Node(NamedTuple):
    name: str
    operator: Operator
    opset: int  # of its domain in the model
    inputs: tuple[str, ...]  # each type as ONNX spells it; empty for one that is left out
    outputs: tuple[str, ...]
    has_subgraph: bool


class Lack(NamedTuple):
    """Why a node has no kernel, or may have none."""

    cause: Literal["operator", "revision", "types", "unknown"]
    detail: str
    nearest: RegisteredKernel | None = None
    command: str = ""  # that would mend it
    is_invalid: bool = False  # no provider can have a kernel for it


class NodeVerdict(NamedTuple):
    node: Node
    lack: Lack | None
    outcome: Literal["cpu", "fails"] | None = None  # without a kernel; None if that is not known
    inner: Node | None = None  # the one in the node's function that has the lack

    def gravity(self) -> int:
        return 0 if self.lack is None else 1 if self.lack.cause == "unknown" else 2 + (self.outcome == "fails")


class ModelVerdict(NamedTuple):
    path: str
    provider: str
    nodes: list[NodeVerdict]

    @property
    def verdict(self) -> str:
        return ("runs", "unknown", "no-kernel", "no-kernel")[max(map(NodeVerdict.gravity, self.nodes), default=0)]
