"""Finds the ways in which a kernel's opset reaches it, other than through its range."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain, filterfalse
from typing import NamedTuple

from kregmod.bump.behind import NEEDS_REVIEW, OperatorMove
from kregmod.cpp.text import WORD, Span, Unreadable, position_in, show
from kregmod.kernels import opsets
from kregmod.kernels.index import Index
from kregmod.messages import Finding, Position
from kregmod.workspace.memo import remembered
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

    code: bytes
    bases: dict[bytes, set[bytes]]  # for each class or alias, the words of its bases or of what it stands for
    items: dict[Span, set[bytes]]  # each class, function or macro, with its name or that of its class
    asks: list[int]  # where it asks for a version

    def words_in(self, names: Iterable[bytes]) -> set[bytes]:
        """Those of the items that belong to these names."""
        return {
            word
            for span, own in self.items.items()
            if own.intersection(names)
            for word in WORD.findall(self.code, *span)
        }


class Dependence:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._includes = index.includes

    def of(self, move: OperatorMove) -> Finding | None:
        versions = {b"%d" % revision.version for revision in opsets.revisions("kOnnxDomain", move.operator)}
        for item in move.definitions:
            if versions.intersection(re.findall(rb"[<,](\d+)(?=[,>])", item.implementation)):
                cause = f"`{show(item.implementation)}` may have the opset as a template argument"
                return move.finding(NEEDS_REVIEW, cause, item)
            if any(map(_KEYED_LIST.search, self._index.kernel_defs.of([item]).trace)):
                return move.finding(NEEDS_REVIEW, "its list of types is keyed by the opset", item)
        kernels = {(item.path, item.implementation) for item in move.definitions}
        for call in move.calls:
            kernels.add((call.function.path, b" ".join([move.operator.encode(), *_MADE.findall(call.function.rest)])))
        for path, code in sorted(kernels):
            if asking := self._asking(path, set(WORD.findall(code))):
                return NEEDS_REVIEW.at(*asking, f"{move.operator}: its kernel may ask for `SinceVersion()` here")
        return None

    def _asking(self, path: str, names: set[bytes]) -> tuple[str, Position] | None:
        """In a file that has a part of the classes or of their bases, or in a helper that such a file names.

        A place that belongs to another kernel does not count.
        """
        unit = [path, *self._includes.reachable(path)]
        # A macro of the file may make the class, and give it any of the bases that the macros name.
        for head in _CLASS.finditer(b";".join(macro.body or b"" for macro in self._includes.skim(path).macros)):
            names.update(WORD.findall(head["others"] or b""))
        ours, parts = sorted(names - _FRAMEWORK), {path}
        for name in ours:
            for home in self._includes.naming(unit, name):
                if name in self._classes(home).bases:
                    ours += sorted(self._classes(home).bases[name].difference(ours, _FRAMEWORK))
                    parts.add(home)
        parts |= {other for other in self._asking_files if self._is_part(other, parts, unit, ours)}
        used = {word for part in parts for word in self._classes(part).words_in(ours)} - _FRAMEWORK
        used.update(self._includes.macros(path).words(used), ours)
        stems = set(map(stem_of, unit))
        for other in sorted(self._asking_files, key=lambda other: other not in parts):
            defined = self._index.definitions.of_file(other).definitions if other in parts else []
            other_kernels = {word for item in defined for word in WORD.findall(item.implementation)}
            for offset in self._classes(other).asks if other in parts or stem_of(other) in stems else ():
                owners = next((own for span, own in self._classes(other).items.items() if span.holds(offset)), set())
                if owners & used or (other in parts and not owners & other_kernels):
                    return other, position_in(self._includes.text_of(other), offset)
        return None

    def _is_part(self, path: str, homes: set[str], unit: list[str], names: list[bytes]) -> bool:
        """A fragment that may stand inside a class, a file outside the tree that names one, or one with its members."""
        if path in unit and not self._includes.is_guarded(path):
            return True
        if not any(self._includes.naming([path], name) for name in names):
            return False
        if path in self._index.tree.outside_files:
            return True
        return bool(self._classes(path).words_in(names)) and not homes.isdisjoint(self._includes.below(path))

    @cached_property
    def _asking_files(self) -> list[str]:
        tree = self._index.tree
        paths = tree.files_with(
            self._index.definitions.paths + tree.outside_files, [b"SinceVersion", b"DomainToVersionMap"]
        )
        return [path for path in paths if _ASKS.search(self._includes.text_of(path)) and not matches(path, _CORE)]

    @remembered
    def _classes(self, path: str) -> _Classes:
        data = self._includes.text_of(path)
        asks = [found.start() for found in _ASKS.finditer(data)]
        try:
            text, outline = self._includes.parse(path).text, self._includes.outline(path)
        except Unreadable:
            words = set(WORD.findall(data))
            return _Classes(data, {word: set() for word in words}, {Span(0, len(data)): words}, asks)
        code, bases = text.code, defaultdict(set)
        aliases = chain(_ALIAS.finditer(code), _TYPEDEF.finditer(code))
        for head in (*_CLASS.finditer(code), *(alias for alias in aliases if not outline.body_at(alias.start()))):
            for name in WORD.findall(head["name"]):
                bases[name].update(WORD.findall(head["others"] or b""))
        items = {}
        for body in outline.bodies:
            start = outline.statement_start(body.start)
            heads = (pattern.search(code, start, body.start + 1) for pattern in (_CLASS, _MEMBER, _FUNCTION))
            items[Span(start, body.end)] = set(WORD.findall(next((head["name"] for head in heads if head), b"")))
        items |= {macro.span: {macro.name} for macro in self._includes.macros_in(path)}
        return _Classes(code, bases, items, list(filterfalse(text.is_in_comment, asks)))
