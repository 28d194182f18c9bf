"""Compares `coverage --model` on the CPU with an `onnxruntime` wheel: python benchmarks/models.py TREE [FOLDER]

Without a folder of models, it takes ONNX's backend test models. Last, it times a model of 10,000 nodes.
"""

from __future__ import annotations

import os
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import onnxruntime
from onnx import helper

from kregmod.kernels.registry import CPU, read_registry
from kregmod.models.matching import Matcher
from kregmod.workspace.tree import open_tree


def wheels_verdict(path: Path) -> tuple[str, str]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    try:
        onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:
        # A kernel that rejects an attribute was found, and it is the finding that is compared.
        return "runs" if "Exception during initialization" in str(error) else "no-kernel", str(error)[-200:]
    return "runs", ""


def long_model(length: int) -> onnx.ModelProto:
    steps = [("Relu", {}), ("Cast", {"to": 1}), ("Gelu", {}), ("Mish", {}), ("Softmax", {"axis": 0})]
    nodes = [helper.make_node(steps[n % 5][0], [f"v{n}"], [f"v{n + 1}"], **steps[n % 5][1]) for n in range(length)]
    ends = [[helper.make_tensor_value_info(f"v{n}", 1, [4])] for n in (0, length)]
    return helper.make_model(helper.make_graph(nodes, "long", *ends), opset_imports=[helper.make_opsetid("", 22)])


def main() -> None:
    os.environ["ALLOW_RELEASED_ONNX_OPSET_ONLY"] = "0"  # the wheel takes the newest opset of its ONNX for a draft
    tree, *named = sys.argv[1:]
    folder = Path(named[0]) if named else Path(onnx.__file__).parent / "backend/test/data"
    registry = read_registry(open_tree([tree]), 2)
    matcher = Matcher(registry)
    counts: Counter[str] = Counter()
    for path in sorted(folder.rglob("*.onnx")):
        (ours,), (theirs, why) = matcher.judge(str(path), [CPU]), wheels_verdict(path)
        result = "unknown" if ours.verdict == "unknown" else "agree" if ours.verdict == theirs else "differ"
        counts[result] += 1
        if result != "agree":
            print(result, path.parent.name, path.name, why, {item.lack.detail for item in ours.nodes if item.lack})
    print(dict(counts))
    with TemporaryDirectory() as scratch:
        onnx.save(long_model(10_000), f"{scratch}/long.onnx")
        start = time.perf_counter()
        Matcher(registry).judge(f"{scratch}/long.onnx", [CPU])
        print(f"10,000 nodes: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
