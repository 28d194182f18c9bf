"""Times `kregmod audit` on a tree, or without one on generated trees of a size and of ten times that size."""

from __future__ import annotations

import argparse
import shlex
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from speed import Measure, run_once

_AUDIT = f"{shlex.quote(sys.executable)} -m kregmod audit || test $? = 1"
_NAME = "ONNX_OPERATOR_KERNEL_CLASS_NAME"
_HEADER = f"""#pragma once
#define {_NAME}(ep, domain, since, op) ep##_##op##_##domain##_ver##since
#define ONNX_OPERATOR_KERNEL_EX(op, domain, since, ep, builder, ...) \\
  template <> Info BuildKernelCreateInfo<{_NAME}(ep, domain, since, op)>() {{ return builder.Build(); }}
"""
_INCLUDE = '#include "op_kernel.h"\n'
_WRAPPER = "#define REGISTER(op) ONNX_OPERATOR_KERNEL_EX(op, kMSDomain, 1, kEp, Builder().Type(1), op)\n"
_SMALL = 2000

Files = dict[str, str]


def _calls(first: int, last: int) -> str:
    return "".join(f"REGISTER(Op{number})\n" for number in range(first, last))


def _table(first: int, last: int) -> str:
    rows = [f"BuildKernelCreateInfo<class {_NAME}(kEp, kMSDomain, 1, Op{number})>,\n" for number in range(first, last)]
    return f"{_INCLUDE}const BuildKernelCreateInfoFn table[] = {{\n{''.join(rows)}}};\n"


def many_files(kernels: int) -> Files:
    files = {f"op{first}.cc": _INCLUDE + _WRAPPER + _calls(first, first + 5) for first in range(0, kernels, 5)}
    return files | {"table.cc": _table(0, kernels)}


def one_file(kernels: int) -> Files:
    return {"ops.cc": _INCLUDE + _WRAPPER + _calls(0, kernels), "table.cc": _table(0, kernels)}


def redefined_wrapper(kernels: int) -> Files:
    blocks = [f"{_WRAPPER}{_calls(number, number + 1)}#undef REGISTER\n" for number in range(kernels)]
    return {"ops.cc": _INCLUDE + "".join(blocks), "table.cc": _table(0, kernels)}


def many_mistakes(kernels: int) -> Files:
    return one_file(kernels) | {"table.cc": _table(kernels // 4, kernels + kernels // 4)}


def measure(folder: Path, runs: int) -> Measure:
    run_once(_AUDIT, folder)
    measures = [run_once(_AUDIT, folder) for _ in range(runs)]
    return Measure(statistics.median(item.seconds for item in measures), max(item.megabytes for item in measures))


def measure_generated(shape: Callable[[int], Files], kernels: int, runs: int) -> Measure:
    with TemporaryDirectory() as name:
        for path, text in (shape(kernels) | {"op_kernel.h": _HEADER}).items():
            Path(name, path).write_text(text, encoding="ascii")
        return measure(Path(name), runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if options.tree:
        seconds, megabytes = measure(options.tree, options.runs)
        print(f"{seconds:.2f} s, {megabytes:.0f} MB in the largest process")
        return
    for shape in (many_files, one_file, redefined_wrapper, many_mistakes):
        small, large = (measure_generated(shape, size, options.runs) for size in (_SMALL, 10 * _SMALL))
        times = f"{small.seconds:.2f} s, then {large.seconds:.2f} s ({large.seconds / small.seconds:.1f} times)"
        print(f"{shape.__name__:18} {times}, {large.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
