"""Decides, kernel by kernel, which entries come and go, and which omissions are deliberate."""

from __future__ import annotations

from collections import defaultdict

from kregmod.cpp.conditions import equivalent
from kregmod.kernels.comparison import predecessors
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index, Place, Registration
from kregmod.kernels.model import Family, Signature, family_of, overlap, title
from kregmod.kernels.opsets import forbidden_type, stands_in_for
from kregmod.messages import Finding, Message
from kregmod.sync.additions import Additions, Declined
from kregmod.sync.changes import HiddenDefinitions, KernelChange, SinceBase
from kregmod.sync.steps import LEFT_OUT, MAY_BE_DEFINED, NOT_SYNCED, Request, Step, without_halves


class Omissions:
    def __init__(self, index: Index, comparison: SinceBase | None) -> None:
        self._index = index
        self._base = comparison.base if comparison else None

    def of_old_kernel(self, definition: Definition, leaving: set[bytes]) -> str | None:
        """The signs by which `audit` takes an omission for deliberate. `leaving` has the keys of entries that go."""
        if self._index.commented(definition):
            return "its entry is commented out"
        if forbidden_type(definition.signature):
            return "ONNX does not allow the type at that opset"
        for item in self._index.siblings(definition):
            if item.kernel.key not in leaving and stands_in_for(item.signature, definition.signature):
                return f"{title(item.signature)} is registered, and has its type and opsets"
        return None

    def of_new_kernel(self, definition: Definition, predecessor: KernelChange | None) -> str | None:
        if self._index.commented(definition) and self._base and not self._base.commented(definition):
            return "its entry has just been commented out"
        if predecessor is None or self._base is None or self._index.entries(predecessor.definition):
            return None
        former = predecessor.definition
        if overlap(former.signature, definition.signature) and not self._base.entries(former):
            return f"it had no entry as {title(former.signature)} either"
        return None


class Decisions:
    def __init__(
        self, request: Request, index: Index, hidden: HiddenDefinitions, additions: Additions, omissions: Omissions
    ) -> None:
        self.steps: list[Step] = []
        self.findings: list[Finding] = []
        self.gone: list[Signature] = []
        self._request = request
        self._index = index
        self._tree = index.tree
        self._hidden = hidden
        self._additions = additions
        self._omissions = omissions
        self._gone: dict[Family, list[KernelChange]] = defaultdict(list)
        self._refused: list[Signature] = []
        self._leaving: set[bytes] = set()
        self._reguarded: set[bytes] = set()
        self._defined: set[bytes] = set()

    def decide(self, changes: list[KernelChange]) -> None:
        for change in changes:
            if not change.after:
                self._gone[family_of(change.definition.signature)].append(change)
                self._leaving.add(change.definition.kernel.key)
            elif change.before:
                self._reguarded.add(change.definition.identifier)
        self._defined = {change.definition.identifier for change in changes if change.after}
        predecessors = _predecessors(changes)
        for number, change in enumerate(changes):
            if change.after:
                self._follow(change, predecessors.get(number))
        self._remove_the_gone()
        self.steps = without_halves(self.steps, self._refused)

    def _follow(self, change: KernelChange, predecessor: KernelChange | None) -> None:
        """For a kernel that is defined now."""
        definition = change.definition
        try:
            if change.before or self._is_due_for_guards(change):
                self._reguard(change)
            else:
                self._add(change, predecessor)
        except Declined as declined:
            places = self._index.tables_for(definition.signature.provider)
            if self._is_wanted(definition, *places):
                self._report(declined.message, definition, declined.cause)
            if declined.message.severity == "refusal":
                self._refused.append(definition.signature)

    def _remove_the_gone(self) -> None:
        replaced = set()
        for step in self.steps:
            if step.removal:
                replaced.add(step.removal.entry)
        for family in self._gone.values():
            for change in family:
                entries = []
                for item in self._entries(change):
                    if item.entry not in replaced:
                        entries.append(item)
                self._remove(change, entries)

    def _entries(self, change: KernelChange) -> list[Registration]:
        return self._index.entries(change.definition)

    def _is_due_for_guards(self, change: KernelChange) -> bool:
        """An old entry may rely on the build for its definition's guard, so it gets it only when it is named."""
        if change.is_recent or change.is_generated or change.definition.identifier in self._reguarded:
            return False
        return self._request.names_exactly(change.definition.signature) and bool(self._entries(change))

    def _reguard(self, change: KernelChange) -> None:
        for entry in self._entries(change):
            addition = self._additions.successor(entry, change.before, change.after)
            is_in_place = addition.place.table is entry.table
            if not is_in_place or not equivalent(entry.entry.guards, entry.table.guards + addition.guards):
                self._take(Step(entry, addition), change.definition)

    def _add(self, change: KernelChange, predecessor: KernelChange | None) -> None:
        definition = change.definition
        has_moved = predecessor is not None and predecessor.definition.identifier == definition.identifier
        if self._index.entries(definition, anywhere=not has_moved) or self._index.uses(definition):
            return
        former = self._entries(predecessor) if predecessor else []
        if predecessor and former and not self._doubt(predecessor):
            for entry in former:
                addition = self._additions.successor(entry, predecessor.before, change.after)
                self._take(Step(entry, addition), definition)
            return
        if predecessor and self._index.uses(predecessor.definition):
            return  # the code that names the old one is reported, and is the place for the new one
        excuse = self._excuse(change, predecessor)
        if excuse:
            raise Declined(LEFT_OUT, excuse)
        self._take(Step(None, self._additions.fresh(change.after)), definition)

    def _excuse(self, change: KernelChange, predecessor: KernelChange | None) -> str | None:
        definition = change.definition
        provider = definition.signature.provider
        if change.is_generated and not self._request.names_provider(provider) and not self._continues(definition):
            return f"the build generates it for {provider}, which registers only some; `--provider` adds it"
        if self._request.names_exactly(definition.signature):
            return None
        if change.is_recent:
            excuse = self._omissions.of_new_kernel(definition, predecessor)
            if not excuse or not self._request.covers_old_kernels:
                return excuse
        elif not self._has_table(definition):
            return "its provider has no table"
        return self._omissions.of_old_kernel(definition, self._leaving)

    def _has_table(self, definition: Definition) -> bool:
        for place in self._index.tables_for(definition.signature.provider):
            if place.registrations or definition.namespace in place.namespaces:
                return True
        return False

    def _continues(self, definition: Definition) -> bool:
        """Whether it takes over opsets from a registered kernel whose range was closed."""
        for old in self._gone.get(family_of(definition.signature), []):
            if self._entries(old) and (old.definition.signature.since or 0) <= (definition.signature.since or 0):
                return True
        return False

    def _doubt(self, change: KernelChange) -> str | None:
        if not change.is_recent:
            return self._hidden.doubt(change.definition.signature, ())
        paths = {definition.path for definition in change.before}
        return self._hidden.doubt(change.definition.signature, paths)

    def _remove(self, change: KernelChange, entries: list[Registration]) -> None:
        definition = change.definition
        name = title(definition.signature)
        doubt = self._doubt(change)
        is_moved = definition.identifier in self._defined
        if not (doubt and entries) and not is_moved and (entries or self._is_wanted(definition)):
            self.gone.append(definition.signature)
        for entry in entries:
            if not doubt:
                self._take(Step(entry, None), definition)
            elif self._is_wanted(definition, self._index.places[entry.table]):
                cause = f"{name} seems to have no definition, but {doubt}"
                self.findings.append(MAY_BE_DEFINED.at(entry.path, entry.position, cause))

    def _take(self, step: Step, definition: Definition) -> None:
        places = [step.addition.place] if step.addition else []
        if step.removal:
            places.append(self._index.places[step.removal.table])
        if not self._is_wanted(definition, *places):
            return
        for place in places:
            if not self._tree.is_checked_out(place.path):
                self._report(NOT_SYNCED, definition, f"{place} is not checked out")
                self._refused.append(definition.signature)
                return
            if self._tree.is_excluded(place.path) or self._tree.real(place.path) is None:
                self._report(LEFT_OUT, definition, f"{place} is excluded, or lies outside the tree")
                return
            if place.source.is_skipped(place.table.start):
                self._report(LEFT_OUT, definition, f"{place} is marked `kregmod: skip`")
                return
        self.steps.append(step)

    def _is_wanted(self, definition: Definition, *places: Place) -> bool:
        """A path selects the kernels that are defined there, and those whose table is there."""
        if self._tree.is_targeted(definition.path):
            return True
        return any(self._tree.is_targeted(place.path) for place in places)

    def _report(self, message: Message, definition: Definition, cause: str) -> None:
        name = title(definition.signature)
        self.findings.append(message.at(definition.path, definition.position, f"{name}: {cause}"))


def _predecessors(changes: list[KernelChange]) -> dict[int, KernelChange]:
    """For the index of a new kernel, the one whose place it takes."""
    gone = [change for change in changes if not change.after]
    come = [number for number, change in enumerate(changes) if not change.before]
    former = predecessors(
        [change.definition.signature for change in gone], [changes[number].definition.signature for number in come]
    )
    return {come[new]: gone[old] for new, old in former.items()}
