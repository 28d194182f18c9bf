"""The public Python API; import these names from `kregmod`."""

from collections.abc import Mapping, Sequence

from kregmod.engine.codemod import MIGRATE, Codemod, choose_recipe
from kregmod.engine.draft import Draft
from kregmod.engine.edits import Change
from kregmod.engine.planner import Plan, make_plan
from kregmod.messages import Finding, KregmodError, Message
from kregmod.workspace.tree import StrPath, open_tree
from kregmod.workspace.writing import write_changes

__all__ = ["Change", "Codemod", "Draft", "Finding", "KregmodError", "Message", "Plan", "apply", "plan"]


def plan(
    *paths: StrPath,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    exclude: Sequence[str] = (),
    config: StrPath | None = None,
    with_tests: bool = False,
    jobs: int = 1,
    recipe: str = MIGRATE,
    parameters: Mapping[str, object] | None = None,
) -> Plan:
    """Plans and checks a recipe for files or folders (default: the current folder). Writes nothing."""
    tree = open_tree(paths, config, _listed(exclude))
    chosen = choose_recipe(
        tree.config, recipe, only=_listed(only), skip=_listed(skip), parameters=parameters, with_tests=with_tests
    )
    return make_plan(tree, chosen, jobs=jobs)


def apply(plan: Plan) -> None:
    """Writes a plan's changes. Raises `KregmodError` if a file cannot be written or has changed since."""
    write_changes(plan.tree.root, plan.changes)


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
