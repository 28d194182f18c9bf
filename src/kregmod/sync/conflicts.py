"""Keeps `sync` from adding an entry that ONNX Runtime would reject at start-up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from kregmod.cpp.conditions import can_hold
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod.kernels.registry import rival_of
from kregmod.kernels.signature import title
from kregmod.kernels.types.kernel_def import clash
from kregmod.messages import Finding
from kregmod.sync import messages
from kregmod.sync.deciding.evidence import Evidence
from kregmod.sync.steps import Step, without_halves


def without_conflicts(index: Index, evidence: Evidence, steps: list[Step]) -> tuple[list[Step], list[Finding]]:
    """The steps that remain, and why the others do not."""
    adding = [step for step in steps if step.addition and step.action in ("added", "re-ranged")]
    if not adding:
        return steps, []
    defined = evidence.definitions_of({step.signature.operator for step in adding})
    leaving = {step.removal.kernel.key for step in steps if step.removal}
    taken: dict[object, list[Definition]] = defaultdict(list)
    refused, findings = [], []
    for step in adding:
        assert step.addition
        definition = step.addition.definition
        operator = definition.signature[:3]
        staying = [other for other in defined[operator] if other.kernel.key not in leaving]
        rival = rival_of(index, staying, definition) or _among_the_new(index, taken[operator], definition)
        if rival:
            cause = f"{title(definition.signature)}: it would conflict with {rival}"
            findings.append(messages.NOT_SYNCED.at(definition.path, definition.position, cause))
            refused.append(step)
        else:
            taken[operator].append(definition)
    dropped = set(map(id, refused))
    kept = [step for step in steps if id(step) not in dropped]
    return without_halves(kept, [step.signature for step in refused]), findings


def _among_the_new(index: Index, taken: Iterable[Definition], definition: Definition) -> str | None:
    own = definition.signature, index.kernel_defs.of([definition])
    for other in taken:
        is_rival = other.identifier != definition.identifier and clash(
            *own, other.signature, index.kernel_defs.of([other])
        )
        if is_rival and can_hold(other.guards + definition.guards):
            return title(other.signature)
    return None
