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


class NodeVerdict(NamedTuple):
    node: Node
    lack: Lack | None
    on_cpu: Lack | None
    inner: Node | None = None  # the one in the node's function that has the lack

    @property
    def outcome(self) -> Literal["cpu", "fails"] | None:
        """Without a kernel; None if that is not known."""
        if self.lack is None or "unknown" in (self.lack.cause, self.on_cpu and self.on_cpu.cause):
            return None
        return "fails" if self.on_cpu else "cpu"

    def gravity(self) -> int:
        return 0 if self.lack is None else 1 if self.lack.cause == "unknown" else 2 + (self.outcome == "fails")


class ModelVerdict(NamedTuple):
    path: str
    provider: str
    nodes: list[NodeVerdict]

    @property
    def verdict(self) -> str:
        return ("runs", "unknown", "no-kernel", "no-kernel")[max(map(NodeVerdict.gravity, self.nodes), default=0)]
