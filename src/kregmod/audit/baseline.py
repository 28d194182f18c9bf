"""What an audit of an earlier revision finds, so that only what is new is reported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from kregmod.audit.messages import POLICY_NEVER_MATCHES
from kregmod.audit.observation import Observation
from kregmod.audit.observe import observe_kernels, observe_policies, observe_tables, unread
from kregmod.audit.pairing import Pairing
from kregmod.kernels.revision_index import RevisionIndex
from kregmod.messages import Finding
from kregmod.workspace.revision import Revision


class Baseline:
    def __init__(self, pairing: Pairing, revision: Revision, opset: int | None) -> None:
        self._changed = set(revision.changed)
        index = RevisionIndex(pairing.index, revision)
        self._earlier = earlier = Pairing(index.tree, index)
        self.in_sight = earlier.with_definitions - earlier.out_of_sight
        self._known = _counted([*observe_tables(index), *observe_kernels(earlier, opset)])
        self._unread = {(finding.path, finding.code) for finding in unread(earlier)}

    def new(self, observations: Sequence[Observation]) -> Iterator[Observation]:
        known = self._known.copy()
        messages = {observation.message for observation in observations}
        if POLICY_NEVER_MATCHES in messages:  # it takes a pass over the tree
            known += _counted(observe_policies(self._earlier.index))
        for observation in observations:
            key = _key(observation)
            known[key] -= 1
            if known[key] < 0:
                yield observation

    def has(self, finding: Finding) -> bool:
        """A file that cannot be read counts again once it changes, since the change is not audited."""
        return (finding.path, finding.code) in self._unread and finding.path not in self._changed


def _counted(observations: Iterable[Observation]) -> Counter[object]:
    return Counter(_key(observation) for observation in observations)


def _key(observation: Observation) -> object:
    identity = observation.identity or (observation.path, observation.subject, observation.detail)
    return observation.message.code, observation.message.severity, identity
