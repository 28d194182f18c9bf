"""Decides, kernel by kernel, which entries come and go."""

from __future__ import annotations

from collections import defaultdict

from kregmod.cpp.implication import equivalent
from kregmod.kernels.definition import Definition
from kregmod.kernels.family import Family, family_of, title
from kregmod.kernels.index import Registration
from kregmod.messages import Finding, Message
from kregmod.sync import messages
from kregmod.sync.additions import Additions, Declined
from kregmod.sync.drift import Drift
from kregmod.sync.omissions import Omissions
from kregmod.sync.place import Place
from kregmod.sync.registry import Registry
from kregmod.sync.request import Request
from kregmod.sync.sight import Sight
from kregmod.sync.steps import Step
from kregmod.sync.succession import find_predecessors


class Decisions:
    def __init__(
        self, request: Request, registry: Registry, sight: Sight, additions: Additions, omissions: Omissions
    ) -> None:
        self.steps: list[Step] = []
        self.findings: list[Finding] = []
        self._request = request
        self._registry = registry
        self._tree = registry.tree
        self._sight = sight
        self._additions = additions
        self._omissions = omissions
        self._gone: dict[Family, list[Drift]] = defaultdict(list)
        self._leaving: set[bytes] = set()
        self._reguarded: set[bytes] = set()

    def decide(self, drifts: list[Drift]) -> None:
        for drift in drifts:
            if not drift.after:
                self._gone[family_of(drift.definition.signature)].append(drift)
                self._leaving.add(drift.definition.kernel.key)
            elif drift.before:
                self._reguarded.add(drift.definition.identifier)
        predecessors = find_predecessors(drifts, self._gone)
        for number, drift in enumerate(drifts):
            if drift.after:
                self._follow(drift, predecessors.get(number))
        self._remove_the_gone()

    def _follow(self, drift: Drift, predecessor: Drift | None) -> None:
        """For a kernel that is defined now."""
        definition = drift.definition
        try:
            if drift.before or self._is_due_for_guards(drift):
                self._reguard(drift)
            else:
                self._add(drift, predecessor)
        except Declined as declined:
            places = self._registry.tables_for(definition.signature.provider)
            if self._is_wanted(definition, *places):
                self._report(declined.message, definition, declined.cause)
            self._keep(predecessor, declined.message)

    def _remove_the_gone(self) -> None:
        replaced = set()
        for step in self.steps:
            if step.removal:
                replaced.add(step.removal.entry)
        for family in self._gone.values():
            for drift in family:
                entries = []
                for item in self._entries(drift):
                    if item.entry not in replaced:
                        entries.append(item)
                self._remove(drift, entries)

    def _keep(self, predecessor: Drift | None, message: Message) -> None:
        """If the successor is refused, the old entry stays to mark its place, and the link error shows it."""
        if predecessor and message.severity == "refusal":
            self._gone[family_of(predecessor.definition.signature)].remove(predecessor)

    def _entries(self, drift: Drift) -> list[Registration]:
        return self._registry.entries(drift.definition)

    def _is_due_for_guards(self, drift: Drift) -> bool:
        """An old entry may rely on the build for its definition's guard, so it gets it only when it is named."""
        if drift.is_recent or drift.is_generated or drift.definition.identifier in self._reguarded:
            return False
        return self._request.names_exactly(drift.definition.signature) and bool(self._entries(drift))

    def _reguard(self, drift: Drift) -> None:
        for entry in self._entries(drift):
            addition = self._additions.successor(entry, drift.before, drift.after)
            is_in_place = addition.place.table is entry.table
            if not is_in_place or not equivalent(entry.entry.guards, entry.table.guards + addition.guards):
                self._take(Step(entry, addition), drift.definition)

    def _add(self, drift: Drift, predecessor: Drift | None) -> None:
        definition = drift.definition
        has_moved = predecessor is not None and predecessor.definition.identifier == definition.identifier
        if self._registry.entries(definition, anywhere=not has_moved) or self._registry.uses(definition):
            return
        former = self._entries(predecessor) if predecessor else []
        if predecessor and former and not self._doubt(predecessor):
            for entry in former:
                addition = self._additions.successor(entry, predecessor.before, drift.after)
                self._take(Step(entry, addition), definition)
            return
        if predecessor and self._registry.uses(predecessor.definition):
            return  # the code that names the old one is reported, and is the place for the new one
        excuse = self._excuse(drift, predecessor)
        if excuse:
            raise Declined(messages.LEFT_OUT, excuse)
        self._take(Step(None, self._additions.fresh(drift.after)), definition)

    def _excuse(self, drift: Drift, predecessor: Drift | None) -> str | None:
        definition = drift.definition
        provider = definition.signature.provider
        if drift.is_generated and not self._request.names_provider(provider) and not self._continues(definition):
            return f"the build generates it for {provider}, which registers only some; `--provider` adds it"
        if self._request.names_exactly(definition.signature):
            return None
        if drift.is_recent:
            excuse = self._omissions.of_new_kernel(definition, predecessor)
            if not excuse or not self._request.covers_old_kernels:
                return excuse
        elif not self._has_table(definition):
            return "its provider has no table"
        return self._omissions.of_old_kernel(definition, self._leaving)

    def _has_table(self, definition: Definition) -> bool:
        for place in self._registry.tables_for(definition.signature.provider):
            if place.registrations or definition.namespace in place.namespaces:
                return True
        return False

    def _continues(self, definition: Definition) -> bool:
        """Whether it takes over opsets from a registered kernel whose range was closed."""
        for old in self._gone.get(family_of(definition.signature), []):
            if self._entries(old) and (old.definition.signature.since or 0) <= (definition.signature.since or 0):
                return True
        return False

    def _doubt(self, drift: Drift) -> str | None:
        if not drift.is_recent and self._sight.absent_file():
            return f"{self._sight.absent_file()} is not checked out"
        if not drift.is_recent:
            return self._sight.doubt(drift.definition.signature, ())
        paths = {definition.path for definition in drift.before}
        return self._sight.doubt(drift.definition.signature, paths)

    def _remove(self, drift: Drift, entries: list[Registration]) -> None:
        definition = drift.definition
        name = title(definition.signature)
        uses = self._registry.uses(definition)
        doubt = self._doubt(drift) if entries or uses else None
        for entry in entries:
            if not doubt:
                self._take(Step(entry, None), definition)
            elif self._is_wanted(definition, self._registry.places[entry.table]):
                cause = f"{name} seems to have no definition, but {doubt}"
                self.findings.append(messages.MAY_BE_DEFINED.at(entry.path, entry.position, cause))
        for use in uses:
            if not doubt and (self._tree.is_selected(use.path) or self._is_wanted(definition)):
                self.findings.append(messages.STILL_NAMED.at(use.path, use.position, f"{name} is no longer defined"))

    def _take(self, step: Step, definition: Definition) -> None:
        places = [step.addition.place] if step.addition else []
        if step.removal:
            places.append(self._registry.places[step.removal.table])
        if not self._is_wanted(definition, *places):
            return
        for place in places:
            if self._tree.is_excluded(place.path) or self._tree.real(place.path) is None:
                self._report(messages.LEFT_OUT, definition, f"{place} is excluded, or lies outside the tree")
                return
            if place.source.is_skipped(place.table.start):
                self._report(messages.LEFT_OUT, definition, f"{place} is marked `kregmod: skip`")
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
