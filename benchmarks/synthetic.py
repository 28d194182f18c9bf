"""Writes a tree of the shape of ONNX Runtime, in any size."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import NamedTuple

_EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "runtime"


class Shape(NamedTuple):
    providers: int = 23
    tables: int = 1  # in each provider
    entries: int = 175  # in each table
    other_files: int = 5400
    blobs: int = 100  # sources of 2 MB that hold a binary in hex


def _functions(count: int, prefix: str) -> str:
    body = "  int total = 0;\n  for (int i = 0; i < limit; ++i) {\n    total += i * limit;  // as usual\n  }\n"
    return "".join(f"int {prefix}{index}(int limit) {{\n{body}  return total;\n}}\n\n" for index in range(count))


def provider(index: int, tables: int, entries: int) -> str:
    declarations, functions = [], []
    for table in range(tables):
        rows = []
        for entry in range(entries):
            name = f"ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kEp{index}, kOnnxDomain, 13, float, Op{table}x{entry})"
            before, after = ("#ifdef WITH_HALF\n", "#endif\n") if entry % 25 == 24 else ("", "")
            note = f"// Group {table}.{entry}\n" if entry % 50 == 0 else ""
            declarations.append(f"{note}{before}class {name};\n{after}")
            wrapped = name.replace(" float,", f"\n{' ' * 66}float,") if entry % 3 == 0 else name
            rows.append(f"{before}      BuildKernelCreateInfo<{wrapped}>,\n{after}")
        functions.append(
            f"void RegisterPart{table}Kernels(KernelRegistry& registry) {{\n"
            "  static const BuildKernelCreateInfoFn function_table[] = {\n"
            f"      BuildKernelCreateInfo<void>,\n{''.join(rows)}  }};\n\n"
            "  for (auto& entry : function_table) registry.Register(entry());\n}\n\n"
        )
    return (
        f'#include "core/framework/kernel_registry.h"\n\nnamespace onnxruntime {{\n\n{"".join(declarations)}\n'
        f"{''.join(functions)}{_functions(250, 'Helper')}}}  // namespace onnxruntime\n"
    )


def write_tree(root: Path, shape: Shape) -> None:
    """The example, which has the scripts and the type chain, with more providers and other files."""
    shutil.copytree(_EXAMPLE, root, ignore=shutil.ignore_patterns("build"))
    other, blob = _functions(80, "Other"), f"const char kBlob[] = {{\n{('0x7f, 0x45, ' * 8 + chr(10)) * 21000}}};\n"
    files = {
        f"providers/ep{n}/ep{n}_provider.cc": provider(n, shape.tables, shape.entries) for n in range(shape.providers)
    }
    files |= {f"other/part{n // 50}/file{n}.{'cc' if n % 2 else 'h'}": other for n in range(shape.other_files)}
    files |= {f"blobs/blob{n}.cc": blob for n in range(shape.blobs)}
    for name, text in files.items():
        path = root / "onnxruntime" / "core" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
