"""Which macros may expand to a kernel's definition, judged by their words alone."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from dataclasses import replace

from kregmod.cpp.macros import Macro
from kregmod.cpp.text import WORD
from kregmod.cpp.tokens import level_end

_BASE_MACRO = re.compile(rb"ONNX_OPERATOR_(\w*)KERNEL_EX")
_BASE_KINDS = (b"", b"TYPED_", b"TWO_TYPED_", b"THREE_TYPED_")
_PASTED = re.compile(rb"(\w+)[\s\\]*##|##[\s\\]*(?=(\w+))")
_FUNCTION_HEAD = rb"""
    \b %b \s* < [^{};]* > \s*       # BuildKernelCreateInfo<CLASS_NAME(a, b)>
    \( [^(){};]* \) [\w\s]* \{      # () noexcept {
"""
_SHORTEST_AFFIX = 3
_SHORTEST_NEEDLE = 5
_MOST_NEEDLES = 24


def base_macros() -> set[bytes]:
    """The names of ONNX Runtime's own macros, which count even in a tree that does not define them."""
    names = set()
    for kind in _BASE_KINDS:
        names.add(b"ONNX_OPERATOR_%bKERNEL_EX" % kind)
        names.add(b"ONNX_OPERATOR_VERSIONED_%bKERNEL_EX" % kind)
    return names


class MacroUsers:
    """The macros whose bodies hold each word, or a piece from which `##` may make it."""

    def __init__(self, macros: Iterable[Macro]) -> None:
        self.by_word: dict[bytes, set[bytes]] = defaultdict(set)
        self.by_affix: dict[bytes, set[bytes]] = defaultdict(set)
        for macro in macros:
            name, body = macro.name, macro.body or b""
            for word in macro.words:
                self.by_word[word].add(name)
                if word.startswith(b"_") or word.endswith(b"_"):
                    self.by_affix[word].add(name)
            if b"##" in body:
                for before, after in _PASTED.findall(body):
                    self.by_affix[before or after].add(name)

    def users(self, word: bytes) -> set[bytes]:
        found = set(self.by_word.get(word, ()))
        for affix in self.by_affix.keys() & _affixes(word):
            found |= self.by_affix[affix]
        return found


def _affixes(word: bytes) -> set[bytes]:
    found = set()
    for length in range(_SHORTEST_AFFIX, len(word)):
        found.add(word[:length])
        found.add(word[-length:])
    return found


class DefiningMacros:
    """Errs on the side of too many: an expansion decides."""

    def __init__(self, template: bytes, header_macros: Iterable[Macro]) -> None:
        self._mentions = MacroUsers(header_macros)
        self.names = {template, *base_macros()}
        add_users(self.names, list(self.names), [self._mentions])
        self._affixes: set[bytes] = set()
        for name in self.names:
            self._affixes |= _affixes(name)

    def may_lead(self, word: bytes) -> bool:
        """Whether it is one of the names, or the start or end of one that `##` may complete."""
        return word in self.names or word in self._affixes

    def with_own(self, macros: Iterable[Macro]) -> set[bytes]:
        """The names for a file that has these macros of its own, which those of headers may call."""
        own = MacroUsers(macros)
        fresh: set[bytes] = set()
        for word in own.by_word.keys() & self.names:
            fresh |= own.by_word[word]
        for affix in own.by_affix.keys() & self._affixes:
            fresh |= own.by_affix[affix]
        names = self.names | fresh
        add_users(names, list(fresh), [own, self._mentions])
        return names


def with_pieces(names: Set[bytes]) -> set[bytes]:
    """The names, and the starts such as `REGISTER_` from which a call of `CONCAT` may make one."""
    found = set(names)
    for name in names:
        for underscore in re.finditer(rb"_", name):
            found.add(name[: underscore.end()])
    return found


def add_users(names: set[bytes], pending: list[bytes], indexes: list[MacroUsers]) -> None:
    while pending:
        word = pending.pop()
        for mentions in indexes:
            fresh = mentions.users(word) - names
            names |= fresh
            pending += fresh


def needles_for(names: Set[bytes]) -> list[bytes] | None:
    """A few texts, one of which is in each name: a search for `KERNEL` is quicker than fifty for its macros.

    None if it would take many.
    """
    needles: list[bytes] = []
    remaining = sorted(names)
    while remaining:
        if len(needles) == _MOST_NEEDLES:
            return None
        counts: Counter[bytes] = Counter()
        for name in remaining:
            for piece in name.split(b"_"):
                if len(piece) >= _SHORTEST_NEEDLE:
                    counts[piece] += 1
        needle = remaining[0]
        if counts and max(counts.values()) > 1:
            needle = counts.most_common(1)[0][0]
        needles.append(needle)
        remaining = [name for name in remaining if needle not in name]
    return needles


def simplified(define: Macro, template: bytes, defining: Set[bytes]) -> Macro:
    """A macro that defines the same kernels, and is quicker or plainer to expand."""
    body = define.body or b""
    if template in body:
        return replace(define, body=_without_function_bodies(body, template))
    base = _BASE_MACRO.fullmatch(define.name)
    if base and define.parameters and body.strip() and defining.isdisjoint(WORD.findall(body)):
        return _as_registering_itself(define, base[1], template)
    return define


def _without_function_bodies(body: bytes, template: bytes) -> bytes:
    head = re.compile(_FUNCTION_HEAD % template, re.VERBOSE)
    position = 0
    while found := head.search(body, position):
        position = found.end()
        end = level_end(body, position, b"{}")
        if end < len(body):
            body = body[:position] + body[end:]
    return body


def _as_registering_itself(define: Macro, kind: bytes, template: bytes) -> Macro:
    """A plugin's own version of ONNX Runtime's macro, which has its arguments but needs no table."""
    parameters = list(define.parameters or ())
    versions = 2 if b"VERSIONED" in kind else 1
    types = _BASE_KINDS.index(kind.removeprefix(b"VERSIONED_")) if define.name in base_macros() else 0
    end = 2 + versions + types
    if len(parameters) <= end:
        return define
    provider = [] if b"builder" in parameters[end].lower() else [parameters[end]]
    arguments = b",".join([*provider, *parameters[1:end], parameters[0]])
    entry = b"%b<ONNX_OPERATOR_%bKERNEL_CLASS_NAME(%b)>" % (template, kind, arguments)
    return replace(define, body=b"%b() {} (%b)" % (entry, entry))
