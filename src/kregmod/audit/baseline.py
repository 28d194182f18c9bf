"""What an audit of an earlier revision finds, so that only what is new is reported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from kregmod.audit.inventory import take_inventory
from kregmod.audit.observation import Observation
from kregmod.audit.observe import observe, unread
from kregmod.audit.pairing import Pairing
from kregmod.messages import Finding
from kregmod.tree import Tree
from kregmod.verify.revision import Revision


class _EarlierTree(Tree):
    def __init__(self, tree: Tree, revision: Revision) -> None:
        super().__init__(tree.root, tree.config)
        self.files = sorted({*tree.files, *revision.changed})
        self._revision = revision

    def read(self, path: str) -> bytes | None:
        return self._revision.read(path)


class Baseline:
    def __init__(self, pairing: Pairing, name: str, opset: int | None) -> None:
        revision = Revision(pairing.tree, name)
        tree = _EarlierTree(pairing.tree, revision)
        self._changed = set(revision.changed)
        index = pairing.index.as_of(tree.files, tree.read, self._changed)
        earlier = Pairing(tree, take_inventory(tree), index)
        self._known = Counter(map(_key, observe(earlier, opset)))
        self._unread = {(finding.path, finding.code) for finding in unread(earlier)}

    def new(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        known = self._known.copy()
        for observation in observations:
            key = _key(observation)
            known[key] -= 1
            if known[key] < 0:
                yield observation

    def has(self, finding: Finding) -> bool:
        """A file that cannot be read counts again once it changes, since the change is not audited."""
        return (finding.path, finding.code) in self._unread and finding.path not in self._changed


def _key(observation: Observation) -> object:
    identity = observation.identity or (observation.path, observation.subject, observation.detail)
    return observation.message.code, observation.message.severity, identity
