"""Why a kernel without an entry should stay without one."""

from __future__ import annotations

from functools import cached_property

from kregmod.kernels.definition import Definition
from kregmod.kernels.family import overlap, title
from kregmod.kernels.includes import Includes
from kregmod.kernels.opsets import forbidden_type, stands_in_for
from kregmod.sync.drift import Comparison, Drift
from kregmod.sync.registry import Registry


class Omissions:
    def __init__(self, registry: Registry, comparison: Comparison | None) -> None:
        self._registry = registry
        self._comparison = comparison

    def of_old_kernel(self, definition: Definition, leaving: set[bytes]) -> str | None:
        """The signs by which `audit` takes an omission for deliberate. `leaving` has the keys of entries that go."""
        if self._registry.commented(definition):
            return "its entry is commented out"
        if forbidden_type(definition.signature):
            return "ONNX does not allow the type at that opset"
        for item in self._registry.siblings(definition):
            if item.kernel.key not in leaving and stands_in_for(item.signature, definition.signature):
                return f"{title(item.signature)} is registered, and has its type and opsets"
        return None

    def of_new_kernel(self, definition: Definition, predecessor: Drift | None) -> str | None:
        if self._registry.commented(definition) and self._base and not self._base.commented(definition):
            return "its entry has just been commented out"
        if predecessor is None or self._base is None or self._registry.entries(predecessor.definition):
            return None
        former = predecessor.definition
        if overlap(former.signature, definition.signature) and not self._base.entries(former):
            return f"it had no entry as {title(former.signature)} either"
        return None

    @cached_property
    def _base(self) -> Registry | None:
        """The tables as they were."""
        if self._comparison is None:
            return None
        base = self._comparison.base
        if self._comparison.changed.isdisjoint(self._registry.paths):
            return self._registry
        paths = {*self._registry.paths, *self._comparison.paths}
        template = base.config.entry_template.encode()
        naming = []
        for path in sorted(paths):
            if template in self._comparison.base_index.text_of(path):
                naming.append(path)
        return Registry(base, self._comparison.base_index, Includes(base), naming)
