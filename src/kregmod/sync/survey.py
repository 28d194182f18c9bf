"""Lists the kernels that `sync` has to look at: those that changed, and the old ones that were asked for."""

from __future__ import annotations

from collections import Counter, defaultdict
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
    written = _identifiers([*before, *after])
    generated = _identifiers(twins_after)
    found = []
    for drift in drifts:
        # A kernel that the build now generates, in place of a hand-written one, is still there.
        if drift.after or drift.definition.identifier not in generated:
            found.append(drift)
    for drift in drifts_between(_compiled(twins_before), _compiled(twins_after)):
        if drift.definition.identifier not in written and not (drift.before and drift.after):
            found.append(drift._replace(is_generated=True))
    return found


def _identifiers(definitions: Iterable[Definition]) -> set[bytes]:
    return {definition.identifier for definition in definitions}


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
        self.selected: list[Definition] = []
        for definition in index.all:
            if request.selects(definition.signature):
                self.selected.append(definition)

    def drifts(self) -> Iterator[Drift]:
        for definitions in by_class(self.selected).values():
            yield Drift([], definitions, is_recent=False)
        if self._request.names_provider(ROCM):
            written = _identifiers(self._index.all)
            for kernel, definitions in by_class(self._twins).items():
                if kernel.identifier not in written and self._request.selects(definitions[0].signature):
                    yield Drift([], definitions, is_recent=False, is_generated=True)
        yield from self._undefined()

    def _undefined(self) -> Iterator[Drift]:
        definitions = [*self._index.all, *self._twins]
        operators = {(item.signature.provider, item.signature.operator) for item in definitions}
        undefined = self._entries_without(_identifiers(definitions))
        unseen = _mostly_unseen(self._entries, undefined)
        out_of_sight = defaultdict(list)
        for item in undefined:
            signature = item.signature
            if not self._request.selects(signature):
                continue
            if signature.provider in unseen:
                out_of_sight[signature.provider].append(item)
            elif (signature.provider, signature.operator) in operators or self._request.names_exactly(signature):
                yield Drift([self._as_if_defined(item)], [], is_recent=False)
            else:
                cause = f"{title(signature)} has no definition, but nor has any kernel of its operator in this tree"
                self._report(item, f"{cause}; `--operator {signature.operator}` removes it")
        for provider, items in sorted(out_of_sight.items()):
            entries = count(len(items), "entry", "entries")
            self._report(items[0], f"{entries} of {short_provider(provider)} may be defined outside the tree")

    def _entries_without(self, defined: set[bytes]) -> list[Registration]:
        undefined = []
        for item in self._entries:
            if can_hold(item.entry.guards) and self._index.identifier(item.kernel, item.path) not in defined:
                undefined.append(item)
        return undefined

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
        items: list[Definition | Registration] = [*self._index.all, *former, *self._entries]
        operators = set()
        providers = set()
        for item in items:
            operators.add(item.signature.operator)
            providers.add(item.signature.provider)
            providers.add(short_provider(item.signature.provider))
        self._require_matches("operator", self._request.operators, operators)
        self._require_matches("provider", self._request.providers, providers)

    def _require_matches(self, kind: str, patterns: tuple[str, ...], names: set[str]) -> None:
        unread = " that could be read" if self._index.gaps or self._registry.findings else ""
        for pattern in patterns:
            is_known = any(matches(name, (pattern,)) for name in names)
            if not is_known:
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
