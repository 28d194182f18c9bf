"""Runs before-and-after cases, for the tests of a fork's own codemods. docs/codemod-api.md has an example."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory

from kregmod.engine.codemod import Codemod, Recipe, migration_codemods
from kregmod.engine.planner import Plan, make_plan
from kregmod.workspace.settings import load_config
from kregmod.workspace.tree import Tree
from kregmod.workspace.writing import write_changes

__all__ = ["assert_migrates"]

_FILE = "provider.cc"


def assert_migrates(
    before: str | bytes,
    after: str | bytes | None = None,
    *,
    codemods: Sequence[Codemod | str] | None = None,
    files: Mapping[str, str | bytes] | None = None,
    settings: str = "",
    reports: Iterable[str] = (),
) -> None:
    """Migrates `before`, as provider.cc beside `files`, and raises AssertionError unless all of this holds:

    it becomes `after` (None: it stays as it is); the findings have the codes `reports`; a second run changes nothing.
    `codemods` holds instances, which need not be installed, and names of installed ones; by default, `migrate`'s.
    """
    recipe = Recipe("test", _in_order(codemods))
    with TemporaryDirectory(prefix="kregmod-") as folder:
        root = Path(folder).resolve()
        for path, content in {**(files or {}), _FILE: before, "kregmod.toml": settings}.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(_as_bytes(content))
        plan = _plan(root, recipe)
        if {finding.code for finding in plan.findings} != (codes := set(reports)):
            found = [f"{item.path}:{item.line}: {item.code}: {item.cause}" for item in plan.findings] or ["none"]
            raise AssertionError(
                "\n".join([f"expected the findings {sorted(codes)}, but got:", *found, *plan.tracebacks])
            )
        write_changes(root, plan.changes)
        expected, actual = map(_lines, (_as_bytes(before if after is None else after), (root / _FILE).read_bytes()))
        if actual != expected:
            raise AssertionError(
                "the result differs:\n" + "".join(unified_diff(expected, actual, "expected", "actual"))
            )
        if patch := _plan(root, recipe).patch():
            raise AssertionError(f"a second run changes more:\n{patch.decode(errors='replace')}")


def _in_order(codemods: Sequence[Codemod | str] | None) -> tuple[Codemod, ...]:
    if codemods is None:
        return tuple(migration_codemods())
    installed = {codemod.name: codemod for codemod in migration_codemods()}
    chosen = [installed[item] if isinstance(item, str) else item for item in codemods]
    return tuple(sorted(chosen, key=lambda codemod: codemod.order))


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _lines(data: bytes) -> list[str]:
    return data.decode(errors="backslashreplace").splitlines(keepends=True)


def _plan(root: Path, recipe: Recipe) -> Plan:
    tree = Tree(root, load_config(root / "kregmod.toml", recipe.codemods))
    return make_plan(tree, recipe)
