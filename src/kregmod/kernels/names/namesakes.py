"""Finds the places that may name a kernel's class in another namespace, in any file that could share its unit.

It goes by words, and not by what a file includes, so it errs on the side of too many.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.includes import Includes
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.macros import KnownMacros, Macro
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.spans import blank
from kregmod.cpp.text import WORD, Text, words_with
from kregmod.cpp.variants import calls_with
from kregmod.kernels.definitions.defining_macros import base_macros, needles_for
from kregmod.kernels.model import Kernel
from kregmod.kernels.names.macros import fixed_part
from kregmod.kernels.source import Source
from kregmod.workspace.tree import HEADERS

_PASTED = re.compile(rb"_ver\d")


class _Suspect(NamedTuple):
    """A macro call or a word that may name a kernel class."""

    place: str
    namespace: Namespace | None  # None if that is not known
    words: set[bytes]  # that its expansion may hold
    pastes: bool  # whether a macro may put an operator's name together

    def may_name(self, provider: bytes, operator: bytes) -> bool:
        is_pasted = (
            self.pastes and any(map(operator.startswith, self.words)) and any(map(operator.endswith, self.words))
        )
        if self.words and operator not in self.words and not is_pasted:
            return False
        return provider in self.words or not any(word.endswith(b"ExecutionProvider") for word in self.words)


class Namesakes:
    """Any header may share a unit, and so may a source that is included or includes one."""

    def __init__(self, includes: Includes) -> None:
        self._includes = includes
        self._pieces = [fixed_part(pattern) for pattern in includes.tree.config.class_name_macros]
        self._by_operator: dict[tuple[str, bytes, bytes], list[_Suspect]] = {}
        self._for_file: dict[str, list[_Suspect]] = {}

    def find(self, kernel: Kernel, namespace: Namespace, path: str, source: Source) -> str | None:
        """A place that may have the class outside `namespace`, for the file `path` whose model is `source`."""
        provider, _, operator = (word.encode() for word in kernel.signature[:3])
        if path not in self._for_file:
            self._for_file[path] = self._suspects_for(path, source)
        if (path, provider, operator) not in self._by_operator:
            suspects = self._for_file[path]
            self._by_operator[path, provider, operator] = [
                item for item in suspects if item.may_name(provider, operator)
            ]
        return next(
            (item.place for item in self._by_operator[path, provider, operator] if item.namespace != namespace), None
        )

    def _suspects_for(self, path: str, source: Source) -> list[_Suspect]:
        code = bytearray(source.rest)
        for reference in source.references:
            if reference.kernel:  # a look-up knows these
                blank(code, reference.start, reference.end)
        macros = [*source.macros.own, *self._shared[0]]
        own = self._naming(source.macros.own, self._tree_naming)
        found = list(self._read(path, bytes(code), source.text, source.outline, macros, own))
        for other, suspects in self._of_shared_files.items():
            found += suspects if other != path else ()
        for header in self._includes.reachable(path, source.text.data) if own != self._tree_naming else ():
            if not self._includes.is_guarded(header):  # a fragment may call the file's own macros
                found += self._read_file(header, macros, own)
        return found

    @cached_property
    def _shared(self) -> tuple[list[Macro], list[str]]:
        """The files that could share a unit and may name a kernel, after their macros."""
        includes = self._includes
        candidates = set(includes.includable)
        for path in includes.includable:
            if not path.endswith(HEADERS):
                candidates |= includes.includers(path)
        needles = {*self._pieces, b"KERNEL_EX", b"Domain_ver"}
        paths: set[str] = set()
        macros: list[Macro] = []
        while fresh := set(includes.tree.files_with(candidates - paths, needles) if needles else ()):
            paths |= fresh
            for path in sorted(fresh):
                macros += includes.skim(path).macros
            names = {name for name in self._naming(macros, set()) if not any(needle in name for needle in needles)}
            needles = set(needles_for(names) or names)
        return macros, sorted(paths)

    @cached_property
    def _tree_naming(self) -> set[bytes]:
        return self._naming(self._shared[0], set())

    def _naming(self, macros: Sequence[Macro], known: set[bytes]) -> set[bytes]:
        """The macros that may lead to the name of a kernel class."""
        names = known | base_macros() | {macro.name for macro in macros if any(map(self._is_a_name, macro.words))}
        while fresh := {macro.name for macro in macros if not names.isdisjoint(macro.words)} - names:
            names |= fresh
        return names

    def _is_a_name(self, word: bytes) -> bool:
        """A class-name macro, or a class that is written out."""
        return _PASTED.search(word) is not None or any(piece in word for piece in self._pieces)

    @cached_property
    def _of_shared_files(self) -> dict[str, list[_Suspect]]:
        macros, paths = self._shared
        return {path: self._read_file(path, macros, self._tree_naming) for path in paths}

    def _read_file(self, path: str, macros: Sequence[Macro], names: set[bytes]) -> list[_Suspect]:
        data = self._includes.text_of(path)
        needles = needles_for(names) or names
        if data and not _PASTED.search(data) and not any(word in data for word in (*needles, *self._pieces)):
            return []
        try:
            file = self._includes.parse(path)
            return list(self._read(path, file.text.code, file.text, Outline(file.text, file), macros, names))
        except Unreadable:
            return [_Suspect(path, None, set(WORD.findall(data)), pastes=False)]

    def _read(
        self, path: str, code: bytes, text: Text, outline: Outline, macros: Sequence[Macro], names: set[bytes]
    ) -> Iterator[_Suspect]:
        written = {code[start:end] for piece in (*self._pieces, b"_ver") for start, end in words_with(code, piece)}
        calls = list(calls_with(code, outline, names | set(filter(self._is_a_name, written))))
        # ONNX Runtime's own macros have all that counts in their arguments.
        plain = base_macros()
        known = KnownMacros(
            item for item in macros if calls and item.name not in plain and not self._is_a_name(item.name)
        )
        for call in calls:
            words = set(WORD.findall(code, *call))
            words |= known.words(words)
            pastes = any(b"##" in body for word in words for body in known.bodies(word))
            for word in list(filter(_PASTED.search, words)):
                words.update(word.split(b"_"))
            namespace = None if b"namespace" in words else outline.namespace_at(call.start)
            yield _Suspect(f"{path}:{text.position(call.start)[0]}", namespace, words, pastes)
