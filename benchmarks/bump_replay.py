"""Runs `bump` on the parent of each commit that moved operators by hand, and compares the ranges with the author's.

Each case is `COMMIT:PROVIDER:OPSET:OPERATOR[,OPERATOR]`. The clone is only read.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from kregmod.bump.run import BumpRequest, plan_bump
from kregmod.engine.planner import tree_after
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature, short_provider
from kregmod.kernels.opsets import matches_version, revisions
from kregmod.kernels.registry import Registry
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree


def ranges(tree: Tree, provider: str, operators: list[str]) -> set[Signature]:
    index = Index(tree)
    signatures = [item.signature for item in index.registrations] + [call.signature for call in index.calls.read]
    return {
        item._replace(types=())
        for item in signatures
        if short_provider(item.provider) == provider and item.operator in operators
    }


def matched(signatures: set[Signature]) -> set[object]:
    """The revisions for which a node has a kernel."""
    return {
        (item.domain, item.operator, revision.version)
        for item in signatures
        for revision in revisions(item.domain, item.operator)
        if matches_version(item, revision.version)
    }


def replay(clone: Tree, case: str) -> str:
    commit, provider, opset, names = case.split(":")
    operators = names.split(",")
    wanted = ranges(clone.at(commit), provider, operators)
    parent = Registry(Index(clone.at(f"{commit}^")))
    for is_reviewed in (False, True):
        request = BumpRequest(
            operators=tuple(operators), providers=(provider,), opset=int(opset), is_reviewed=is_reviewed
        )
        plan = plan_bump(parent, request).plan
        found = ranges(tree_after(plan), provider, operators)
        if found == wanted:
            return "the author's ranges" + " with --reviewed" * is_reviewed
        if matched(found) == matched(wanted):
            return "the author's revisions, with a range for each" + " with --reviewed" * is_reviewed
    return f"DIFFERS in {found ^ wanted}: {[finding.cause for finding in plan.findings]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("cases", nargs="+")
    options = parser.parse_args()
    for case in options.cases:
        print(case, replay(Tree(options.clone.resolve(), Config()), case), flush=True)


if __name__ == "__main__":
    main()
