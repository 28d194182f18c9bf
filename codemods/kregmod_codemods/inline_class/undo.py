"""The inverse of inline-class: declares the kernels, and takes `class` out of the entries."""

from __future__ import annotations

from kregmod.plugin import Draft, Message, Tally, obstacle_to_declaring, replace_keywords

_NAME = "ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs)"

KEYWORD_NEEDED = Message(
    "keyword-needed",
    "refusal",
    "A new declaration might name another class than the entry's `class` does, so `undo` leaves the entries.",
    "Declare the kernel in its namespace yourself, and run `undo` again.",
    f"BuildKernelCreateInfo<class {_NAME}>,",
    f"class {_NAME};\n...\nBuildKernelCreateInfo<class {_NAME}>,",
)
ENTRIES_RESTORED = Tally("entries_restored", "entry", "entries", "restored")
DECLARATIONS_ADDED = Tally("declarations_added", "declaration", "declarations", "added")


def restore_declarations(draft: Draft) -> None:
    tables = []
    for table in draft.tables():
        if obstacle := obstacle_to_declaring(draft, table):
            draft.refuse(table, KEYWORD_NEEDED, obstacle.offset, obstacle.cause)
        else:
            tables.append(table)
    entries, declarations = replace_keywords(draft, tables)
    draft.counts[ENTRIES_RESTORED.key] += entries
    draft.counts[DECLARATIONS_ADDED.key] += declarations
