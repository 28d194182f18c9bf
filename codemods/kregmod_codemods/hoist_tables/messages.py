"""The messages of hoist-tables."""

from kregmod.messages import Message, Tally
from kregmod_codemods.shared import TABLE_SHARED, TEXT_DROPPED

_TABLE = "static const BuildKernelCreateInfoFn table[] = "

HEADER_TABLE = Message(
    "header-table",
    "refusal",
    "The table is in a function in a header, where it is one object for the whole program.",
    "Move the function to a source file, or mark the table `// kregmod: skip`.",
    f"// kernels.h\ninline void Register() {{\n  {_TABLE}{{...}};",
    f"// kernels.cc\nvoid Register() {{\n  {_TABLE}{{...}};",
)
UNKNOWN_ENTRY = Message(
    "unknown-entry",
    "refusal",
    "An entry is neither a kernel, the sentinel nor a function declared in the file.",
    "Add its macro to `class-name-macros`, register it outside the table, or mark the table `// kregmod: skip`.",
    _TABLE + "{fast ? MakeFast : MakeSlow};",
    "Add(fast ? MakeFast() : MakeSlow());",
)
LOCAL_NAME = Message(
    "local-name",
    "refusal",
    "The table depends on a name that its function, class or template head provides.",
    "Declare that name at namespace scope, or mark the table `// kregmod: skip`.",
    f"void Register() {{\n  using Kernel = AbsKernel;\n  {_TABLE}{{BuildKernelCreateInfo<Kernel>}};",
    f"using Kernel = AbsKernel;\nvoid Register() {{\n  {_TABLE}{{BuildKernelCreateInfo<Kernel>}};",
)


TABLE_IMMOVABLE = Message(
    "table-immovable",
    "refusal",
    "Inside its function the table might mean something else, so `undo` leaves it at namespace scope.",
    "It builds as it is. Remove the cause and run `undo` again, or move the table by hand.",
    "static const BuildKernelCreateInfoFn table[] = {...};\n#undef ENTRY\nvoid Register() {...}",
    "static const BuildKernelCreateInfoFn table[] = {...};\nvoid Register() {...}\n#undef ENTRY",
)


TABLE_NOT_HOISTED = Message(
    "table-not-hoisted",
    "note",
    "A table is shared and has a name that hoist-tables would not give it, so it was never in a function.",
    "Nothing to do: it stays at namespace scope.",
    "static constexpr BuildKernelCreateInfoFn all_kernels[] = {...};",
    "static const BuildKernelCreateInfoFn all_kernels[] = {...};",
)


UNDO_MESSAGES = (TABLE_SHARED, TABLE_IMMOVABLE, TABLE_NOT_HOISTED, TEXT_DROPPED)


TABLES_MADE_LOCAL = Tally("tables_made_local", "table", "tables", "made local")
