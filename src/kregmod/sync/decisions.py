"""Decides, kernel by kernel, which entries come and go, and which omissions are deliberate."""

from collections import defaultdict
from functools import cache

from kregmod.audit.unlisted import excuse_for
from kregmod.cpp.conditions import equivalent
from kregmod.kernels.comparison import predecessors
from kregmod.kernels.definitions.model import ROCM, Definition
from kregmod.kernels.index import Place, Registration
from kregmod.kernels.model import Family, Signature, family_of, overlap, short_provider, title
from kregmod.kernels.registry import Registry, provider_of
from kregmod.messages import Finding, Message
from kregmod.sync.additions import Additions
from kregmod.sync.changes import KernelChange, SinceBase
from kregmod.sync.hidden import hiding_places
from kregmod.sync.steps import LEFT_OUT, MAY_BE_DEFINED, NOT_SYNCED, Declined, Request, Step, is_provider, without


class Decisions:
    def __init__(self, registry: Registry, since: SinceBase, request: Request, changes: list[KernelChange]) -> None:
        self.steps: list[Step] = []
        self.findings: list[Finding] = []
        self.gone: list[Signature] = []  # the kernels that no longer have a definition
        self._registry = registry
        self._index = registry.index
        self._tree = registry.tree
        self._since = since
        self._request = request
        self._additions = Additions(registry.index, [change for change in changes if change.is_recent], request.tables)
        self._refused: set[tuple[str, str]] = set()
        self._doubts: dict[object, Finding] = {}
        self._reguarded = {change.definition.identifier for change in changes if change.before and change.after}
        self._leaving: dict[Family, list[Definition]] = defaultdict(list)
        self._hiding_place = cache(lambda *place: next(hiding_places(self._index, since, *place), None))
        self._decide(changes)

    def _decide(self, changes: list[KernelChange]) -> None:
        gone = [change for change in changes if not change.after]
        come = [change for change in changes if not change.before]
        for change in gone:
            self._leaving[family_of(change.definition.signature)].append(change.definition)
        former = predecessors(*([change.definition.signature for change in side] for side in (gone, come)))
        predecessor_of = {come[new].definition: gone[old] for new, old in former.items()}
        for change in changes:
            if change.after:
                self._follow(change, predecessor_of.get(change.definition))
        replaced = {step.removal.entry for step in self.steps if step.removal}
        defined = {change.definition.identifier for change in changes if change.after}
        for change in gone:
            entries = [item for item in self._index.entries(change.definition) if item.entry not in replaced]
            self._remove(change, entries, is_moved=change.definition.identifier in defined)
        self.findings += self._doubts.values()
        # Where a new entry is refused, the old one stays to mark the place, and the link error shows it.
        losing = {step.operator for step in self.steps if step.removal}
        self.steps = without(self.steps, self._refused & losing)

    def _follow(self, change: KernelChange, predecessor: KernelChange | None) -> None:
        """For a kernel that is defined now."""
        definition = change.definition
        try:
            if change.before or self._is_due_for_guards(change):
                self._reguard(change)
            else:
                self._add(change, predecessor)
        except Declined as declined:
            if self._is_wanted(definition, *self._index.tables_for(definition.signature.provider)):
                self._report(declined.message, definition, declined.cause)
            if declined.message.severity == "refusal":
                self._refused.add((definition.signature.provider, definition.signature.operator))

    def _is_due_for_guards(self, change: KernelChange) -> bool:
        """An old entry may rely on the build for its definition's guard, so it gets it only when it is named."""
        if change.is_recent or change.is_generated or change.definition.identifier in self._reguarded:
            return False
        return self._request.names_exactly(change.definition.signature) and bool(self._index.entries(change.definition))

    def _reguard(self, change: KernelChange) -> None:
        for entry in self._index.entries(change.definition):
            addition = self._additions.successor(entry, change.before, change.after)
            if addition.place.table is not entry.table or not equivalent(entry.guards, addition.all_guards):
                self._take(Step(entry, addition), change.definition)

    def _add(self, change: KernelChange, predecessor: KernelChange | None) -> None:
        index, definition = self._index, change.definition
        has_moved = predecessor is not None and predecessor.definition.identifier == definition.identifier
        if index.entries(definition, anywhere=not has_moved) or index.uses(definition):
            return
        if predecessor and (former := index.entries(predecessor.definition)) and not self._doubt(predecessor):
            for entry in former:
                self._take(Step(entry, self._additions.successor(entry, predecessor.before, change.after)), definition)
        elif predecessor and index.uses(predecessor.definition):
            return  # the code that names the old one is reported, and is the place for the new one
        elif excuse := self._excuse(change, predecessor):
            raise Declined(LEFT_OUT, excuse)
        else:
            self._take(Step(None, self._additions.fresh(change)), definition)

    def _excuse(self, change: KernelChange, predecessor: KernelChange | None) -> str | None:
        """Why a kernel is to have no entry."""
        index, request, definition = self._index, self._request, change.definition
        signature, places = definition.signature, index.tables_for(definition.signature.provider)
        leaving = self._leaving.get(family_of(signature), [])
        continues = any(index.entries(old) and (old.signature.since or 0) <= (signature.since or 0) for old in leaving)
        if change.is_generated and not continues and not is_provider(signature.provider, request.providers):
            return f"the build generates it for {signature.provider}, which registers only some; `--provider` adds it"
        if request.names_exactly(signature):
            return None
        if change.is_recent:
            excuse = self._recent_excuse(definition, predecessor.definition if predecessor else None)
            if not excuse or not request.covers_old_kernels:
                return excuse
        elif not any(place.registrations or definition.namespace in place.namespaces for place in places):
            return "its provider has no table"
        keys = {old.kernel.key for old in leaving}
        staying = [item.signature for item in index.siblings(definition) if item.kernel.key not in keys]
        return excuse_for(index, definition, staying)

    def _recent_excuse(self, definition: Definition, former: Definition | None) -> str | None:
        index, base = self._index, self._since.base
        if index.commented(definition) and not base.commented(definition):
            return "its entry has just been commented out"
        had_no_entry = former and not (index.entries(former) or base.entries(former))
        if former and had_no_entry and overlap(former.signature, definition.signature):
            return f"it had no entry as {title(former.signature)} either"
        return None

    def _is_out_of_sight(self, change: KernelChange) -> bool:
        provider = provider_of(change.definition.signature, change.definition.identifier)
        return not change.is_recent and (provider == ROCM or provider in self._registry.mostly_undefined)

    def _doubt(self, change: KernelChange) -> str | None:
        """Why a kernel may be defined although no definition was found."""
        provider, _, operator = change.definition.signature[:3]
        if self._is_out_of_sight(change):
            return f"it and other kernels of {short_provider(provider)} may be defined outside the tree"
        if not change.is_recent and not self._request.names_exactly(change.definition.signature):
            defined = (item.signature for item in self._registry.written)
            if not any((item.provider, item.operator) == (provider, operator) for item in defined):
                return f"nor has any kernel of its operator in this tree; `--operator {operator}` removes it"
        former = frozenset(item.path for item in change.before if change.is_recent)
        return self._hiding_place(Signature(*change.definition.signature[:3], None, None, ()), former)

    def _remove(self, change: KernelChange, entries: list[Registration], *, is_moved: bool) -> None:
        definition = change.definition
        doubt = self._doubt(change) if entries else None
        if not doubt and not is_moved and (entries or self._is_wanted(definition)):
            self.gone.append(definition.signature)
        for entry in entries:
            place = self._index.places[entry.table]
            if not doubt:
                self._take(Step(entry, None), definition)
            elif self._is_wanted(definition, place) and not place.source.is_skipped(place.table.start):
                cause = f"{title(definition.signature)} seems to have no definition, but {doubt}"
                key = doubt if self._is_out_of_sight(change) else entry  # one finding for such a provider
                self._doubts.setdefault(key, MAY_BE_DEFINED.at(entry.path, entry.position, cause))

    def _take(self, step: Step, definition: Definition) -> None:
        places = [self._index.places[table] for table in step.tables]
        if not self._is_wanted(definition, *places):
            return
        for place in places:
            if not self._tree.is_checked_out(place.path):
                self._report(NOT_SYNCED, definition, f"{place} is not checked out")
                self._refused.add(step.operator)
                return
            is_ours = not self._tree.is_excluded(place.path) and self._tree.real(place.path) is not None
            if not is_ours or place.source.is_skipped(place.table.start):
                self._report(LEFT_OUT, definition, f"{place} is excluded, marked `kregmod: skip` or outside the tree")
                return
        self.steps.append(step)

    def _is_wanted(self, definition: Definition, *places: Place) -> bool:
        """A path selects the kernels that are defined there, and those whose table is there."""
        return any(map(self._tree.is_targeted, (definition.path, *(place.path for place in places))))

    def _report(self, message: Message, definition: Definition, cause: str) -> None:
        name = title(definition.signature)
        self.findings.append(message.at(definition.path, definition.position, f"{name}: {cause}"))
