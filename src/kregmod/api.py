"""The public Python API; import these names from `kregmod`."""

from __future__ import annotations

from collections.abc import Sequence

from kregmod.engine.change import Change
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft
from kregmod.engine.planner import Plan, make_plan
from kregmod.engine.write import write_changes
from kregmod.messages import Finding, Message
from kregmod.messages.errors import KregmodError
from kregmod.workspace.search import Search
from kregmod.workspace.tree import StrPath, open_tree

__all__ = ["Change", "Codemod", "Draft", "Finding", "KregmodError", "Message", "Plan", "apply", "plan"]


def plan(
    *paths: StrPath,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    exclude: Sequence[str] = (),
    config: StrPath | None = None,
    with_tests: bool = False,
    jobs: int = 1,
) -> Plan:
    """Plans and checks the migration of files or folders (default: the current folder). Writes nothing."""
    only, skip, exclude = ([names] if isinstance(names, str) else names for names in (only, skip, exclude))
    tree = open_tree(paths, config, exclude)
    with Search(tree, jobs) as search:
        return make_plan(tree, search, only, skip, with_tests=with_tests, jobs=jobs)


def apply(plan: Plan) -> None:
    """Writes a plan's changes. Raises `KregmodError` if a file cannot be written or has changed since."""
    write_changes(plan.tree.root, plan.changes)
