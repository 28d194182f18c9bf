"""The messages of validate-tables."""

from kregmod.messages import Message

_NAME = "ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs)"
_TABLE = "static const BuildKernelCreateInfoFn table[] = "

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
    '# kregmod.toml\nvalidation-header = "onnxruntime/core/framework/table_check.h"',
)
VALIDATOR_OUT_OF_REACH = Message(
    "validator-out-of-reach",
    "note",
    "A file, such as a plugin provider's, may be built without the include root of the validator, so it gets no check.",
    "Nothing to do. If its build does have that root, include the validator's header and run `apply` again.",
    '#include "plugin_api.h"',
    '#include "core/framework/kernel_registration_validation.h"\n#include "plugin_api.h"',
)


SECOND_VALIDATOR = Message(
    "second-validator",
    "note",
    "The tree has a validator of its own, but a table cannot use it and gets the generated one.",
    "Nothing to do. Once the file includes that validator's header, `apply` calls it instead.",
    '#include "provider.h"',
    '#include "provider.h"\n#include "core/providers/kernel_registration_validation.h"',
)
