"""The messages of hoist-tables."""

from kregmod.plugin import Message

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
