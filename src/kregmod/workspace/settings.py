"""The settings of a tree. What is particular to ONNX Runtime is a default, here or in a codemod."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any, Generic, NamedTuple, TypeVar

from kregmod.messages import KregmodError
from kregmod.workspace.grouping import without

ENTRY_POINT_GROUP = "kregmod.codemods"
Value = TypeVar("Value")
Reader = Callable[[Path], bytes | None]
_KINDS = {str: "a string", bool: "true or false", int: "a whole number", dict: "a table"}
ORT_CLASS_NAME_MACROS = "ONNX_OPERATOR_*KERNEL_CLASS_NAME"
ORT_FRAMEWORK_FOLDER = "core/framework"
VALIDATOR = b"IsKernelRegistrationTableValid"
_IDENTIFIER = r"[A-Za-z_]\w*"
_QUALIFIED_NAME = rf"{_IDENTIFIER}(::{_IDENTIFIER})*"
_READER = "tools/ci_build/op_registration_utils.py"
_FORMS = {
    "table-type": (_IDENTIFIER, "a C++ identifier"),
    "entry-template": (_IDENTIFIER, "a C++ identifier"),
    "class-name-macros": (r"[\w*]*\w{2}[\w*]*", "a list of macro names, in which * stands for any text"),
    "documented-macros": (r"!\w+|\w+(=\d+)?", "a list of NAME, NAME=NUMBER or !NAME"),
    "onnx-release": (r"(\d+\.\d+)?", "a release without its patch number, such as 1.22"),
    "type-lookup": (_QUALIFIED_NAME, "a C++ function name"),
}
_PATHS = ("kernel-page", "include-roots", "registration-reader")


@cache
def installed_extensions() -> tuple[Any, ...]:
    """An instance of each registered class."""
    from importlib.metadata import entry_points

    by_name = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            extension = entry.load()()
            by_name[extension.name] = extension
        except Exception as error:
            raise KregmodError(f"cannot load the codemod '{entry.name}' ({entry.value}): {error!r}") from error
    if not by_name:
        raise KregmodError("no codemods are registered; install kregmod with pip instead of running it from source")
    return tuple(by_name.values())


@dataclass(frozen=True, eq=False)
class Setting(Generic[Value]):
    """Its value has the type of `default`: a string, number, boolean, tuple of strings, or a dict of those.

    No validation library is used, so that an error names the key and what it must be in the manual's words.
    """

    key: str
    default: Value
    pattern: str = ""  # a regular expression for the value, or for each of its items
    expected: str = ""  # what the pattern asks for, to follow "must be"
    is_path: bool = False
    sample: object = ""  # has the type of a table's values, if its default is empty

    def parse(self, written: object) -> Value:
        """The value for what a TOML file holds. The ValueError says what that must be."""
        value: Value = _like(self.default, written, self.sample)
        for item in _items(written):
            if self.pattern and not re.fullmatch(self.pattern, str(item), re.ASCII):
                raise ValueError(self.expected or f"of the form {self.pattern}")
            if self.is_path and not _is_inside_a_tree(str(item)):
                raise ValueError("inside the tree, relative to its root and written with /")
            if self.is_path and not _can_be_included(str(item)):
                raise ValueError("a path outside .git, with no quote or control character in it")
        return value


def _like(default: object, written: object, sample: object = "") -> Any:
    if isinstance(default, tuple):
        if isinstance(written, list | tuple) and all(isinstance(item, str) and item for item in written):
            return tuple(written)
        raise ValueError("a list of non-empty strings")
    if type(written) is not type(default):
        raise ValueError(_KINDS[type(default)])
    if not (isinstance(default, dict) and isinstance(written, dict)):
        return written
    sample = next(iter(default.values()), sample)
    try:
        return default | {key: _like(sample, item) for key, item in written.items()}  # a table adds to its default
    except ValueError as error:
        raise ValueError(f"a table in which each value is {error}") from None


def _items(written: object) -> Iterable[object]:
    if isinstance(written, dict):
        return written.values()
    return written if isinstance(written, list | tuple) else [written]


def _is_inside_a_tree(path: str) -> bool:
    return not PureWindowsPath(path).anchor and "\\" not in path and ".." not in path.split("/")


def _can_be_included(path: str) -> bool:
    return path.isprintable() and not {'"', "'"} & set(path) and ".git" not in path.lower().split("/")


class RecipeSettings(NamedTuple):
    """A `[recipes.NAME]` table."""

    codemods: tuple[str, ...]
    parameters: Mapping[str, object]


@dataclass(frozen=True)
class Config:
    """What several commands must know of a tree. docs/configuration.md describes each; keys there use `-` for `_`."""

    exclude: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    table_type: str = "BuildKernelCreateInfoFn"
    entry_template: str = "BuildKernelCreateInfo"
    class_name_macros: tuple[str, ...] = (ORT_CLASS_NAME_MACROS,)
    include_roots: tuple[str, ...] = ("include/onnxruntime", "onnxruntime")

    registration_reader: str = _READER
    reader_commands: tuple[str, ...] = ()
    script_inputs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    scraped_files: tuple[str, ...] = (
        "onnxruntime/core/providers/js/js_execution_provider.cc",
        "onnxruntime/contrib_ops/js/js_contrib_kernels.cc",
    )

    type_lookup: str = "DataTypeUtils::ToType"
    extra_element_types: tuple[str, ...] = ()
    pure_calls: tuple[str, ...] = (
        *("Type", "InputDefs", "OutputDefs", "ImplicitInputDefs", "Exists", "Name", "OpType", "Domain", "Shape"),
        *("back", "empty", "front", "size"),
    )

    audit_ignore: tuple[str, ...] = ()
    kernel_page: str = "docs/OperatorKernels.md"
    documented_macros: tuple[str, ...] = ()
    onnx_release: str = ""

    recipes: Mapping[str, RecipeSettings] = field(default_factory=dict)
    codemod_values: Mapping[str, Any] = field(default_factory=dict)  # by key, for the codemods' own settings
    origin: Path | None = field(default=None, compare=False)  # the file that they were read from

    @property
    def type_lookup_name(self) -> bytes:
        return self.type_lookup.rpartition(":")[2].encode()

    @property
    def vocabulary(self) -> frozenset[bytes]:
        """The words by which this tree's code names kernels, types and the check of a table."""
        return frozenset({*self.table_words, self.type_lookup_name, VALIDATOR})

    def get(self, setting: Setting[Value]) -> Value:
        """The value of a codemod's setting."""
        value: Value = self.codemod_values.get(setting.key, setting.default)
        return value

    def with_parameters(self, parameters: Mapping[str, object], origin: str) -> Config:
        """These settings, with other values for some of the codemods' own."""
        return replace(self, codemod_values={**self.codemod_values, **_parse(parameters, _of_codemods(), origin)})

    @property
    def table_words(self) -> tuple[bytes, bytes]:
        """The table type and the entry template."""
        return self.table_type.encode(), self.entry_template.encode()


def tree_settings() -> dict[str, Setting[Any]]:
    """The settings that belong to no codemod, by key."""
    settings = {}
    for name, default in vars(Config()).items():
        key = name.replace("_", "-")
        if key not in ("recipes", "codemod-values", "origin"):
            pattern, expected = _FORMS.get(key, ("", ""))
            settings[key] = Setting(key, default, pattern, expected, key in _PATHS, sample=())
    return settings


def suggestion(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    return "".join(f"; did you mean '{close}'?" for close in get_close_matches(word, known, n=1))


def _of_codemods(uninstalled: Sequence[Any] = ()) -> dict[str, Setting[Any]]:
    return {setting.key: setting for codemod in (*installed_extensions(), *uninstalled) for setting in codemod.settings}


def on_disk(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def config_file(folder: Path, read: Reader = on_disk) -> Path | None:
    """The file in `folder` that holds kregmod's settings."""
    own, shared = folder / "kregmod.toml", folder / "pyproject.toml"
    if read(own) is not None:
        return own
    return shared if b"kregmod" in (read(shared) or b"") and _read_table(shared, read) is not None else None


def load_config(path: Path | None, codemods: Sequence[Any] = (), read: Reader = Path.read_bytes) -> Config:
    """The settings of `codemods` are known too, although they may not be installed."""
    if path is None:
        return Config()
    written = _read_table(path, read) or {}
    recipes = dict(_parse_recipes(written.pop("recipes", {}), path))
    own = tree_settings()
    known = own if written.keys() <= own.keys() else own | _of_codemods(codemods)
    values = _parse(written, known, str(path))
    arguments = {key.replace("-", "_"): value for key, value in values.items() if key in own}
    return Config(**arguments, recipes=recipes, codemod_values=without(values, own), origin=path)


def _parse(written: Mapping[str, object], known: Mapping[str, Setting[Any]], origin: str) -> dict[str, Any]:
    values = {}
    for key, value in written.items():
        if key not in known:
            raise KregmodError(f"{origin}: unknown key '{key}'{suggestion(key, known)}")
        try:
            values[key] = known[key].parse(value)
        except ValueError as error:
            raise KregmodError(f"{origin}: '{key}' must be {error}") from None
    return values


def _parse_recipes(written: object, path: Path) -> Iterator[tuple[str, RecipeSettings]]:
    if not isinstance(written, dict) or not all(isinstance(table, dict) for table in written.values()):
        raise KregmodError(f"{path}: 'recipes' must hold tables, such as [recipes.quick]")
    for name, table in written.items():
        known = _of_codemods() | {"codemods": Setting("codemods", ())}
        codemods = _parse(table, known, f"{path}: recipe '{name}'").get("codemods")
        if not codemods:
            raise KregmodError(f"{path}: recipe '{name}' must list its `codemods`")
        del table["codemods"]
        yield name, RecipeSettings(codemods, table)


def _read_table(path: Path, read: Reader) -> dict[str, Any] | None:
    import tomllib

    try:
        document = tomllib.loads((read(path) or b"").decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise KregmodError(f"{path}: not UTF-8, which TOML requires; save it as UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise KregmodError(f"{path}: {error}") from None
    tools = document.get("tool")
    table = tools.get("kregmod") if isinstance(tools, dict) else None
    if isinstance(table, dict):
        return table
    return None if path.name == "pyproject.toml" else document
