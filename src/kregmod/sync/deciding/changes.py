"""The kernels that `sync` has to look at: those that changed since the base, and the old ones that were asked for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kregmod.cpp.conditions import can_hold
from kregmod.cpp.outline import Namespace
from kregmod.kernels.comparison import differing_kernels, files_in_question, units_of
from kregmod.kernels.definitions.build import ROCM, generated_definitions
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod.kernels.provider import Registration
from kregmod.kernels.registry import Registry
from kregmod.kernels.signature import selector, short_provider, title
from kregmod.messages import Finding, KregmodError, count
from kregmod.sync import messages
from kregmod.sync.steps import Request, is_named
from kregmod.workspace.tree import CPP_FILES


class KernelClass(NamedTuple):
    identifier: bytes
    namespace: Namespace


class KernelChange(NamedTuple):
    """One kernel's definitions, then and now. It has several if the branches of an #if each define it."""

    before: list[Definition]
    after: list[Definition]
    is_recent: bool = True  # and not an old omission, taken up on request
    is_generated: bool = False  # by the build, from another provider's sources

    @property
    def definition(self) -> Definition:
        return (self.after or self.before)[0]


def by_class(definitions: Iterable[Definition]) -> dict[KernelClass, list[Definition]]:
    """Without the kernels that register themselves, which need no entry."""
    found = defaultdict(list)
    for definition in definitions:
        if not definition.registers_itself:
            found[KernelClass(definition.identifier, definition.namespace)].append(definition)
    return dict(found)


def changes_between(before: Iterable[Definition], after: Iterable[Definition]) -> list[KernelChange]:
    return [KernelChange(old, new) for old, new in differing_kernels(by_class(before), by_class(after))]


class SinceBase:
    """The definitions of the files in question, as they were in the base and as they are."""

    def __init__(self, index: Index, base: Index) -> None:
        self.base = base
        self.changed = index.tree.differing(base.tree)
        self.paths = files_in_question([self.base.definitions, index.definitions], self.changed)
        old = units_of(self.base.definitions, self.paths).values()
        new = units_of(index.definitions, self.paths).values()
        self.before = [definition for unit in old for definition in unit.definitions]
        self.after = [definition for unit in new for definition in unit.definitions]
        self.unknown_before = [gap for unit in old for gap in unit.gaps]
        self.unknown_after = [gap for unit in new for gap in unit.gaps]

    @property
    def changed_cpp_files(self) -> int:
        return sum(path.endswith(CPP_FILES) for path in self.changed)


def recent_changes(comparison: SinceBase, unchanged: list[Definition], index: Index) -> list[KernelChange]:
    """`unchanged` are definitions in other files, which both sides have."""
    before = [*comparison.before, *unchanged]
    after = [*comparison.after, *unchanged]
    changes = changes_between(before, after)
    if not changes or not _has_generated_provider(index):
        return changes
    twins_before = generated_definitions(before, comparison.base.tree)
    twins_after = generated_definitions(after, index.tree)
    written = _identifiers([*before, *after])
    generated = _identifiers(twins_after)
    found = []
    for change in changes:
        # A kernel that the build now generates, in place of a hand-written one, is still there.
        if change.after or change.definition.identifier not in generated:
            found.append(change)
    for change in changes_between(_compiled(twins_before), _compiled(twins_after)):
        if change.definition.identifier not in written and not (change.before and change.after):
            found.append(change._replace(is_generated=True))
    return found


def _identifiers(definitions: Iterable[Definition]) -> set[bytes]:
    return {definition.identifier for definition in definitions}


def _compiled(twins: list[Definition]) -> list[Definition]:
    return [twin for twin in twins if can_hold(twin.guards)]


def _has_generated_provider(index: Index) -> bool:
    return any(place.registrations for place in index.tables_for(ROCM))


class OldKernels:
    """The whole tree's definitions without an entry, and entries without a definition."""

    def __init__(self, request: Request, index: Index) -> None:
        self.findings: list[Finding] = []
        self._request = request
        self._index = index
        self._registry = Registry(index)
        self.selected: list[Definition] = []
        for definition in index.definitions.all:
            if request.selects(definition.signature):
                self.selected.append(definition)

    def changes(self) -> Iterator[KernelChange]:
        for definitions in by_class(self.selected).values():
            yield KernelChange([], definitions, is_recent=False)
        if self._request.names_provider(ROCM):
            generated = [
                item
                for group in self._registry.definitions.values()
                for item in group
                if item in self._registry.generated
            ]
            for definitions in by_class(generated).values():
                if self._request.selects(definitions[0].signature):
                    yield KernelChange([], definitions, is_recent=False, is_generated=True)
        yield from self._undefined()

    def _undefined(self) -> Iterator[KernelChange]:
        definitions = [*self._registry.written, *self._registry.generated]
        operators = {(item.signature.provider, item.signature.operator) for item in definitions}
        out_of_sight = defaultdict(list)
        for kernel in self._registry.listed:
            item, signature = kernel.entry, kernel.signature
            if not item or kernel.definitions or not can_hold(kernel.guards) or not self._request.selects(signature):
                continue
            if kernel.provider == ROCM or kernel.provider in self._registry.mostly_undefined:
                out_of_sight[signature.provider].append(item)
            elif (signature.provider, signature.operator) in operators or self._request.names_exactly(signature):
                yield KernelChange([self._as_if_defined(item)], [], is_recent=False)
            else:
                cause = f"{title(signature)} has no definition, but nor has any kernel of its operator in this tree"
                self._report(item, f"{cause}; `--operator {signature.operator}` removes it")
        for provider, items in sorted(out_of_sight.items()):
            entries = count(len(items), "entry", "entries")
            self._report(items[0], f"{entries} of {short_provider(provider)} may be defined outside the tree")

    def _report(self, item: Registration, cause: str) -> None:
        is_skipped = self._index.places[item.table].source.is_skipped(item.table.start)
        if self._index.tree.is_selected(item.path) and not is_skipped:
            self.findings.append(messages.MAY_BE_DEFINED.at(item.path, item.position, cause))

    def _as_if_defined(self, item: Registration) -> Definition:
        """The definition that an entry asks for."""
        namespace = min(item.homes, default=item.table.namespace)
        identifier = self._index.definitions.identifier(item.kernel, item.path)
        return Definition(item.path, item.position, namespace, (), item.kernel, item.signature, identifier)

    def reject_unknown_names(self, former: list[Definition]) -> None:
        """A misspelt name must not read as "nothing to do". `former` are definitions of the base."""
        items: list[Definition | Registration] = [*self._index.definitions.all, *former, *self._index.registrations]
        operators = set()
        providers = set()
        for item in items:
            operators.add(item.signature.operator)
            providers.add(item.signature.provider)
            providers.add(short_provider(item.signature.provider))
        self._require_matches("operator", self._request.operators, operators)
        self._require_matches("name", self._request.kernels, {selector(item.signature) for item in items})
        self._require_matches("provider", self._request.providers, providers)

    def _require_matches(self, kind: str, patterns: tuple[str, ...], names: set[str]) -> None:
        unread = " that could be read" if self._index.definitions.gaps or self._index.unknown else ""
        for pattern in patterns:
            is_known = any(is_named(name, (pattern,)) for name in names)
            if not is_known:
                raise KregmodError(f"no definition or entry{unread} has the {kind} '{pattern}'")
