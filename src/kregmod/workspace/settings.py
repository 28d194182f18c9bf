"""Settings. Everything particular to ONNX Runtime is a default here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from kregmod.messages.errors import KregmodError

_READER = "tools/ci_build/op_registration_utils.py"
_READER_INPUTS = tuple(
    path.format(ep)
    for ep in ("cpu", "cuda", "rocm")
    for path in (
        "onnxruntime/core/providers/{0}/{0}_execution_provider.cc",
        "onnxruntime/contrib_ops/{0}/{0}_contrib_kernels.cc",
        "orttraining/orttraining/training_ops/{0}/{0}_training_kernels.cc",
    )
)
_WILDCARD = re.compile(r"[*?\[]")
ORT_CLASS_NAME_MACROS = "ONNX_OPERATOR_*KERNEL_CLASS_NAME"
ORT_FRAMEWORK_FOLDER = "core/framework"


@dataclass(frozen=True)
class Config:
    """The settings of one tree. docs/configuration.md describes each; keys there use `-` for `_`."""

    exclude: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    table_type: str = "BuildKernelCreateInfoFn"
    entry_template: str = "BuildKernelCreateInfo"
    class_name_macros: tuple[str, ...] = (ORT_CLASS_NAME_MACROS,)
    table_name: str = "{stem}_table"
    remove_unregistered: bool = False

    registration_reader: str = _READER
    reader_commands: tuple[str, ...] = ()
    script_inputs: Mapping[str, tuple[str, ...]] = field(default_factory=lambda: {_READER: _READER_INPUTS})
    scraped_files: tuple[str, ...] = (
        "onnxruntime/core/providers/js/js_execution_provider.cc",
        "onnxruntime/contrib_ops/js/js_contrib_kernels.cc",
    )

    include_roots: tuple[str, ...] = ("include/onnxruntime", "onnxruntime")
    validation_header: str = ""
    validation_namespace: str = "onnxruntime"

    type_lookup: str = "DataTypeUtils::ToType"
    type_names: str = "canonical"
    type_policy_names: Mapping[str, str] = field(
        default_factory=lambda: {"GetCpuPreferredNodes": "UnsupportedCpuFallbackType"}
    )
    extra_element_types: tuple[str, ...] = ()
    pure_calls: tuple[str, ...] = (
        *("Type", "InputDefs", "OutputDefs", "ImplicitInputDefs", "Exists", "Name", "OpType", "Domain", "Shape"),
        *("at", "back", "empty", "front", "size"),
    )
    cxx_standard: int = 0

    test_folders: tuple[str, ...] = ("onnxruntime/test/framework", "onnxruntime/test", "tests", "test")
    registry_test_function: str = "RegisterCPUKernels"
    registry_test_includes: tuple[str, ...] = (
        "core/framework/kernel_registry.h",
        "core/providers/cpu/cpu_execution_provider.h",
    )

    audit_ignore: tuple[str, ...] = ()

    @property
    def type_lookup_name(self) -> bytes:
        return self.type_lookup.rpartition(":")[2].encode()


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern names `path` or a folder above it, at any depth unless it starts with `/`."""
    for pattern in patterns:
        core = pattern.removeprefix("./").removeprefix("**/").strip("/")
        anchored = pattern.startswith(("/", "./"))
        if not _WILDCARD.search(core):  # the defaults are plain paths, which need no regular expression
            if f"{path}/".startswith(f"{core}/") if anchored else f"/{core}/" in f"/{path}/":
                return True
        elif fnmatchcase(f"/{path}/", f"{'' if anchored else '*'}/{core}/*"):
            return True
    return False


def config_file(folder: Path) -> Path | None:
    """The file in `folder` that holds kregmod's settings."""
    if (own := folder / "kregmod.toml").is_file():
        return own
    shared = folder / "pyproject.toml"
    return shared if shared.is_file() and b"kregmod" in shared.read_bytes() and _table(shared) is not None else None


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    defaults = Config()
    keys = {item.name.replace("_", "-"): item.name for item in fields(Config)}
    values = {}
    for key, value in (_table(path) or {}).items():
        if key not in keys:
            from difflib import get_close_matches

            hint = "".join(f"; did you mean '{close}'?" for close in get_close_matches(key, keys, n=1))
            raise KregmodError(f"{path}: unknown key '{key}'{hint}")
        try:
            values[keys[key]] = _like(getattr(defaults, keys[key]), value)
            _check(key, value)
        except ValueError as error:
            raise KregmodError(f"{path}: '{key}' must be {error}") from None
    return Config(**values)


def _table(path: Path) -> dict[str, Any] | None:
    import tomllib

    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise KregmodError(f"{path}: not UTF-8, which TOML requires; save it as UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise KregmodError(f"{path}: {error}") from None
    tool = document.get("tool")
    if isinstance(tool, dict) and isinstance(table := tool.get("kregmod"), dict):
        return table
    return None if path.name == "pyproject.toml" else document


def _like(default: object, value: object) -> Any:
    """`value` in the type of `default`; the ValueError names that type."""
    if isinstance(default, tuple):
        if isinstance(value, list) and all(isinstance(item, str) and item for item in value):
            return tuple(value)
        raise ValueError("a list of non-empty strings")
    if isinstance(default, dict):
        if not isinstance(value, dict):
            raise ValueError("a table")
        sample = next(iter(default.values()))
        try:
            return default | {key: _like(sample, item) for key, item in value.items()}
        except ValueError as error:
            raise ValueError(f"a table in which each value is {error}") from None
    if type(value) is not type(default):
        raise ValueError({str: "a string", bool: "true or false", int: "a whole number"}[type(default)])
    return value


_NAME = r"[A-Za-z_]\w*"
_QUALIFIED = rf"{_NAME}(::{_NAME})*"
_FORMS = {
    "table-type": (_NAME, "a C++ identifier"),
    "entry-template": (_NAME, "a C++ identifier"),
    "class-name-macros": (r"[\w*]*\w{2}[\w*]*", "a list of macro names, in which * stands for any text"),
    "table-name": (
        r"(?!\d)(\w|\{(stem|Stem|function|table)\})+",
        "an identifier in which {stem}, {Stem}, {function} and {table} may stand",
    ),
    "validation-namespace": (f"({_QUALIFIED})?", "a namespace, or empty for the global one"),
    "type-lookup": (_QUALIFIED, "a C++ function name"),
    "type-names": ("canonical|literal", '"canonical" or "literal"'),
    "type-policy-names": (_NAME, "a table of C++ identifiers"),
    "registry-test-function": (_QUALIFIED, "a C++ function name"),
    "cxx-standard": ("0|11|14|17|20|23|26", "11, 14, 17, 20, 23 or 26, or 0 to read it from CMake"),
}


def _check(key: str, value: Any) -> None:
    items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    if key in _FORMS:
        pattern, expected = _FORMS[key]
        if not all(re.fullmatch(pattern, str(item), re.ASCII) for item in items):
            raise ValueError(expected)
    if key in ("validation-header", "test-folders", "include-roots", "registration-reader") and any(
        PureWindowsPath(item).anchor or "\\" in item or ".." in PurePosixPath(item).parts for item in items
    ):
        raise ValueError("inside the tree, relative to its root and written with /")
