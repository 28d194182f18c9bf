"""Version lists of optimizers that stop before a revision for which the tree has a kernel."""

import re
from collections import defaultdict
from collections.abc import Iterator

from kregmod.audit.observation import Observation, as_note, operator_name
from kregmod.cpp.includes import Includes
from kregmod.kernels.opsets import Revision
from kregmod.kernels.registry import Operator, Registry, Support, serves
from kregmod.kernels.version_lists import VersionList
from kregmod.messages import Message
from kregmod.workspace.grouping import by_key

STALE_VERSION_LIST = Message(
    "stale-version-list",
    "warning",
    "An optimizer passes over the nodes of a revision that its list lacks. A note if that does more than add types.",
    "Add the revisions that the optimizer is right for, or write `// kregmod: short-list REASON` above the list.",
    'IsSupportedOptypeVersionAndDomain(node, "Conv", {1, 11})',
    'IsSupportedOptypeVersionAndDomain(node, "Conv", {1, 11, 22})',
)
_MARK = re.compile(rb"kregmod:\s*short-list\b[^\w\n]*\w")


def stale_lists(registry: Registry, support: Support) -> Iterator[Observation]:
    """A statement's lists for one node count together: `Is(node, "Clip", {6}) || Is(node, "Clip", {11, 12})`."""
    includes = registry.index.includes
    together = defaultdict(list)
    for item in registry.index.version_lists:
        together[item.path, item.statement, item.node, Operator(item.domain, item.operator)].append(item)
    for (*_, operator), lists in together.items():
        groups = support.kernels.get(operator, {}).values()
        kernels = [item for group in groups for item in group if not item.is_in_test]
        last = max(version for item in lists for version in item.versions)
        later = [revision for revision in support.needed(operator) if revision.version > last]
        missing = [revision for revision in later if serves(kernels, revision.version)]
        for item in lists:
            if missing and last in item.versions and not _is_marked(includes, item):
                yield _observed(item, operator, missing, is_next=missing[0] == later[0])


def _is_marked(includes: Includes, item: VersionList) -> bool:
    """On its line, or in a comment directly above that line or above its statement."""
    text = includes.parse(item.path).text
    lines = (text.next_code(item.statement), text.next_code(text.line_start(item.start)))
    comments = [text.data[text.lead_start(start) : start] for start in lines]
    return any(map(_MARK.search, [*comments, text.data[item.start : text.line_end(item.start)]]))


def _observed(item: VersionList, operator: Operator, missing: list[Revision], *, is_next: bool) -> Observation:
    is_safe = is_next and not any(revision.changes for revision in missing)
    changes = by_key((", ".join(dict(item.changes)) or "only adds types", str(item.version)) for item in missing)
    lacking = "; ".join(f"{', '.join(versions)} ({change})" for change, versions in changes.items())
    cause = f"the list for {operator_name(*operator)} stops at {max(item.versions)}, and lacks {lacking}"
    message = STALE_VERSION_LIST if is_safe else as_note(STALE_VERSION_LIST)
    identity = operator, missing[-1].version
    return Observation(message, item.path, item.position, cause, operator.name, identity=identity, is_alone=True)
