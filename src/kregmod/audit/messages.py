"""The messages of `kregmod audit`."""

from __future__ import annotations

from kregmod.messages import Message


def _entry(versions: str, keyword: str = "class ") -> str:
    macro = "ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME" if "," in versions else "ONNX_OPERATOR_KERNEL_CLASS_NAME"
    return f"BuildKernelCreateInfo<{keyword}{macro}(kEp, kOnnxDomain, {versions}, Abs)>,"


_DECLARATION = "class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs);"
_SENTINEL = "BuildKernelCreateInfo<void>,"

NEVER_REGISTERED = Message(
    "never-registered",
    "warning",
    "A kernel is declared, but no table or other code in the file registers it.",
    "Add its entry if the kernel exists and is not registered another way; otherwise delete the declaration.",
    _DECLARATION,
    _entry("13"),
)
DUPLICATE_ENTRY = Message(
    "duplicate-entry",
    "warning",
    "One kernel class is registered twice in some configuration.",
    "Delete one of the entries.",
    f"{_entry('13')}\n{_entry('13')}",
    _entry("13"),
)
OVERLAPPING_OPSETS = Message(
    "overlapping-opsets",
    "warning",
    "Two kernels of one provider, operator and type claim the same opset.",
    "End the earlier range before the later one starts, unless their type constraints tell them apart.",
    f"{_entry('6, 13')}\n{_entry('13')}",
    f"{_entry('6, 12')}\n{_entry('13')}",
)
MISSING_SENTINEL = Message(
    "missing-sentinel",
    "warning",
    "A table lacks the sentinel, and can become empty. It is only a note where nothing can empty it.",
    "Start the table with the sentinel, and make sure that its namespace defines that specialization.",
    _entry("13"),
    f"{_SENTINEL}\n{_entry('13')}",
)
MISPLACED_SENTINEL = Message(
    "misplaced-sentinel",
    "warning",
    "The sentinel is not the first entry in every configuration.",
    "Move it to the top of the table, outside any #if.",
    f"{_entry('13')}\n{_SENTINEL}",
    f"{_SENTINEL}\n{_entry('13')}",
)
GUARD_MISMATCH = Message(
    "guard-mismatch",
    "warning",
    "An entry can be on where its declaration is off. The other way round is harmless, and only a note.",
    "Give both the same guards; after `kregmod apply` only the entry's remain.",
    f"#ifdef HALF\n{_DECLARATION}\n#endif\n...\n{_entry('13', '')}",
    f"#ifdef HALF\n{_entry('13')}\n#endif",
)
LOCAL_CLASS = Message(
    "local-class",
    "warning",
    "`class` in a table inside a function declares a local class, which no kernel defines.",
    "Run `kregmod apply` to hoist the table.",
    f"void Register() {{\n  static const BuildKernelCreateInfoFn table[] = {{\n      {_entry('13')}",
    f"static const BuildKernelCreateInfoFn table[] = {{\n    {_entry('13')}",
)
READER_BLIND = Message(
    "reader-blind",
    "warning",
    "The reduced-build script does not see these entries, so it neither removes nor validates them.",
    "Write each entry in full at the start of a line, or teach the script the form.",
    "BuildKernelCreateInfo<class MY_CLASS_NAME(13, Abs)>,",
    _entry("13"),
)
READER_MISREADS = Message(
    "reader-misreads",
    "warning",
    "The reduced-build script runs on past the end of an entry, and takes it and what follows for one kernel.",
    "End the line with the entry's comma; put a comment on a line of its own.",
    _entry("13") + "  // for old models",
    "// for old models\n" + _entry("13"),
)
UNKNOWN_ENTRIES = Message(
    "entries-not-read",
    "note",
    "Some entries name no kernel class that kregmod knows, so they are neither listed nor audited.",
    "Add their macro to `class-name-macros`, if they have one.",
    "# kregmod.toml",
    '# kregmod.toml\nclass-name-macros = ["ONNX_OPERATOR_*KERNEL_CLASS_NAME", "MY_CLASS_NAME"]',
)
UNUSED_IGNORE = Message(
    "unused-ignore",
    "note",
    "A suppression matches no finding in the whole tree.",
    "Delete it.",
    'audit-ignore = ["never-registered:IsNaN"]',
    "audit-ignore = []",
)
AUDIT_MESSAGES = (
    *(NEVER_REGISTERED, DUPLICATE_ENTRY, OVERLAPPING_OPSETS, MISSING_SENTINEL, MISPLACED_SENTINEL, GUARD_MISMATCH),
    *(LOCAL_CLASS, READER_BLIND, READER_MISREADS, UNKNOWN_ENTRIES, UNUSED_IGNORE),
)
