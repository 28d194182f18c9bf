"""The messages of inline-class."""

from kregmod.messages import Message, Tally

_NAME = "ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs)"

UNREGISTERED = Message(
    "declaration-unregistered",
    "note",
    "A declaration has no entry. It may be a kernel that was never registered, so it stays.",
    "Add an entry or delete the declaration; `remove-unregistered = true` deletes them all.",
    f"class {_NAME};",
    f"BuildKernelCreateInfo<class {_NAME}>,",
)
DECLARATION_NEEDED = Message(
    "declaration-needed",
    "note",
    "Without the declaration, some code would not compile or would name another class.",
    "Nothing to do: it is safe as it is.",
    f"class {_NAME};\nvoid Add() {{ Register(BuildKernelCreateInfo<{_NAME}>()); }}",
    f"class {_NAME};  // stays\nvoid Add() {{ Register(BuildKernelCreateInfo<{_NAME}>()); }}",
)
DECLARATION_SCRAPED = Message(
    "declaration-scraped",
    "note",
    "A tool reads kernels from this file's text, and could not find this one behind its macro.",
    "Nothing to do. Once the tool reads entries, take the file out of `scraped-files`.",
    f"class {_NAME};\n...\nKERNEL_CREATE_INFO(13, Abs),",
    f"BuildKernelCreateInfo<class {_NAME}>,",
)
STALE_COMMENT = Message(
    "stale-comment",
    "note",
    "A comment teaches the style that the file no longer has.",
    "Rewrite it: a new kernel needs only its entry.",
    f"// To add a kernel, first write class {_NAME}; here.",
    f"// To add a kernel, write BuildKernelCreateInfo<class {_NAME}> below.",
)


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
