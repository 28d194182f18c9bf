"""The kernels that `sync` has to look at: those that differ from the base, and old ones that were asked for."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from kregmod.cpp.conditions import can_hold
from kregmod.kernels.comparison import differing_kernels, files_in_question, units_of
from kregmod.kernels.definitions.model import ROCM, Definition, Unknown, generated_definitions
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature
from kregmod.kernels.registry import Registry
from kregmod.sync.steps import Request
from kregmod.workspace.grouping import by_key

# These give operators to functions, and define none.
_PROSE = (".md", ".rst", ".py", ".ts", ".js", ".cs", ".java", ".patch", ".diff")


class KernelChange(NamedTuple):
    """One kernel's definitions, then and now. It has several if the branches of an #if each define it."""

    before: list[Definition]
    after: list[Definition]
    is_recent: bool = True  # and not an old omission, taken up on request
    is_generated: bool = False  # by the build, from another provider's sources

    @property
    def definition(self) -> Definition:
        return (self.after or self.before)[0]

    @property
    def signature(self) -> Signature:
        return self.definition.signature

    @property
    def is_reguarded(self) -> bool:
        return bool(self.before and self.after)


def class_of(definition: Definition) -> object:
    return definition.identifier, definition.namespace


def by_class(definitions: Iterable[Definition]) -> dict[object, list[Definition]]:
    """Without the kernels that register themselves, which need no entry."""
    return by_key((class_of(item), item) for item in definitions if not item.registers_itself)


def changes_between(before: Iterable[Definition], after: Iterable[Definition]) -> list[KernelChange]:
    return [KernelChange(old, new) for old, new in differing_kernels(by_class(before), by_class(after))]


class SinceBase:
    """The definitions of the files in question, as they were in the base and as they are."""

    def __init__(self, index: Index, base: Index) -> None:
        self.base = base
        self.changed = index.tree.differing(base.tree)
        self.of_other_kinds = [
            path for path in sorted(self.changed) if not path.endswith(_PROSE) and not index.definitions.is_cpp(path)
        ]
        self.paths = files_in_question([base.definitions, index.definitions], self.changed)
        self.texts = {path: index.includes.text_of(path) for path in self.paths}
        self.before, self.unknown_before = self._read(base)
        self.after, self.unknown_after = self._read(index)

    def _read(self, index: Index) -> tuple[list[Definition], list[Unknown]]:
        units = units_of(index.definitions, self.paths).values()
        return [item for unit in units for item in unit.definitions], [gap for unit in units for gap in unit.gaps]

    @property
    def has_other_kernels(self) -> bool:
        """Or other builders. If not, the rest of the tree need not be read."""
        before, after = ({item._replace(position=(0, 0)) for item in side} for side in (self.before, self.after))
        return before != after


def recent_changes(index: Index, since: SinceBase) -> list[KernelChange]:
    """Definitions in unchanged files count on both sides, since one may serve another configuration."""
    if not changes_between(since.before, since.after):
        return []
    in_question = set(since.after)
    unchanged = [definition for definition in index.definitions.all if definition not in in_question]
    before, after = since.before + unchanged, since.after + unchanged
    changes = changes_between(before, after)
    if not any(place.registrations for place in index.tables_for(ROCM)):
        return changes
    old, new = (
        [copy for copy in generated_definitions(definitions, tree) if can_hold(copy.guards)]
        for definitions, tree in ((before, since.base.tree), (after, index.tree))
    )
    written, generated = ({item.identifier for item in side} for side in (before + after, new))
    # A kernel that the build now generates, in place of a hand-written one, is still there.
    changes = [change for change in changes if change.after or change.definition.identifier not in generated]
    for change in changes_between(old, new):
        if change.definition.identifier not in written and not change.is_reguarded:
            changes.append(change._replace(is_generated=True))
    return changes


def old_kernels(registry: Registry, request: Request) -> Iterator[KernelChange]:
    """Each definition, as if it were new, and each entry without a definition, as if that had just gone."""
    for definitions in by_class(chain.from_iterable(registry.definitions.values())).values():
        is_generated = definitions[0] in registry.generated
        if not is_generated or request.names_provider(ROCM):
            yield KernelChange([], definitions, is_recent=False, is_generated=is_generated)
    for kernel in registry.listed:
        if (item := kernel.entry) and not kernel.definitions and can_hold(kernel.guards):
            namespace = min(item.homes, default=item.table.namespace)
            identifier = registry.index.definitions.identifier(item.kernel, item.path)
            asked_for = Definition(item.path, item.position, namespace, (), item.kernel, item.signature, identifier)
            yield KernelChange([asked_for], [], is_recent=False)
