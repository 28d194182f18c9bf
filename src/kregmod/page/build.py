"""Which kernels the documented build registers: their guards hold, and so do those of a call of their function."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, cached_property

from kregmod.cpp.conditions import Guards, any_of
from kregmod.cpp.limits import Unreadable
from kregmod.kernels.definitions.build import granted_by_folder
from kregmod.kernels.index import Index
from kregmod.kernels.registry import RegisteredKernel

_LONGEST_CHAIN = 4  # of calls that are followed


class DocumentedBuild:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._holds = index.kernel_defs.configuration.holds
        self._is_called = cache(self._is_called_in_build)
        self._source = cache(index.source)

    def has(self, offer: RegisteredKernel) -> bool | None:
        """None if that depends on an unknown macro."""
        if offer.is_in_test:
            return False
        verdicts = [self._holds(offer.guards + granted_by_folder(offer.path))]
        function, guards = self._functions.get((offer.path, offer.position), (b"", ()))
        if function:
            verdicts.append(self._holds(guards))
            verdicts.append(self._is_called(function, offer.path, offer.provider, _LONGEST_CHAIN))
        return _all(verdicts)

    @cached_property
    def _functions(self) -> dict[tuple[str, tuple[int, int]], tuple[bytes, Guards]]:
        """The function that registers each entry and each call, by its place, with the guards of the table's use."""
        found: dict[tuple[str, tuple[int, int]], tuple[bytes, Guards]] = {}
        for place in self._index.places.values():
            if owner := place.source.owner(place.table):
                uses = [use.start for use in place.source.uses(place.table).found if not use.asserted]
                guards = (any_of(list(map(place.source.preprocessor.build_guards_at, uses))),) if uses else ()
                found.update({(item.path, item.position): (owner.name, guards) for item in place.registrations})
        for call in self._index.calls.read:
            if caller := self._source(call.path).function_at(call.span.start):
                found[call.path, call.position] = caller.name, ()
        return found

    @cached_property
    def _callers(self) -> list[str]:
        paths = self._index.tree.sources_with({name for name, _ in self._functions.values()})
        return [path for path in paths if "test" not in path.split("/")]

    def _is_called_in_build(self, function: bytes, home: str, provider: str, steps: int) -> bool | None:
        """Calls count in its own file and in those that name its provider. With none there, it is the entry point."""
        verdicts = []
        for path in self._index.includes.naming(self._callers, function) if steps else ():
            with suppress(Unreadable):
                source = self._source(path)
                is_of_provider = path == home or provider.encode() in source.text.data
                for offset in source.mentions(function) if is_of_provider else ():
                    if caller := source.function_at(offset):
                        is_called = self._is_called(caller.name, path, provider, steps - 1)
                        verdicts.append(_all([self._holds(source.preprocessor.build_guards_at(offset)), is_called]))
        return True if True in verdicts or not verdicts else None if None in verdicts else False


def _all(verdicts: list[bool | None]) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True
