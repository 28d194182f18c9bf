"""The messages of the built-in codemods."""

from __future__ import annotations

import kregmod.messages.engine
from kregmod.messages import Message
from kregmod.messages.engine import READING

_NAME = "ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs)"
_TABLE = "static const BuildKernelCreateInfoFn table[] = "

UNCLEAR_USE = READING["unclear-use"]
SCRIPT_NOT_PATCHED = kregmod.messages.engine.SCRIPT_NOT_PATCHED
NEEDS_CODEMOD = Message(
    "needs-codemod",
    "refusal",
    "A codemod builds on another one that was not selected.",
    "Select that codemod too, or skip this one.",
    "kregmod apply --only inline-class",
    "kregmod apply --only hoist-tables,inline-class,build-scripts",
)
NOT_CONSTANT = Message(
    "not-constant",
    "refusal",
    "The table may change, or an entry may be known only at run time.",
    "Make the table `static const` with function addresses for entries, or mark it `// kregmod: skip`.",
    "BuildKernelCreateInfoFn table[] = {...};",
    _TABLE + "{...};",
)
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
HOISTING = (HEADER_TABLE, UNKNOWN_ENTRY, LOCAL_NAME, NOT_CONSTANT)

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
INLINING = (NEEDS_CODEMOD, SCRIPT_NOT_PATCHED, UNREGISTERED, DECLARATION_NEEDED, DECLARATION_SCRAPED, STALE_COMMENT)

NOT_CHECKABLE = Message(
    "not-checkable",
    "refusal",
    "A compile-time check would fail a build that works today.",
    "Move the sentinel to the top of the table, or mark the table `// kregmod: skip`.",
    _TABLE + f"{{\n    BuildKernelCreateInfo<{_NAME}>,\n    BuildKernelCreateInfo<void>,",
    _TABLE + f"{{\n    BuildKernelCreateInfo<void>,\n    BuildKernelCreateInfo<{_NAME}>,",
)
# A sentinel that is added may not link, and a loop may count on a null entry or the size: each cause has its remedy.
NULL_ENTRY = NOT_CHECKABLE._replace(
    remedy="Walk the table with `for (auto& entry : table)` and only then drop the null entry, "
    "or mark the table `// kregmod: skip`."
)
FIXED_SIZE = NOT_CHECKABLE._replace(
    remedy="Walk the table with `for (auto& entry : table)` and only then drop the size, "
    "or mark the table `// kregmod: skip`."
)
MAY_BE_EMPTY = NOT_CHECKABLE._replace(
    remedy="Put the table and its loop under the #if of its entries, or mark the table `// kregmod: skip`."
)
FOREIGN_HEADER = Message(
    "foreign-header",
    "refusal",
    "The place of the validation header is taken by a file without the check, or is excluded.",
    "Restore or delete that file, or set `validation-header` to another place.",
    "# kregmod.toml",
    '# kregmod.toml\nvalidation-header = "include/onnxruntime/core/framework/table_check.h"',
)
TEST_LEFT_OUT = Message(
    "test-left-out",
    "note",
    "`--with-tests` cannot write one of its tests for this tree.",
    "Write that test by hand, or give kregmod what the message names.",
    "# kregmod.toml",
    '# kregmod.toml\nregistry-test-function = "RegisterHostKernels"',
)
VALIDATING = (NEEDS_CODEMOD, NOT_CHECKABLE, FOREIGN_HEADER, TEST_LEFT_OUT)

_HALF, _BRAIN = (f'DataTypeUtils::ToType("{name}")' for name in ("float16", "bfloat16"))
POLICY_SIDE_EFFECTS = Message(
    "policy-side-effects",
    "refusal",
    "One call in place of the chain would run code that may have side effects less often.",
    "Store the value in a variable first, or list the getter in `pure-calls`.",
    f"if (Next() == {_HALF} || Next() == {_BRAIN})",
    f"const auto type = Next();\nif (type == {_HALF} || type == {_BRAIN})",
)
POLICY_UNKNOWN_TYPE = Message(
    "policy-unknown-type",
    "refusal",
    "ONNX does not know a type name in the chain.",
    "Correct the name, or add a newer element type to `extra-element-types`.",
    'DataTypeUtils::ToType("half")',
    _HALF,
)
POLICY_NEEDS_CXX17 = Message(
    "policy-needs-cxx17",
    "refusal",
    "The table needs `std::string_view`, and the tree builds as C++14 or older.",
    "Skip type-policy, or set `cxx-standard` if the tree does build as C++17.",
    "set(CMAKE_CXX_STANDARD 14)",
    "set(CMAKE_CXX_STANDARD 17)",
)
POLICY_UNCLEAR = Message(
    "policy-unclear",
    "refusal",
    "The chain depends on an #if or a macro, is not understood, or would change a table that other code uses.",
    "Edit the chain or the table by hand, or mark the function `// kregmod: skip`.",
    f"if (type == {_HALF}\n#ifdef BRAIN\n    || type == {_BRAIN}\n#endif\n)",
    f"if (type == {_HALF} || type == {_BRAIN})",
)
POLICY_LITERAL_NAMES = Message(
    "policy-literal-names",
    "warning",
    '`type-names = "literal"` changes behaviour: a tensor\'s type is `tensor(float16)`, not `float16`.',
    "Remove the setting to keep today's behaviour.",
    '"float16",',
    '"tensor(float16)",',
)
TYPE_POLICY = (POLICY_SIDE_EFFECTS, POLICY_UNKNOWN_TYPE, POLICY_NEEDS_CXX17, POLICY_UNCLEAR, POLICY_LITERAL_NAMES)
