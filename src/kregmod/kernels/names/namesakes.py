"""Finds a place that may name a kernel's class in another namespace: in a file's unit, or in any header.

A build can force any header into a unit. A source that the unit does not include has no say. The search goes by
words, so it errs on the side of too many.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import can_hold
from kregmod.cpp.expansion import calls_with
from kregmod.cpp.includes import Includes
from kregmod.cpp.macros import KnownMacros, Macro
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.text import WORD, Unreadable, blanked, one_line, words_with
from kregmod.kernels.definitions.macros import base_macros, needles_for
from kregmod.kernels.model import Signature
from kregmod.kernels.names.references import fixed_part
from kregmod.kernels.source import Source
from kregmod.workspace.search import Needles
from kregmod.workspace.tree import HEADERS

_PASTED = b"Domain_ver"  # in the name of a class that is written out

_CALLED = re.compile(
    rb"([A-Z](?<!\w.)[A-Z0-9_]{2,})\s*\("
)  # the look-behind comes second, which makes the search quick


class Suspect(NamedTuple):
    """A macro call or a word that may name a kernel class."""

    place: str
    offset: int
    namespace: Namespace | None  # None if that is not known
    words: set[bytes]  # that its expansion may hold
    pastes: bool  # whether a macro may put an operator's name together

    def may_name(self, kernel: Signature) -> bool:
        provider, operator = kernel.provider.encode(), kernel.operator.encode()
        is_pasted = (
            self.pastes and any(map(operator.startswith, self.words)) and any(map(operator.endswith, self.words))
        )
        if self.words and operator not in self.words and not is_pasted:
            return False
        return provider in self.words or not any(word.endswith(b"ExecutionProvider") for word in self.words)


class Namesakes:
    def __init__(self, includes: Includes) -> None:
        self._includes = includes
        self._pieces = [fixed_part(pattern) for pattern in includes.tree.config.class_name_macros] + [_PASTED]
        self._name = re.compile(b"|".join(self._pieces))

    def suspects(self, path: str, source: Source) -> list[Suspect]:
        """For the file `path`, whose model is `source`."""
        includes = self._includes
        unit = {*includes.companions(path), *includes.reachable(path, source.text.data)}
        fragments = sorted(other for other in unit if not (other.endswith(HEADERS) and includes.is_guarded(other)))
        macros = [*source.macros.own, *self._header_macros, *includes.skimmed_macros(fragments)]
        names = self._naming(macros)
        code = _without_known_names(source)
        # Here any macro counts, since one from outside the tree may define a kernel too.
        called = {name for part in source.outline.between_bodies() for name in _CALLED.findall(one_line(part.of(code)))}
        found = list(self._read(path, code, source.outline, macros, names | called))
        for other, suspects in (self._in_headers | self._read_files(fragments, macros, names)).items():
            found += suspects if other != path else ()
        return found

    def words_for(self, operators: set[str]) -> set[bytes]:
        """The operators, and the macros of headers that name a kernel of one of them by themselves."""
        macros = KnownMacros(macro for macro in self._header_macros if macro.name in self._header_names)
        words = {operator.encode() for operator in operators}
        return words | {name for name in macros.by_name if not words.isdisjoint(macros.words([name]))}

    def files_naming(self, paths: Sequence[str], operators: set[str]) -> Iterator[str]:
        """Those that give one of the operators to a macro, have it in a class's name, or call a macro that does."""
        includes, words, names = self._includes, self.words_for(operators), self._header_names
        given = rb"(?:%b)(?:[\s\\]*[,)]|_k)" % "|".join(operators).encode()
        pattern = re.compile(b"|".join([rb"[(,_][\s\\]*" + given, *(words & names)]))
        about_kernels = Needles([*needles_for(names), *self._pieces])
        for path in includes.tree.files_with(paths, words):
            # A fragment may call the macros of the file that includes it.
            is_fragment = includes.mentioning(path) and not includes.is_guarded(path)
            if (is_fragment or about_kernels.are_in(includes.text_of(path))) and pattern.search(includes.text_of(path)):
                yield path

    def unread_in(self, path: str, source: Source) -> list[Suspect]:
        """All that may name a kernel in a file, in bodies too, and that its model does not show."""
        includes = self._includes
        sharing = {path}.union(*map(includes.includers, () if includes.is_guarded(path) else includes.mentioning(path)))
        macros = [*self._header_macros, *includes.skimmed_macros(sharing)]
        code = _without_known_names(source)
        found = self._read(path, code, source.outline, macros, self._naming(macros), in_bodies=True)
        return [suspect for suspect in found if can_hold(source.guards_at(suspect.offset))]

    @cached_property
    def _headers(self) -> list[str]:
        """Those that may name a kernel, directly or through the macros of others."""
        tree = self._includes.tree
        needles = {*self._pieces, b"KERNEL_EX"}
        found: list[str] = []
        while needles and (fresh := tree.files_with(set(tree.headers).difference(found), needles)):
            found += fresh
            macros = self._includes.skimmed_macros(found)
            names = {name for name in self._naming(macros) if not any(needle in name for needle in needles)}
            needles = set(needles_for(names))
        return found

    @cached_property
    def _header_macros(self) -> list[Macro]:
        return self._includes.skimmed_macros(self._headers)

    @cached_property
    def _header_names(self) -> set[bytes]:
        return self._naming(self._header_macros)

    @cached_property
    def _in_headers(self) -> dict[str, list[Suspect]]:
        return self._read_files(self._headers, self._header_macros, self._header_names)

    def _naming(self, macros: Sequence[Macro]) -> set[bytes]:
        """The macros that may lead to the name of a kernel class."""
        base = base_macros()
        return base | KnownMacros(macros).leading_to(lambda word: word in base or self._is_a_name(word))

    def _is_a_name(self, word: bytes) -> bool:
        """A class-name macro, or a class that is written out."""
        return self._name.search(word) is not None

    def _read_files(self, paths: list[str], macros: Sequence[Macro], names: set[bytes]) -> dict[str, list[Suspect]]:
        found = {}
        tree = self._includes.tree
        near = tree.files_with(paths, [*needles_for(names), *self._pieces]) if paths else []
        for path in tree.files_with(near, [*names, *self._pieces]) if near else ():
            try:
                outline = self._includes.outline(path)
                found[path] = list(self._read(path, outline.text.code, outline, macros, names))
            except Unreadable:
                found[path] = [Suspect(path, 0, None, set(WORD.findall(self._includes.text_of(path))), pastes=False)]
            if found[path] and self._includes.enclosing(path):
                found[path] = [suspect._replace(namespace=None) for suspect in found[path]]
        return found

    def _read(
        self,
        path: str,
        code: bytes,
        outline: Outline,
        macros: Sequence[Macro],
        names: set[bytes],
        *,
        in_bodies: bool = False,
    ) -> Iterator[Suspect]:
        written = {span.of(code) for piece in self._pieces for span in words_with(code, piece)}
        calls = list(calls_with(code, () if in_bodies else outline.bodies, names | written))
        # ONNX Runtime's own macros have all that counts in their arguments.
        plain = base_macros()
        known = KnownMacros(
            item for item in macros if calls and item.name not in plain and not self._is_a_name(item.name)
        )
        for call in calls:
            words = set(WORD.findall(code, *call))
            words |= known.words(words)
            pastes = any(b"##" in body for word in words for body in known.bodies(word))
            for word in [word for word in words if _PASTED in word]:
                words.update(word.split(b"_"))
            namespace = None if b"namespace" in words else outline.namespace_at(call.start)
            yield Suspect(f"{path}:{outline.text.line(call.start)}", call.start, namespace, words, pastes)


def _without_known_names(source: Source) -> bytes:
    return blanked(source.rest, [(item.start, item.end) for item in source.references if item.kernel])
