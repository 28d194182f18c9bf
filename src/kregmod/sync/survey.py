"""Lists the kernels that `sync` has to look at: those that changed, and the old ones that were asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from kregmod.cpp.macro_scope import can_hold
from kregmod.kernels.definition import Definition
from kregmod.kernels.definitions import Definitions
from kregmod.kernels.family import short_provider, title
from kregmod.kernels.generated import ROCM, generated_definitions
from kregmod.kernels.index import Registration
from kregmod.messages import Finding, count
from kregmod.messages.errors import KregmodError
from kregmod.sync import messages
from kregmod.sync.drift import Comparison, Drift, by_class, drifts_between
from kregmod.sync.registry import Registry
from kregmod.sync.request import Request, matches

_TOO_MANY_FOR_A_MISTAKE = 10


def recent_drifts(comparison: Comparison, unchanged: list[Definition], registry: Registry) -> list[Drift]:
    """`unchanged` are definitions in other files, which both sides have."""
    before = [*comparison.before.definitions, *unchanged]
    after = [*comparison.after.definitions, *unchanged]
    drifts = drifts_between(before, after)
    if not drifts or not _has_generated_provider(registry):
        return drifts
    twins_before = generated_definitions(before, comparison.base.read)
    twins_after = generated_definitions(after, registry.tree.read)
    written = {definition.identifier for definition in after}
    was_written = {definition.identifier for definition in before}
    generated = {twin.identifier for twin in twins_after}
    # A kernel that the build now generates, in place of a hand-written one, is still there.
    drifts = [drift for drift in drifts if drift.after or drift.definition.identifier not in generated]
    for drift in drifts_between(_compiled(twins_before), _compiled(twins_after)):
        if drift.definition.identifier not in written | was_written and not (drift.before and drift.after):
            drifts.append(drift._replace(is_generated=True))
    return drifts


def _compiled(twins: list[Definition]) -> list[Definition]:
    return [twin for twin in twins if can_hold(twin.guards)]


def _has_generated_provider(registry: Registry) -> bool:
    return any(place.registrations for place in registry.tables_for(ROCM))


class OldKernels:
    """The whole tree's definitions without an entry, and entries without a definition."""

    def __init__(self, request: Request, index: Definitions, registry: Registry) -> None:
        self.findings: list[Finding] = []
        self._request = request
        self._index = index
        self._registry = registry
        self._entries = registry.all_entries()
        self._twins: list[Definition] = []
        if _has_generated_provider(registry):
            self._twins = _compiled(generated_definitions(index.all, registry.tree.read))
        self.selected = [definition for definition in index.all if request.selects(definition.signature)]

    def drifts(self) -> Iterator[Drift]:
        for definitions in by_class(self.selected).values():
            yield Drift([], definitions, is_recent=False)
        if self._request.names_provider(ROCM):
            written = {definition.identifier for definition in self._index.all}
            for kernel, definitions in by_class(self._twins).items():
                if kernel.identifier not in written and self._request.selects(definitions[0].signature):
                    yield Drift([], definitions, is_recent=False, is_generated=True)
        yield from self._undefined()

    def _undefined(self) -> Iterator[Drift]:
        definitions = [*self._index.all, *self._twins]
        defined = {definition.identifier for definition in definitions}
        operators = {(item.signature.provider, item.signature.operator) for item in definitions}
        undefined = []
        for item in self._entries:
            if can_hold(item.entry.guards) and self._index.identifier(item.kernel, item.path) not in defined:
                undefined.append(item)
        unseen = _mostly_unseen(self._entries, undefined)
        for item in undefined:
            signature = item.signature
            if not self._request.selects(signature) or signature.provider in unseen:
                continue
            if (signature.provider, signature.operator) in operators or self._request.names_exactly(signature):
                yield Drift([self._as_if_defined(item)], [], is_recent=False)
            else:
                cause = f"{title(signature)} has no definition, but nor has any kernel of its operator in this tree"
                self._report(item, f"{cause}; `--operator {signature.operator}` removes it")
        for provider in sorted(unseen):
            items = [item for item in undefined if item.signature.provider == provider]
            items = [item for item in items if self._request.selects(item.signature)]
            if items:
                entries = count(len(items), "entry", "entries")
                self._report(items[0], f"{entries} of {short_provider(provider)} may be defined outside the tree")

    def _report(self, item: Registration, cause: str) -> None:
        is_skipped = self._registry.places[item.table].source.is_skipped(item.table.start)
        if self._registry.tree.is_selected(item.path) and not is_skipped:
            self.findings.append(messages.MAY_BE_DEFINED.at(item.path, item.position, cause))

    def _as_if_defined(self, item: Registration) -> Definition:
        """The definition that an entry asks for."""
        namespace = min(item.homes, default=item.table.namespace)
        identifier = self._index.identifier(item.kernel, item.path)
        return Definition(item.path, item.position, namespace, (), item.kernel, item.signature, identifier)

    def reject_unknown_names(self, former: list[Definition]) -> None:
        """A misspelt name must not read as "nothing to do". `former` are definitions of the base."""
        signatures = {item.signature for item in (*self._index.all, *former)}
        signatures.update(item.signature for item in self._entries)
        operators = {signature.operator for signature in signatures}
        providers = {signature.provider for signature in signatures}
        providers |= set(map(short_provider, providers))
        unread = " that could be read" if self._index.gaps or self._registry.findings else ""
        for kind, patterns, names in (
            ("operator", self._request.operators, operators),
            ("provider", self._request.providers, providers),
        ):
            for pattern in patterns:
                if not any(matches(name, (pattern,)) for name in names):
                    raise KregmodError(f"no definition or entry{unread} has the {kind} '{pattern}'")


def _mostly_unseen(entries: Iterable[Registration], undefined: list[Registration]) -> set[str]:
    """The providers whose definitions are generated, or of which the tree has hardly any."""
    total = Counter(item.signature.provider for item in entries)
    missing = Counter(item.signature.provider for item in undefined)
    unseen = {ROCM}
    for provider, number in missing.items():
        if number >= _TOO_MANY_FOR_A_MISTAKE and 2 * number > total[provider]:
            unseen.add(provider)
    return unseen
