"""What an opset update still needs after `bump`, and `bump` does not do."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kregmod.audit.version_lists import stale_lists
from kregmod.bump.behind import NEEDS_REVIEW, OperatorMove
from kregmod.cpp.text import position_in, show
from kregmod.kernels.model import short_provider
from kregmod.kernels.opsets import revision_at
from kregmod.kernels.registry import Operator, Registry, Support
from kregmod.kernels.types.kernel_def import short_types, untaken_types
from kregmod.messages import Finding
from kregmod.workspace.tree import in_folder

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


def still_to_do(after: Registry, moves: list[OperatorMove], findings: list[Finding]) -> list[Task]:
    support = Support(after)
    newest = {move.operator: move.versions[-1] for move in moves}
    lists = stale_lists(after, support) if moves else []
    tasks = [
        Task("stale-version-list", item.path, item.position[0], item.cause) for item in lists if item.subject in newest
    ]
    providers = {short_provider(move.provider) for move in moves}
    for path in after.tree.sources_with([b"MaxSupportedOp", b"PotentiallyAddedOps"]) if moves else []:
        if providers.issuperset(_OF_A_PROVIDER.findall(path)) and not in_folder(path, "test"):
            data = after.index.includes.text_of(path)
            tasks += [
                Task("ceiling", path, position_in(data, start)[0], text) for start, text in _ceilings(data, newest)
            ]
    for item in findings:
        if item.code == NEEDS_REVIEW.code:
            tasks.append(Task("needs-review", item.path, item.line, f"{item.cause.partition(':')[0]} awaits a review"))
    return tasks + [task for move in moves for task in _new_types(after, support, move)]


def _ceilings(data: bytes, newest: dict[str, int]) -> Iterator[tuple[int, str]]:
    """Code that takes no node above an opset, and the revisions that a change of layout may add to a graph."""
    opset = max(newest.values())
    for found in _CEILING.finditer(data):
        if int(found[2]) < opset:
            yield found.start(), f"{show(found[1])} is {int(found[2])}, below opset {opset}"
    for name, found in {show(row[1]): row for row in _ADDED_BY_LAYOUT.finditer(data)}.items():
        if (last := int(found[2])) < newest.get(name, 0):
            yield (
                found.start(),
                f"the operators that a change of layout adds have {name} {last}, but not {newest[name]}",
            )


def _new_types(after: Registry, support: Support, move: OperatorMove) -> Iterator[Task]:
    operator, last = Operator("kOnnxDomain", move.operator), move.revisions[-1]
    kernels = support.serving(move.provider, operator, last.version)
    untaken = kernels and untaken_types(last, list(map(after.kernel_def, kernels)))
    former = revision_at(operator.history, move.versions[0] - 1)
    if untaken and former and (new := set().union(*untaken.values()).difference(*dict(former.variables).values())):
        place = next(iter(kernels[0].definitions), kernels[0])
        text = f"{move.operator} {last.version} also allows {short_types(new)}, which no kernel takes"
        yield Task("new-types", place.path, place.position[0], text)
