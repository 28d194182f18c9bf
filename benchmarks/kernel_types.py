"""Compares the types that kregmod reads in a tree with two oracles that come from builds.

One is the tree's kernel page, with its cells of types wiped. The other is the installed `onnxruntime` wheel, if any.
"""

from __future__ import annotations

import argparse
import re
from collections import Counter, defaultdict
from importlib import import_module
from importlib.util import find_spec

from kregmod.kernels.registry import CPU, Registry, read_registry
from kregmod.page import plan_page
from kregmod.workspace.tree import Tree, open_tree

_TYPES = re.compile(rb"(?<=\|)\*\*\w+\*\* = [^|]*")
_DOMAINS = {"kOnnxDomain": "", "kMLDomain": "ai.onnx.ml", "kMSDomain": "com.microsoft"}


def against_the_page(tree: Tree) -> Counter[str]:
    path = tree.config.kernel_page
    page = tree.read(path) or b""
    head, mark, rest = page.partition(b"## Operators implemented by Dml")
    wiped = _TYPES.sub(b"", head)
    (change,) = plan_page(read_registry(tree.with_texts({path: wiped + mark + rest}), 1)).changes
    rows = zip(head.splitlines(), wiped.splitlines(), change.after.splitlines(), strict=False)
    return Counter(
        "restored" if new == old else "left" if new == blank else "WRONG" for old, blank, new in rows if old != blank
    )


def against_the_wheel(registry: Registry) -> Counter[str]:
    """For the ranges that both have."""
    built: dict[object, set[tuple[str, str]]] = defaultdict(set)
    for kernel in import_module("onnxruntime.capi._pybind_state").get_all_opkernel_def():
        for name, types in kernel.type_constraints.items() if kernel.provider == "CPUExecutionProvider" else ():
            built[kernel.domain, kernel.op_name, *kernel.version_range].update((name, item) for item in types)
    outcomes: Counter[str] = Counter()
    for offer in registry.kernels:
        provider, domain, operator, since, until, _ = offer.signature
        real = built.get((_DOMAINS.get(domain), operator, since, until or 2**31 - 1))
        is_built = registry.index.kernel_defs.configuration.holds(offer.guards) and "training" not in offer.path
        for name, types in registry.kernel_def(offer).constraints.items() if provider == CPU and is_built else ():
            for item in types or ():
                outcome = "range not in the wheel" if real is None else "same" if (name, item) in real else "NOT BUILT"
                outcomes[outcome] += 1
                if outcome == "NOT BUILT":
                    print(f"{operator} {since}: {name} = {item}")
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree")
    tree = open_tree([parser.parse_args().tree])
    print("page:", dict(against_the_page(tree)))
    if find_spec("onnxruntime"):
        print("wheel:", dict(against_the_wheel(read_registry(tree, 1))))


if __name__ == "__main__":
    main()
