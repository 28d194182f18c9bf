"""Reads kernel registrations from provider files, line by line. It has the interface of ONNX Runtime's reader."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FILES = (
    "onnxruntime/core/providers/cpu/cpu_execution_provider.cc",
    "onnxruntime/contrib_ops/cuda/cuda_contrib_kernels.cc",
)


def get_kernel_registration_files(ort_root=None, include_cuda=False):
    return [str(Path(ort_root or ROOT, name)) for name in FILES if include_cuda or "cuda" not in name]


class RegistrationProcessor:
    def process_registration(self, lines, domain, operator, start_version, end_version=None, type=None):
        """Called with the lines of each entry."""

    def process_other_line(self, line):
        """Called with every other line."""


def process_kernel_registration_file(filename, processor):
    lines = iter(Path(filename).read_text(encoding="latin-1").splitlines(keepends=True))
    for line in lines:
        if not line.strip().startswith(("BuildKernelCreateInfo<ONNX", "BuildKernelCreateInfo<class ONNX")):
            processor.process_other_line(line)
            continue
        entry = [line]
        while not entry[-1].rstrip().endswith((")>,", ")>};")):
            entry.append(next(lines))
        _, domain, *middle, operator = re.findall(r"\w+", "".join(entry).rpartition("(")[2])
        versions = [int(word) for word in middle if word.isdigit()]
        types = ", ".join(word for word in middle if not word.isdigit())
        processor.process_registration(entry, domain, operator, versions[0], [*versions, None][1], types or None)
    return True
