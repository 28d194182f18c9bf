"""The settings of a tree. What is particular to ONNX Runtime is a default, here or in a codemod."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from kregmod.messages import KregmodError
from kregmod.workspace.extensions import installed_extensions
from kregmod.workspace.setting import Setting, Value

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
        return frozenset({self.table_type.encode(), self.entry_template.encode(), self.type_lookup_name, VALIDATOR})

    def get(self, setting: Setting[Value]) -> Value:
        """The value of a codemod's setting."""
        value: Value = self.codemod_values.get(setting.key, setting.default)
        return value

    def with_parameters(self, parameters: Mapping[str, object], origin: str) -> Config:
        """These settings, with other values for some of the codemods' own."""
        if not parameters:
            return self
        return replace(self, codemod_values={**self.codemod_values, **_parse(parameters, _of_codemods(), origin)})


def tree_settings() -> dict[str, Setting[Any]]:
    """The settings that belong to no codemod, by key."""
    defaults = Config()
    settings = {}
    for item in fields(Config):
        key = item.name.replace("_", "-")
        if key not in ("recipes", "codemod-values", "origin"):
            pattern, expected = _FORMS.get(key, ("", ""))
            settings[key] = Setting(key, getattr(defaults, item.name), pattern, expected, key in _PATHS)
    settings["script-inputs"] = replace(settings["script-inputs"], sample=())
    return settings


def _of_codemods(uninstalled: Sequence[Any] = ()) -> dict[str, Setting[Any]]:
    settings = {}
    for codemod in (*installed_extensions(), *uninstalled):
        for setting in codemod.settings:
            settings[setting.key] = setting
    return settings


def config_file(folder: Path) -> Path | None:
    """The file in `folder` that holds kregmod's settings."""
    own = folder / "kregmod.toml"
    if own.is_file():
        return own
    shared = folder / "pyproject.toml"
    if shared.is_file() and b"kregmod" in shared.read_bytes() and _read_table(shared) is not None:
        return shared
    return None


def load_config(path: Path | None, codemods: Sequence[Any] = ()) -> Config:
    """The settings of `codemods` are known too, although they may not be installed."""
    if path is None:
        return Config()
    written = _read_table(path) or {}
    recipes = dict(_parse_recipes(written.pop("recipes", {}), path))
    own = tree_settings()
    known = own if written.keys() <= own.keys() else own | _of_codemods(codemods)
    arguments: dict[str, Any] = {}
    codemod_values = {}
    for key, value in _parse(written, known, str(path)).items():
        if key in own:
            arguments[key.replace("-", "_")] = value
        else:
            codemod_values[key] = value
    return Config(**arguments, recipes=recipes, codemod_values=codemod_values, origin=path)


def _parse(written: Mapping[str, object], known: Mapping[str, Setting[Any]], origin: str) -> dict[str, Any]:
    values = {}
    for key, value in written.items():
        if key not in known:
            raise KregmodError(f"{origin}: unknown key '{key}'{_suggestion(key, known)}")
        try:
            values[key] = known[key].parse(value)
        except ValueError as error:
            raise KregmodError(f"{origin}: '{key}' must be {error}") from None
    return values


def _suggestion(key: str, known: Mapping[str, object]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(key, list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""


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


def _read_table(path: Path) -> dict[str, Any] | None:
    import tomllib

    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise KregmodError(f"{path}: not UTF-8, which TOML requires; save it as UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise KregmodError(f"{path}: {error}") from None
    tools = document.get("tool")
    table = tools.get("kregmod") if isinstance(tools, dict) else None
    if isinstance(table, dict):
        return table
    return None if path.name == "pyproject.toml" else document
