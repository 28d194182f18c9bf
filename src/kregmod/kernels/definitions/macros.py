"""The macros of a tree and of one translation unit, as far as they bear on kernel definitions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from functools import cache, cached_property

from kregmod.cpp.conditions import Guards
from kregmod.cpp.expansion import (
    LIMIT_EXCEEDED,
    Expander,
    ExpansionError,
    MacroScope,
    Variant,
    Variants,
    under_guards,
)
from kregmod.cpp.includes import Includes
from kregmod.cpp.macros import KnownMacros, Macro
from kregmod.cpp.text import WORD, Unreadable
from kregmod.cpp.tokens import level_end
from kregmod.kernels.model import Kernel, pasted_name
from kregmod.kernels.names.references import is_class_name
from kregmod.workspace.closure import closure
from kregmod.workspace.memo import remembered

_BASE_MACRO = re.compile(rb"ONNX_OPERATOR_(\w*)KERNEL_EX")
_BASE_KINDS = (b"", b"TYPED_", b"TWO_TYPED_", b"THREE_TYPED_")
_PASTED = re.compile(rb"(\w+)[\s\\]*##|##[\s\\]*(?=(\w+))")
_FUNCTION_HEAD = rb"""
    \b %b \s* < [^{};]* > \s*       # BuildKernelCreateInfo<CLASS_NAME(a, b)>
    \( [^(){};]* \) [\w\s]* \{      # () noexcept {
"""
_SHORTEST_AFFIX = 3
_SHORTEST_NEEDLE = 5
_BUDGET = 4 * 1024 * 1024  # bytes of expansions for each unit
_BUDGET_PER_BYTE = 200  # and for each byte of its file
_BUDGET_PER_NAME = 4096
_CALLED = re.compile(rb"(\w+)\s*\(")


def base_macros() -> set[bytes]:
    """The names of ONNX Runtime's own macros, which count even in a tree that does not define them."""
    return {b"ONNX_OPERATOR_%b%bKERNEL_EX" % (closed, kind) for closed in (b"", b"VERSIONED_") for kind in _BASE_KINDS}


class _PastingMacros(KnownMacros):
    """These lead to a name also if they hold a piece from which `##` may make it."""

    @cached_property
    def pasters(self) -> dict[bytes, set[bytes]]:
        found = defaultdict(set)
        for name, macros in self.by_name.items():
            for macro in macros:
                pieces = [word for word in macro.words if word.startswith(b"_") or word.endswith(b"_")]
                pasted = _PASTED.findall(macro.body) if macro.body and b"##" in macro.body else []
                for piece in (*pieces, *(before or after for before, after in pasted)):
                    found[piece].add(name)
        return found

    def making(self, words: Set[bytes], pieces: Set[bytes]) -> set[bytes]:
        found = [self.users[word] for word in self.users.keys() & words]
        return set().union(*found, *(self.pasters[piece] for piece in self.pasters.keys() & pieces))


def _affixes(word: bytes) -> set[bytes]:
    return {affix for length in range(_SHORTEST_AFFIX, len(word)) for affix in (word[:length], word[-length:])}


def _with_makers(names: Iterable[bytes], *macros: _PastingMacros) -> set[bytes]:
    return closure(names, lambda name: set().union(*(item.making({name}, _affixes(name)) for item in macros)))


class DefiningMacros:
    """Errs on the side of too many: an expansion decides."""

    def __init__(self, template: bytes, header_macros: Iterable[Macro]) -> None:
        self._of_headers = _PastingMacros(header_macros)
        self.names = _with_makers({template, *base_macros()}, self._of_headers)
        self._affixes: set[bytes] = set().union(*map(_affixes, self.names))

    def may_lead(self, word: bytes) -> bool:
        """Whether it is one of the names, or the start or end of one that `##` may complete."""
        return word in self.names or word in self._affixes

    def with_own(self, macros: Iterable[Macro]) -> set[bytes]:
        """The names for a file that has these macros of its own, which those of headers may call."""
        own = _PastingMacros(macros)
        return self.names | _with_makers(own.making(self.names, self._affixes), own, self._of_headers)


def with_pieces(names: Set[bytes]) -> set[bytes]:
    """The names, and the starts such as `REGISTER_` from which a call of `CONCAT` may make one."""
    return set(names).union(*map(_starts, names))


@cache
def _starts(name: bytes) -> list[bytes]:
    return [name[: underscore.end()] for underscore in re.finditer(rb"_", name)]


def needles_for(names: Set[bytes]) -> list[bytes]:
    """A few texts, one of which is in each name: a search for `KERNEL` is quicker than fifty for its macros."""
    needles = []
    remaining = sorted(names)
    while remaining:
        counts = Counter(piece for name in remaining for piece in name.split(b"_") if len(piece) >= _SHORTEST_NEEDLE)
        shared = [piece for piece, number in counts.most_common(1) if number > 1]
        if not shared:
            break
        needles += shared
        remaining = [name for name in remaining if shared[0] not in name]
    return needles + remaining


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


class TreeMacros:
    """What all units share."""

    def __init__(self, includes: Includes) -> None:
        config = includes.tree.config
        self.includes = includes
        self.template = config.entry_template.encode()
        self.class_name_macros = config.class_name_macros
        self.unbounded: set[Macro] = set()  # those that passed the limit once, and are not expanded again
        self._simplified: dict[Macro, Macro] = {}

    @cached_property
    def defining(self) -> DefiningMacros:
        return DefiningMacros(self.template, self.includes.skimmed_macros(self.includes.includable))

    def simplified(self, define: Macro, defining: set[bytes]) -> Macro:
        if define not in self._simplified:
            self._simplified[define] = simplified(define, self.template, defining)
        return self._simplified[define]

    @cached_property
    def base_headers(self) -> set[str]:
        """The headers with a macro that spells out a specialization."""
        words, includes = {self.template, b"template"}, self.includes
        return {path for path in includes.includable if any(words <= item.words for item in includes.skim(path).macros)}

    @remembered
    def from_base_header(self, name: bytes) -> list[Macro]:
        """A file may get the framework's macros through a generated, precompiled or forced include."""
        includes = self.includes
        headers = sorted(self.base_headers.intersection(includes.definers.get(name, ())))
        if len(headers) > 1:
            headers.sort(key=lambda header: -len(includes.includers(header).intersection(includes.includable)))
        return [macro for header in headers[:1] for macro in includes.macros_in(header) if macro.name == name]


class UnitMacros:
    def __init__(self, tree: TreeMacros, size: int) -> None:
        self._tree = tree
        self._scope = MacroScope(tree.includes)
        self._expander = Expander(_BUDGET + _BUDGET_PER_BYTE * size, self._is_builder, base_macros())
        self._expected: dict[Macro, None] = {}
        self._configurations: dict[Guards, Variants] = {}
        self._latest: dict[bytes, Macro | None] = {}
        self._unknown: set[bytes] = set()
        self.own_defining: set[bytes] = set()
        self.defining = tree.defining.names  # the names that may lead to a definition

    def expect(self, macros: Sequence[Macro]) -> None:
        """Takes note of a file's macros, which `define` will be told of later."""
        known = len(self._expected)
        self._expected.update(dict.fromkeys(macros))
        if len(self._expected) > known:
            self.defining = self._tree.defining.with_own(self._expected)

    def define(self, define: Macro, outer: Guards) -> None:
        self._scope.define(under_guards(define, outer))
        if define.name in self.defining:
            self.own_defining.add(define.name)
        self._forget()

    def include(self, path: str, guards: Guards) -> None:
        self._scope.include(path, guards)
        self._forget()

    def _forget(self) -> None:
        self._configurations.clear()
        self._latest.clear()

    def expand(self, text: bytes, guards: Guards) -> list[Variant]:
        """Leaves the calls of class-name macros as they are, since their arguments say what the kernel is."""
        if guards not in self._configurations:
            self._configurations[guards] = Variants(self._expander, self._history, guards)
        name = WORD.match(text)
        outermost = self._find_latest(name[0]) if name else None
        if outermost in self._tree.unbounded:
            raise ExpansionError("macros expand without bounds", LIMIT_EXCEEDED)
        budget = self._expander.budget
        try:
            return self._configurations[guards].expand(text)
        except ExpansionError:
            if outermost and budget - self._expander.budget > _BUDGET and outermost.name not in base_macros():
                self._tree.unbounded.add(outermost)
            raise

    def unknown_calls(self, variants: Sequence[Variant]) -> list[bytes]:
        """The macros left in these expansions that define kernels elsewhere, but are not defined here."""
        return sorted(
            name for name in self._unknown if any(name in _CALLED.findall(variant.text) for variant in variants)
        )

    def identifier(self, kernel: Kernel) -> bytes:
        """The name of the kernel's class, as the unit's class-name macro pastes it."""
        try:
            pasted = self._pasted(kernel)
        except Unreadable:
            return pasted_name(kernel)
        return pasted if WORD.fullmatch(pasted) else pasted_name(kernel)

    def _pasted(self, kernel: Kernel) -> bytes:
        define = self._find_latest(kernel.macro)
        arguments = kernel.arguments.split(b",")
        if define and define.is_one_paste and define.accepts(arguments):  # the usual case, and far quicker
            return b"".join(define.substitute(arguments, bytes))
        self._expander.budget += _BUDGET_PER_NAME
        return self._expander.expand(b"%b(%b)" % (kernel.macro, kernel.arguments), self._find_latest).strip()

    def _find_latest(self, name: bytes) -> Macro | None:
        if name not in self._latest:
            history = self._scope.history(name)
            if not history and is_class_name(name, self._tree.class_name_macros):
                history = self._tree.from_base_header(name)
            self._latest[name] = history[-1] if history and history[-1].body is not None else None
        return self._latest[name]

    def _history(self, name: bytes) -> list[Macro]:
        history = self._scope.history(name)
        if history and is_class_name(name, self._tree.class_name_macros):
            return []
        if name not in self.defining or name == self._tree.template:
            return history
        history = history or self._tree.from_base_header(name)
        if not history:
            self._unknown.add(name)
        return [self._tree.simplified(define, self.defining) for define in history]

    def _is_builder(self, argument: bytes) -> bool:
        """An expression such as `KernelDefBuilder().TypeConstraint(...)` is read later, and only if it is asked for."""
        return b"." in argument and self.defining.isdisjoint(WORD.findall(argument))
