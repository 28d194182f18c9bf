"""The messages of `sync`."""

from kregmod.messages import Message

_DEFINITION = "ONNX_OPERATOR_KERNEL_EX(Abs, kOnnxDomain, 13, kCpuExecutionProvider, ...);"
_ENTRY = "BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, Abs)>,"

AMBIGUOUS_TABLE = Message(
    "ambiguous-table",
    "refusal",
    "Several tables could take a new kernel, and nothing tells them apart.",
    "Name one with `--table`, or write the operator's first entry by hand; `sync` puts the others beside it.",
    "kregmod sync",
    "kregmod sync --table RegisterQuantizationKernels",
)
NO_TABLE = Message(
    "no-table-for-kernel",
    "refusal",
    "No table of a new kernel's provider names classes in the kernel's namespace.",
    "Define the kernel in the namespace of its table, or register it by hand.",
    _DEFINITION,
    f"namespace onnxruntime {{\n{_DEFINITION}",
)
MAY_BE_DEFINED = Message(
    "may-be-defined",
    "refusal",
    "No definition of an entry's kernel was found, but one may be out of sight. The entry stays.",
    "If the kernel is gone, delete its entry by hand.",
    f"MACRO_FROM_ANOTHER_REPOSITORY(Abs, 13)\n...\n{_ENTRY}",
    f"{_DEFINITION}\n...\n{_ENTRY}",
)
NOT_SYNCED = Message(
    "not-synced",
    "refusal",
    "An entry cannot be written or removed safely, as in a table of a fixed size.",
    "Remove the cause, or edit the entry by hand.",
    "static constexpr BuildKernelCreateInfoFn kernels[12] = {",
    "static constexpr BuildKernelCreateInfoFn kernels[] = {",
)
UNSEEN = Message(
    "definitions-not-read",
    "refusal",
    "A file that may define kernels was not understood, so the tables may not follow it.",
    "Remove the cause, or mark the file `// kregmod: skip-file` and edit its entries by hand.",
    "REGISTER_KERNEL(Abs, 13)",
    '#include "core/providers/cpu/register_kernel.h"\nREGISTER_KERNEL(Abs, 13)',
)
BASE_UNSEEN = Message(
    "base-not-read",
    "warning",
    "A changed file was not understood as it is in the base, so what it gained and lost is not certain.",
    "Review the patch, or name a `--base` in which the file can be read.",
    "kregmod sync",
    "kregmod sync --base HEAD~1",
)
STILL_NAMED = Message(
    "still-named",
    "refusal",
    "A kernel's definition is gone, but code outside the tables still names it, and will not link.",
    "Change that code by hand: `sync` edits only tables and declarations.",
    f"index.Register({_ENTRY[:-1].replace('class ', '')}());",
    f"index.Register({_ENTRY[:-1].replace('class ', '').replace('13', '14')}());",
)
LEFT_OUT = Message(
    "left-out",
    "note",
    "An omission looks deliberate, or the table is excluded or skipped, so it stays as it is.",
    "`kregmod sync --operator NAME`, with the operator's exact name, adds a kernel that only looks deliberate.",
    f"// {_ENTRY}",
    _ENTRY,
)
SYNC_MESSAGES = (AMBIGUOUS_TABLE, NO_TABLE, MAY_BE_DEFINED, NOT_SYNCED, UNSEEN, BASE_UNSEEN, STILL_NAMED, LEFT_OUT)
