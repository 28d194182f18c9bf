"""ONNX Runtime's own scripts that read provider files, as data."""

from __future__ import annotations

from typing import NamedTuple

from kregmod.workspace.patterns import matches


class KnownScript(NamedTuple):
    path: str
    inputs: tuple[str, ...] = ()  # the provider files that it reads; a fork's copy may name more
    macro_use: str = "(?!)"  # a pattern for the code before each of its strings that names a class-name macro
    gathers_lines: bool = True  # so that entries may be rewrapped
    starts_at: str = ""  # it reads a file from the first mention of one of its strings that match this pattern
    arguments: tuple[str, ...] | None = None  # to run it from the root; None if it runs only as part of a build
    also_reads: tuple[str, ...] = ()  # the other files and folders that such a run needs


_CPU = "onnxruntime/core/providers/cpu/cpu_execution_provider.cc"
_CPU_CONTRIB = "onnxruntime/contrib_ops/cpu/cpu_contrib_kernels.cc"
_CPU_TRAINING = "orttraining/orttraining/training_ops/cpu/cpu_training_kernels.cc"
_CUDA = "onnxruntime/core/providers/cuda/cuda_execution_provider.cc"
_CUDA_NHWC = "onnxruntime/core/providers/cuda/cuda_nhwc_kernels.cc"
_CUDA_CONTRIB = "onnxruntime/contrib_ops/cuda/cuda_contrib_kernels.cc"
_CUDA_TRAINING = "orttraining/orttraining/training_ops/cuda/cuda_training_kernels.cc"
_REDUCED = (_CPU, _CPU_CONTRIB, _CPU_TRAINING, _CUDA, _CUDA_CONTRIB, _CUDA_TRAINING)
_OPTIMIZERS = (
    "onnxruntime/core/optimizer",
    "cmake/external/onnx/onnx/defs/operator_sets.h",
    "cmake/external/onnx/onnx/defs/operator_sets_ml.h",
)
_CALL_ARGUMENTS = r"call_args_from_file\(\s*\w+,\s*\(?\Z|\A,\s*\Z"

READER = KnownScript("tools/ci_build/op_registration_utils.py", _REDUCED, macro_use=r"(?m)^ +\w+ = \Z")
KNOWN_SCRIPTS = (
    READER,
    # These see entries through the reader. The reducer has had three names.
    KnownScript("tools/ci_build/op_registration_validator.py", _REDUCED, arguments=()),
    KnownScript("tools/ci_build/reduce_op_kernels.py", _REDUCED),
    KnownScript("tools/ci_build/exclude_unused_ops_and_types.py", _REDUCED),
    KnownScript("tools/ci_build/exclude_unused_ops.py", _REDUCED),
    KnownScript(
        "tools/ci_build/cuda_plugin_parity_report.py",
        (_CUDA, _CUDA_NHWC, _CUDA_CONTRIB),
        macro_use=r"\bre\.compile\(\s*\Z",
        starts_at=r"Register\w+",
        arguments=(),
        also_reads=(
            "onnxruntime/core/providers/cuda",
            "onnxruntime/contrib_ops/cuda",
            "cmake/onnxruntime_providers_cuda_plugin.cmake",
        ),
    ),
    # It keeps the newest version of each operator that a file mentions, however often.
    KnownScript(
        "tools/python/find_optimizer_opset_version_updates_required.py",
        (_CPU_CONTRIB, _CUDA_CONTRIB),
        macro_use=_CALL_ARGUMENTS,
        arguments=("--ort-root", "."),
        also_reads=_OPTIMIZERS,
    ),
    KnownScript(
        "tools/python/FindOptimizerOpsetVersionUpdatesRequired.py",
        ("*.cc",),  # its list of files went stale as they moved, and whoever mends it must find whole entries
        macro_use=_CALL_ARGUMENTS,
        gathers_lines=False,
        arguments=("--ort-root", "."),
        also_reads=_OPTIMIZERS,
    ),
    # It copies CUDA's sources, and replaces words in them.
    KnownScript("tools/ci_build/amd_hipify.py"),
)


def known_script(path: str, reader: str) -> KnownScript | None:
    """What is known of the script at a path. `reader` is the setting that says where a fork keeps the reader."""
    if reader and matches(path, [reader]):
        return READER
    for script in KNOWN_SCRIPTS:
        if matches(path, [script.path]):
            return script
    return None
