"""A script that reads provider files: which it reads, whether it can follow, and ONNX Runtime's own."""

from __future__ import annotations

from typing import ClassVar, NamedTuple, Protocol

from kregmod.kernels.source import Source
from kregmod.messages import Finding, Tally
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import matches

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


class ScriptReport(NamedTuple):
    patches: int  # places that can be taught the new spelling
    patched: int  # places that accept it already
    findings: tuple[Finding, ...]  # a refusal means that the script would misread migrated files
    by_line: bool = False  # whether it may take entries apart line by line, so that none may be rewrapped
    names: tuple[str, ...] = ()  # patterns for the files and folders that it names
    starts_at: tuple[bytes, ...] = ()  # it reads a file from the first mention of one of these
    needs_unwrapped: bool = False  # whether it is understood only for entries that are on one line each


class ScriptPatcher(Protocol):
    """The codemod that has found a script."""

    tallies: ClassVar[tuple[Tally, ...]]

    def inspect(self, path: str, data: bytes, config: Config) -> ScriptReport: ...
    def patch(self, data: bytes, config: Config) -> bytes: ...


class Script(NamedTuple):
    path: str
    data: bytes
    codemod: ScriptPatcher
    report: ScriptReport
    inputs: tuple[str, ...] | None  # None if it may read any file
    patchable: bool  # whether this run may write it
    on_disk: bool = True

    def reads(self, path: str) -> bool:
        """Whether it may read the file."""
        return self.inputs is None or matches(path, self.inputs)

    @property
    def minds_spelling(self) -> bool:
        return bool(self.report.patches or self.report.patched or self.report.findings)

    def taken_as_patched(self) -> Script:
        if not self.minds_spelling:
            return self
        return self._replace(report=self.report._replace(patches=0, patched=1, findings=()))

    def doubt(self, source: Source) -> str | None:
        """Why it is not understood. Then any change to a file that it reads may upset it."""
        for finding in self.report.findings:
            if finding.severity != "note":
                place = "line " if finding.path == self.path else f"{finding.path}:"
                return f"cannot be patched ({place}{finding.line}: {finding.cause})"
        if self.report.patches and not self.on_disk:
            return "cannot be patched: git tracks it, but it is not on disk (is this a sparse checkout?)"
        if self.report.needs_unwrapped and _has_a_wrapped_entry(source):
            return "would take other text from an entry that is wrapped over several lines"
        return None

    @property
    def obstacle(self) -> str | None:
        """Why it would not see inlined entries after this run, although it is understood."""
        return "is left out of this run" if self.report.patches and not self.patchable else None


def _has_a_wrapped_entry(source: Source) -> bool:
    return any(entry.wrapper or entry.end > source.text.line_end(entry.start) for entry in source.entries)


class KnownScript(NamedTuple):
    path: str
    inputs: tuple[str, ...] = ()  # the provider files that it reads; a fork's copy may name more
    macro_use: str = "(?!)"  # a pattern for the code before each of its strings that names a class-name macro
    gathers_lines: bool = True  # so that entries may be rewrapped
    starts_at: str = ""  # it reads a file from the first mention of one of its strings that match this pattern
    arguments: tuple[str, ...] | None = None  # to run it from the root; None if it runs only as part of a build
    also_reads: tuple[str, ...] = ()  # the other files and folders that such a run needs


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
    return next((script for script in KNOWN_SCRIPTS if matches(path, [script.path])), None)
