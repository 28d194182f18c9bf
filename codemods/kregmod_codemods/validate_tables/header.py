"""The generated validation header: where it goes, and what it holds."""

import posixpath
import re
from itertools import product

from kregmod.cpp.text import BLOCK_COMMENT
from kregmod.engine.draft import Draft
from kregmod.kernels.tables.checks import GENERATED_NAMES, Validator, read_validators
from kregmod.messages import Message
from kregmod.workspace.settings import Setting
from kregmod.workspace.tree import folder_of, matches
from kregmod_codemods.generated import MARK, in_namespace, render
from kregmod_codemods.shared import TEST_FOLDERS, cxx_standard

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
_QUALIFIED_NAME = r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*"
VALIDATION_HEADER = Setting("validation-header", "", is_path=True)
VALIDATION_NAMESPACE = Setting(
    "validation-namespace", "onnxruntime", f"({_QUALIFIED_NAME})?", "a namespace, or empty for the global one"
)
REGISTRY_TEST_FUNCTION = Setting("registry-test-function", "RegisterCPUKernels", _QUALIFIED_NAME, "a C++ function name")
REGISTRY_TEST_INCLUDES: Setting[tuple[str, ...]] = Setting(
    "registry-test-includes", ("core/framework/kernel_registry.h", "core/providers/cpu/cpu_execution_provider.h")
)
_SHARED_FOLDER = "core/framework"
# What differs between trees: the heading, the guard and the namespace.
_FRAME = re.compile(
    rb"""
    \A (?s:.*?) ^\#include[ ]<cstddef>$
    | ^namespace[ ]\w+[ ]\{$ | ^\}[ ][ ]//[ ]namespace[ ]\w+$
    | ^\#endif[ ][ ]//[ ]\w+$
    """,
    re.VERBOSE | re.MULTILINE,
)
_PREAMBLE = re.compile(
    rb"""
    (?: \s | //.*\n | %b                            # // Copyright
      | \#pragma[ ]once                             # #pragma once
      | \#ifndef[ ](\w+) \n \#define[ ]\1 \n        # or an include guard
    )*
    \#include[ ]<cstddef>
    """
    % BLOCK_COMMENT,
    re.VERBOSE,
)


def is_generated(draft: Draft, validator: Validator) -> bool:
    return validator.path != draft.path and MARK in draft.project.includes.text_of(validator.path)


def hand_made_validators(draft: Draft) -> list[Validator]:
    """Those in headers, apart from the helpers of tests."""
    shared = [item for item in draft.project.validators if not matches(item.path, draft.config.get(TEST_FOLDERS))]
    return [item for item in shared if item.path != draft.path and not is_generated(draft, item)]


def header_path(draft: Draft) -> str:
    """The configured place, else one shared place in an ONNX Runtime tree, else beside the file."""
    taken = [validator.path for validator in hand_made_validators(draft)]
    configured = draft.config.get(VALIDATION_HEADER)
    if configured and posixpath.normpath(configured) not in taken:
        return posixpath.normpath(configured)
    name = GENERATED_NAMES[GENERATED_NAMES[0] in map(posixpath.basename, taken)]
    places = []
    # A folder called `include` is installed, and the validator is internal.
    for root in sorted(draft.config.include_roots, key=lambda root: "include" in root.split("/")):
        if folder := draft.project.nearest(draft.path, f"{root}/{_SHARED_FOLDER}"):
            places.append(posixpath.normpath(posixpath.join(folder, name)))
    return max(places, key=draft.project.exists, default=folder_of(draft.path) + name)


def needs_sentinel_form(draft: Draft) -> bool:
    """Whether a new header should have the form that takes the sentinel: not if the tree has one."""
    return not any(validator.takes_sentinel for validator in hand_made_validators(draft))


def header_text(standard: int, namespace: str, *, with_sentinel: bool) -> bytes:
    keyword = "consteval" if standard >= 20 else "constexpr"
    null_check = render("null_check.h.in" if standard >= 14 else "null_check_cxx11.h.in", keyword=keyword)
    sentinel_check = render("sentinel_check.h.in", keyword=keyword) if with_sentinel else b""
    checks = {"null_check": null_check.decode(), "sentinel_check": sentinel_check.decode()}
    text = render("validation.h.in", **checks, **in_namespace(namespace))
    return text.replace(b"\n\n\n", b"\n\n").rstrip() + b"\n"


def text_for(draft: Draft, path: str, *, with_sentinel: bool) -> bytes:
    namespace = draft.config.get(VALIDATION_NAMESPACE)
    return header_text(cxx_standard(draft, path), namespace, with_sentinel=with_sentinel)


def is_there_unlisted(draft: Draft, path: str, *, with_sentinel: bool) -> bool:
    """Whether the header is as it would be written, but git ignores it or another run has only just written it."""
    if path in draft.project.files:
        return False
    data = (draft.project.read(path) or b"").replace(b"\r\n", b"\n")
    return is_unedited(data) and text_for(draft, path, with_sentinel=with_sentinel) in data


def is_unedited(data: bytes) -> bool:
    """Whether a header is as this or an earlier release generated it, for any tree."""
    data = data.replace(b"\r\n", b"\n")
    released = render("validation_released.h.in", **in_namespace(""))
    if data.startswith(released[: released.index(b"#include")]):
        return _essence(data) == _essence(released)
    if not _PREAMBLE.match(data):
        return False
    forms = product((11, 14, 20), (True, False))
    return any(_essence(data) == _essence(header_text(standard, "", with_sentinel=has)) for standard, has in forms)


def _essence(header: bytes) -> list[bytes]:
    return _FRAME.sub(b"", header).split()


def find_validators(draft: Draft) -> list[Validator]:
    """Those of the file itself, and of all the tree's headers."""
    others = [validator for validator in draft.project.validators if validator.path != draft.path]
    return read_validators(draft.path, draft.source) + others
