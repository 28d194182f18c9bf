"""The messages of `kregmod audit`."""

from __future__ import annotations

from kregmod.messages import Message


def _entry(versions: str, keyword: str = "class ") -> str:
    macro = "ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME" if "," in versions else "ONNX_OPERATOR_KERNEL_CLASS_NAME"
    return f"BuildKernelCreateInfo<{keyword}{macro}(kEp, kOnnxDomain, {versions}, Abs)>,"


_DECLARATION = "class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs);"
_DEFINITION = "ONNX_OPERATOR_KERNEL_EX(Abs, kOnnxDomain, 13, kEp, KernelDefBuilder(), Abs);"
_SENTINEL = "BuildKernelCreateInfo<void>,"

NEVER_REGISTERED = Message(
    "never-registered",
    "warning",
    "A kernel is defined, but no table or other code registers it. It is only a note where that looks deliberate.",
    "Add its entry with `kregmod sync --kernel KERNEL`, or delete the kernel.",
    _DEFINITION,
    f"{_DEFINITION}\n...\n{_entry('13')}",
)
STALE_DECLARATION = Message(
    "stale-declaration",
    "note",
    "A kernel class is declared, but neither defined nor in a table.",
    "Delete the declaration.",
    f"{_DECLARATION}\n{_DECLARATION.replace('Abs', 'Gone')}",
    _DECLARATION,
)
NOT_DEFINED = Message(
    "not-defined",
    "warning",
    "An entry names a kernel that nothing defines, so the provider does not link.",
    "Correct the entry or define the kernel; `kregmod sync --kernel KERNEL` removes the entry.",
    f"{_DEFINITION}\n...\n{_entry('6')}",
    f"{_DEFINITION}\n...\n{_entry('13')}",
)
WRONG_NAMESPACE = Message(
    "wrong-namespace",
    "warning",
    "An entry names a class in another namespace than its definition's, so the provider does not link.",
    "Move the entry to a table in the definition's namespace, or move the definition.",
    f"namespace contrib {{\n{_DEFINITION}\n}}\n...\n{_entry('13')}",
    f"{_DEFINITION}\n...\n{_entry('13')}",
)
DEFINITION_OFF = Message(
    "definition-off",
    "warning",
    "An entry can be on where its definition is off, and that configuration does not link.",
    "Put the entry under the definition's guards; `kregmod sync --kernel KERNEL` does that.",
    f"#ifdef HALF\n{_DEFINITION}\n#endif\n...\n{_entry('13')}",
    f"#ifdef HALF\n{_entry('13')}\n#endif",
)
DEFINITIONS_UNSEEN = Message(
    "definitions-unseen",
    "note",
    "Some definitions are generated, outside the tree or behind an unknown macro, so they are not fully checked.",
    "If they are in the tree, run from its root, and see that their files include the macros that they call.",
    "MY_KERNEL(Abs, 13)",
    '#include "my_kernel.h"\nMY_KERNEL(Abs, 13)',
)
INCLUDE_CYCLE = Message(
    "include-cycle",
    "refusal",
    "Files without an include guard include one another.",
    "Add `#pragma once`, or remove an #include.",
    '// kernels.inc\n#include "kernels.inc"',
    '// kernels.inc\n#pragma once\n#include "kernels.inc"',
)
NO_TABLE = Message(
    "no-table",
    "note",
    "A provider has definitions and no table. They are listed and checked in place of entries.",
    "If the provider should have a table, restore it or set `table-type`.",
    _DEFINITION,
    f"{_DEFINITION}\n...\n{_entry('13')}",
)
NOTHING_AUDITED = Message(
    "nothing-audited",
    "refusal",
    "The tree has no table and no kernel definition that kregmod can read.",
    "Run in a tree with kernels, or set `table-type`, `entry-template` and `class-name-macros` to the fork's names.",
    "# kregmod.toml",
    '# kregmod.toml\ntable-type = "MyKernelFn"',
)
OPSET_GAP = Message(
    "opset-gap",
    "warning",
    "Between two ranges of an operator lie opsets that neither has. Only a note if every node still matches.",
    "End the earlier range just before the later one or add a kernel, then run `kregmod sync`.",
    f"{_entry('6, 11')}\n{_entry('13')}",
    f"{_entry('6, 12')}\n{_entry('13')}",
)
OPEN_RANGE_SUPERSEDED = Message(
    "open-range-superseded",
    "warning",
    "A range has no end, although the provider has a later kernel. Only a note if every node still matches.",
    "Close the range in the kernel's definition, then run `kregmod sync`.",
    f"{_entry('6')}\n{_entry('13')}",
    f"{_entry('6, 12')}\n{_entry('13')}",
)
UNEVEN_RANGES = Message(
    "uneven-ranges",
    "note",
    "The types of one operator divide their ranges at different opsets, which ONNX Runtime's validator rejects.",
    "Divide the longer range where the other starts or ends, then run `kregmod sync`.",
    "REGISTER_VERSIONED(Less, 7, 12, float)\nREGISTER_VERSIONED(Less, 9, 12, int32_t)",
    "REGISTER_VERSIONED(Less, 7, 8, float)\nREGISTER_VERSIONED(Less, 9, 12, float)\n...",
)
LAST_RANGE_CLOSED = Message(
    "last-range-closed",
    "warning",
    "An operator's last range has an end, although the operator lives on. Only a note if every node still matches.",
    "Remove the end or add the next kernel, then run `kregmod sync`.",
    _entry("13, 14"),
    _entry("13"),
)
NO_MATCHING_NODE = Message(
    "no-matching-node",
    "warning",
    "No revision of the operator lies in a kernel's range. A note if it is only the type that ONNX does not allow.",
    "Start the range at a revision or delete the kernel, then run `kregmod sync`.",
    _entry("12"),
    _entry("13"),
)
MISSED_REVISION = Message(
    "missed-revision",
    "warning",
    "A provider has no kernel for a revision of one of its operators. A note before its first kernel, or in a test.",
    "`kregmod coverage --missing` shows them all, and `kregmod bump` moves an operator to a newer revision.",
    _entry("6"),
    f"{_entry('6, 12')}\n{_entry('13')}",
)
TYPE_DROPPED = Message(
    "type-dropped",
    "warning",
    "A type has a kernel for one revision of an operator, but not for a later one that other types have.",
    "Define the type for that revision too, then run `kregmod sync`.",
    "REGISTER_VERSIONED(Abs, 6, 12, double)\nREGISTER(Abs, 13, float)",
    "REGISTER_VERSIONED(Abs, 6, 12, double)\nREGISTER(Abs, 13, float)\nREGISTER(Abs, 13, double)",
)
POLICY_NEVER_MATCHES = Message(
    "policy-never-matches",
    "warning",
    "A type policy has names that no result of `ToType` or `Type()` can equal.",
    "Spell them as ONNX does.",
    'constexpr std::array<std::string_view, 1> kUnsupported{"float16"};',
    'constexpr std::array<std::string_view, 1> kUnsupported{"tensor(float16)"};',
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
    "Two kernels of one provider and operator claim the same opset and types, which ONNX Runtime rejects at start-up.",
    "End the earlier range before the later one starts, or give them type constraints that share no type.",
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
PARTLY_KNOWN = Message(
    "partly-known",
    "note",
    "A provider registers kernels by code that kregmod cannot read, so what it lacks is unknown.",
    "Nothing to do. kregmod reads a call whose function returns a builder chain with plain arguments.",
    "for (const auto& row : private_table) Register(Builder().SetName(row.name));",
    "registry.Register(CreateAbsKernelInfo(13));",
)
UNKNOWN_TYPE_VARIABLE = Message(
    "unknown-type-variable",
    "warning",
    "A kernel constrains a name that the operator's schema does not have at that opset.",
    "Use the schema's name for the type variable.",
    'KernelDefBuilder().TypeConstraint("T", ...)  // Resize 11',
    'KernelDefBuilder().TypeConstraint("T1", ...)',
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
    NEVER_REGISTERED,
    STALE_DECLARATION,
    NOT_DEFINED,
    WRONG_NAMESPACE,
    DEFINITION_OFF,
    DEFINITIONS_UNSEEN,
    INCLUDE_CYCLE,
    NO_TABLE,
    NOTHING_AUDITED,
    OPSET_GAP,
    OPEN_RANGE_SUPERSEDED,
    UNEVEN_RANGES,
    LAST_RANGE_CLOSED,
    NO_MATCHING_NODE,
    MISSED_REVISION,
    TYPE_DROPPED,
    POLICY_NEVER_MATCHES,
    DUPLICATE_ENTRY,
    OVERLAPPING_OPSETS,
    MISSING_SENTINEL,
    MISPLACED_SENTINEL,
    GUARD_MISMATCH,
    LOCAL_CLASS,
    READER_BLIND,
    READER_MISREADS,
    UNKNOWN_ENTRIES,
    PARTLY_KNOWN,
    UNKNOWN_TYPE_VARIABLE,
    UNUSED_IGNORE,
)
