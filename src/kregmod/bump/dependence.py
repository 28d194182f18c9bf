"""Finds the ways in which a kernel's opset reaches it, other than through its range."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache, cached_property
from itertools import filterfalse
from typing import NamedTuple

from kregmod.bump.behind import NEEDS_REVIEW, Held, OperatorMove
from kregmod.cpp.macros import read_macros
from kregmod.cpp.outline import Outline
from kregmod.cpp.text import WORD, Span, Unreadable, position_in, show
from kregmod.kernels import opsets
from kregmod.kernels.index import Index
from kregmod.workspace.tree import matches, stem_of

_KEYED_LIST = re.compile(rb"ORT_OP_KERNEL_ARG_ENABLED_TYPE_LIST\s*\(")
_ASKS = re.compile(rb"[.>:]\s*\w*SinceVersion\s*\(\s*[)&]|\bDomainToVersionMap\b")
# `class API Name<T> final : Base {`, `using Name = Other;` and `typedef Other Name;`
_CLASS = re.compile(rb"\b(?:class|struct)\s+(?P<name>[\w\s#()\[\]]*)(?:<[^;{}]*?>[\w\s]*)?(?P<others>:[^;{}]*)?\{")
_ALIAS = re.compile(rb"\busing\s+(?P<name>\w+)\s*=(?!\s*std::)(?P<others>[^;]*);")
_TYPEDEF = re.compile(rb"\btypedef\b(?P<others>[^;]*?)(?P<name>\w+)\s*;")
_MEMBER = re.compile(rb"(?P<name>\w+)\s*(?:<[^(){};]*>\s*)?::\s*~?\w+\s*(?:<[^(){};]*>\s*)?\(")
_FUNCTION = re.compile(rb"(?P<name>\w+)\s*\(")
_MADE = re.compile(rb"(?:make_unique\s*<|\bnew\s)[^(;]*")
_CORE = ("core/framework", "core/graph", "provider_wrappedtypes.h")  # their classes, such as Graph, serve every kernel
_FRAMEWORK = {b"public", b"private", b"protected", b"virtual", b"final", b"onnxruntime", b"OpKernel", b"OpKernelInfo"}


class _Classes(NamedTuple):
    """What a file shows of classes."""

    bases: dict[bytes, set[bytes]]  # for each class or alias, the words of its bases or of what it stands for
    owners: set[bytes]  # the classes whose members it defines
    items: list[tuple[set[bytes], set[bytes]]]  # for each class or function, its name and its words
    asks: list[tuple[int, set[bytes]]]  # where it asks for a version, with the class or function that it stands in


class Dependence:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._includes = index.includes
        self._classes = cache(self._classes_in)

    def of(self, move: OperatorMove) -> Held | None:
        versions = {b"%d" % revision.version for revision in opsets.revisions("kOnnxDomain", move.operator)}
        for item in move.definitions:
            if versions.intersection(re.findall(rb"[<,](\d+)(?=[,>])", item.implementation)):
                cause = f"`{show(item.implementation)}` may have the opset as a template argument"
                return move.held(NEEDS_REVIEW, cause, item.path, item.position)
            if any(map(_KEYED_LIST.search, self._index.kernel_defs.of([item]).trace)):
                return move.held(NEEDS_REVIEW, "its list of types is keyed by the opset", item.path, item.position)
        kernels = {(item.path, item.implementation) for item in move.definitions}
        for call in move.calls:
            kernels.add((call.function.path, b" ".join([move.operator.encode(), *_MADE.findall(call.function.rest)])))
        for path, code in sorted(kernels):
            if asking := self._asking(path, set(WORD.findall(code))):
                return move.held(NEEDS_REVIEW, "its kernel may ask for `SinceVersion()` here", *asking)
        return None

    def _asking(self, path: str, names: set[bytes]) -> tuple[str, tuple[int, int]] | None:
        """In a file that has a part of the classes or of their bases, or in a helper that such a file names.

        A place that belongs to another kernel does not count.
        """
        unit = [path, *self._includes.reachable(path)]
        parts = [path]
        # A macro of the file may make the class, and give it any of the bases that the macros name.
        for head in _CLASS.finditer(b";".join(macro.body or b"" for macro in self._includes.skim(path).macros)):
            names.update(WORD.findall(head["others"] or b""))
        ours = sorted(names - _FRAMEWORK)
        for name in ours:
            for home in [other for other in self._includes.naming(unit, name) if name in self._classes(other).bases]:
                ours += sorted(self._classes(home).bases[name].difference(ours, _FRAMEWORK))
                members = [other for other in self._asking_files if name in self._classes(other).owners]
                parts += [home, *(other for other in members if home in self._includes.closure([other]))]
        parts += [other for other in self._asking_files if self._is_outside_part(other, unit, ours)]
        items = [item for part in set(parts) for item in self._classes(part).items]
        used = {word for owners, words in items if owners.intersection(ours) for word in words} - _FRAMEWORK
        used |= self._includes.macros(path).words(used)
        stems = set(map(stem_of, unit))
        for other in sorted(self._asking_files, key=lambda other: other not in parts):
            defined = self._index.definitions.of_file(other).definitions if other in parts else []
            other_kernels = {word for item in defined for word in WORD.findall(item.implementation)}
            for offset, owners in self._classes(other).asks if other in parts or stem_of(other) in stems else ():
                if owners & {*ours, *used} or (other in parts and not owners & other_kernels):
                    return other, position_in(self._includes.text_of(other), offset)
        return None

    def _is_outside_part(self, path: str, unit: list[str], names: list[bytes]) -> bool:
        """A fragment that may stand inside a class, or a file outside the tree that defines one of them."""
        if path in self._index.tree.outside_files:
            return not self._classes(path).bases.keys().isdisjoint(names)
        return path in unit and not self._includes.is_guarded(path)

    @cached_property
    def _asking_files(self) -> list[str]:
        paths = self._index.tree.files_with(
            [*self._index.definitions.paths, *self._index.tree.outside_files], [b"SinceVersion", b"DomainToVersionMap"]
        )
        return [path for path in paths if _ASKS.search(self._includes.text_of(path)) and not matches(path, _CORE)]

    def _classes_in(self, path: str) -> _Classes:
        data = self._includes.text_of(path)
        asks = [found.start() for found in _ASKS.finditer(data)]
        try:
            file = self._includes.parse(path)
            outline = Outline(file.text, file)
        except Unreadable:
            words = set(WORD.findall(data))
            return _Classes({word: set() for word in words}, words, [], [(offset, set()) for offset in asks])
        code = file.text.code
        found = _Classes(defaultdict(set), set(), [], [])
        aliases = [alias for pattern in (_ALIAS, _TYPEDEF) for alias in pattern.finditer(code)]
        for head in (*_CLASS.finditer(code), *(alias for alias in aliases if not outline.body_at(alias.start()))):
            for name in WORD.findall(head["name"]):
                found.bases[name].update(WORD.findall(head["others"] or b""))
        owners = {}
        for body in outline.bodies:
            head_text = code[outline.item(body).start : body.start + 1]
            named = [item["name"] for pattern in (_CLASS, _MEMBER, _FUNCTION) for item in pattern.finditer(head_text)]
            owners[Span(body.start + 1 - len(head_text), body.end)] = set(WORD.findall(b" ".join(named[:1])))
            found.owners.update(WORD.findall(b" ".join(named)))
        owners |= {macro.span: {macro.name} for macro in read_macros(file)}
        found.items.extend((names, set(WORD.findall(code, *item))) for item, names in owners.items())
        for offset in filterfalse(file.text.is_in_comment, asks):
            found.asks.append((offset, next((names for item, names in owners.items() if item.holds(offset)), set())))
        return found
