"""What an opset update still needs after `bump`, and `bump` does not do."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from kregmod.audit.version_lists import stale_lists
from kregmod.bump.behind import NEEDS_REVIEW, OperatorMove
from kregmod.cpp.text import position_in, show
from kregmod.kernels.model import short_provider
from kregmod.kernels.opsets import revision_at
from kregmod.kernels.registry import Operator, Registry, Support
from kregmod.kernels.types.kernel_def import short_types, untaken_types
from kregmod.messages import Finding

_CEILING = re.compile(
    rb"\b(kMaxSupportedOpset(?=\s*=)|GetMaxSupportedOpSet(?=\())[^;{}]*?(?:=|\{\s*return)\s*(\d+)\s*;"
)
_ADDED_BY_LAYOUT = re.compile(rb'OpIdentifierWithStringViews\{kOnnxDomain,\s*"(\w+)",\s*(\d+)\}')
_OF_A_PROVIDER = re.compile(r"(?:providers|_ops)/(\w+)/")


class Task(NamedTuple):
    kind: Literal["stale-version-list", "ceiling", "needs-review", "new-types"]
    path: str
    line: int
    text: str


def still_to_do(after: Registry, moves: Sequence[OperatorMove], findings: Sequence[Finding]) -> list[Task]:
    support = Support(after)
    operators = {move.operator for move in moves}
    lists = [item for item in stale_lists(after, support) if item.subject in operators] if moves else []
    tasks = [Task("stale-version-list", item.path, item.position[0], item.cause) for item in lists]
    providers = {short_provider(move.provider) for move in moves}
    tasks += [task for task in _ceilings(after, moves) if providers.issuperset(_OF_A_PROVIDER.findall(task.path))]
    for item in findings:
        if item.code == NEEDS_REVIEW.code:
            tasks.append(Task("needs-review", item.path, item.line, f"{item.cause.partition(':')[0]} awaits a review"))
    return tasks + [task for move in moves for task in _new_types(after, support, move)]


def _ceilings(after: Registry, moves: Sequence[OperatorMove]) -> Iterator[Task]:
    """Code that takes no node above an opset, and the revisions that a change of layout may add to a graph."""
    newest = {move.operator: move.versions[-1] for move in moves}
    opset = max(newest.values(), default=0)
    paths = after.tree.sources_with([b"MaxSupportedOp", b"PotentiallyAddedOps"]) if moves else []
    for path in (path for path in paths if "test" not in path.split("/")):
        data = after.index.includes.text_of(path)
        for found in _CEILING.finditer(data):
            if int(found[2]) < opset:
                text = f"{show(found[1])} is {int(found[2])}, below opset {opset}"
                yield Task("ceiling", path, position_in(data, found.start())[0], text)
        for name, found in {show(row[1]): row for row in _ADDED_BY_LAYOUT.finditer(data)}.items():
            if int(found[2]) < newest.get(name, 0):
                text = f"the operators that a change of layout adds have {name} {int(found[2])}, but not {newest[name]}"
                yield Task("ceiling", path, position_in(data, found.start())[0], text)


def _new_types(after: Registry, support: Support, move: OperatorMove) -> Iterator[Task]:
    operator, last = Operator("kOnnxDomain", move.operator), move.revisions[-1]
    kernels = support.serving(move.provider, operator, last.version)
    former = revision_at(operator.history, move.versions[0] - 1)
    old = {name for _, types in former.variables for name in types} if former else set()
    untaken = (untaken_types(last, list(map(after.kernel_def, kernels))) if kernels else None) or {}
    if new := {name for types in untaken.values() for name in types} - old:
        place = next(iter(kernels[0].definitions), kernels[0])
        text = f"{move.operator} {last.version} also allows {short_types(new)}, which no kernel takes"
        yield Task("new-types", place.path, place.position[0], text)
