"""Kernels that a call registers without a table, as in `Register(CreateCastKernelInfo(25, flag))`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.includes import Includes
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.masking import PLAIN_STRING, with_plain_strings
from kregmod.cpp.spans import Span
from kregmod.cpp.text import show, squeeze, words_with
from kregmod.cpp.tokens import level_end
from kregmod.kernels.signature import Signature, short_provider
from kregmod.kernels.types.declarations import NamedCode, NotKnown
from kregmod.kernels.types.evaluation import Call, Scope, read_call
from kregmod.kernels.types.kernel_def import KernelDef, KernelDefs, builder_calls, read_kernel_def

_NAMINGS = (b".SetName(", b">SetName(", b"SetOperatorType(")  # the last is a plugin's
_NAMING = re.compile(rb"[.>]SetName\(|(?:[.>]|KernelDefBuilder_)SetOperatorType\(")
_PLUGIN_CALL = re.compile(rb"(?:[.>]|KernelRegistry_)AddKernel\s*\(")
_REGISTER = re.compile(rb"[.>]\s*Register\s*\(\s*(?=[\w:]*?(\w+)\s*[<(])")
_BUILDER = re.compile(rb"\(?\s*\*?\s*\bKernelDefBuilder\b")
_PROVIDER = re.compile(rb"\bk\w+ExecutionProvider\b")
_GIVEN_PROVIDER = re.compile(rb"\.\s*Provider\(\s*[\w:]*?(k\w+ExecutionProvider)\s*\)")


class RegisteringCall(NamedTuple):
    signature: Signature
    guards: Guards
    path: str
    position: tuple[int, int]
    span: Span  # of the inner call
    function: NamedCode
    kernel_def: KernelDef


class UnreadCalls(NamedTuple):
    """Code that registers kernels in a way that kregmod cannot read. Its provider is only partly known."""

    provider: str  # empty for any of a plugin's repository
    operators: frozenset[str] | None  # those that it may concern; None for any
    path: str
    position: tuple[int, int]
    code: bytes = b""  # all that bears on it, as far as that is known

    def may_register(self, provider: str, operator: str) -> bool:
        return self.provider in ("", provider) and (self.operators is None or operator in self.operators)


class Calls:
    """`paths` are the files that may hold tables."""

    def __init__(self, includes: Includes, kernel_defs: KernelDefs, paths: Sequence[str]) -> None:
        self.read: list[RegisteringCall] = []
        self.unread: list[UnreadCalls] = []
        self._includes = includes
        self._declarations = kernel_defs.declarations
        tree = includes.tree
        naming = tree.sources_with([*_NAMINGS, b"AddKernel"])
        self._building = [path for path in naming if "test" not in path.split("/")]
        self._tables = paths
        calling = {*paths, *self._building}
        steps = (
            (self._read_calls, calling),
            (self._note_other_uses, calling),
            (self._note_other_builders, self._building),
        )
        for step, files in steps:
            for path in sorted(files):
                try:
                    step(path)
                except (Unreadable, NotKnown):
                    if b"KernelDefBuilder" in includes.text_of(path):  # the index reports a table that was not read
                        self.unread += [UnreadCalls(name, None, path, (1, 1)) for name in self._providers_of(path)]

    def _note_other_uses(self, path: str) -> None:
        """A function that was read in one call may register other ranges where it is named in another way."""
        for name, call in {read_call(item.function.rest).name: item for item in self.read}.items():
            if self._includes.naming([path], name):
                code, outline = self._declarations.code(path)
                read = [item.span for item in self.read if item.path == path]
                for start, end in words_with(code, name):
                    is_use = code[start:end] == name and outline.body_at(start)
                    if is_use and not any(span.holds(start) for span in read):
                        place = path, self._includes.parse(path).text.position(start)
                        self.unread.append(
                            UnreadCalls(call.signature.provider, frozenset([call.signature.operator]), *place)
                        )

    def _read_calls(self, path: str) -> None:
        others = {self._includes.tree.config.entry_template.encode(), b"move"}
        if others.issuperset(_REGISTER.findall(self._includes.text_of(path))):
            return
        file = self._includes.parse(path)
        for match in _REGISTER.finditer(file.text.code):
            inner = Span(match.end(), level_end(file.text.code, match.end()))
            call = read_call(with_plain_strings(file.text.code[slice(*inner)], file.text.data[slice(*inner)]))
            place = path, file.text.position(inner.start)
            functions, is_unread = [], re.fullmatch(rb"(Create|Make|Get)\w*Kernel\w*", call.name) is not None
            try:
                functions = self._functions(path, call.name) if call.name not in others else []
                if len(functions) == 1:
                    signature, kernel_def = self._evaluate(path, call, functions[0])
                    guards = file.build_guards_at(inner.start)
                    self.read.append(RegisteringCall(signature, guards, *place, inner, functions[0], kernel_def))
                    continue
            except NotKnown:
                is_unread = True
            if functions or is_unread:
                named = b" ".join(function.rest for function in functions)
                code = squeeze(file.text.code[slice(*inner)] + named)
                operators = _strings_in(named) if re.search(rb'SetName\(\s*"', named) else None
                self.unread += [UnreadCalls(provider, operators, *place, code) for provider in self._providers_of(path)]

    def _functions(self, path: str, name: bytes) -> list[NamedCode]:
        files = self._includes.naming(sorted({path, *self._building}), name)
        found = [item for file in files for item in self._declarations.in_file(file, name)]
        return [item for item in found if b"KernelCreateInfo" in item.head]

    def _evaluate(self, path: str, call: Call, function: NamedCode) -> tuple[Signature, KernelDef]:
        scope, body = Scope(self._declarations, path, []).enter(call, function)
        returned = scope.returned(body)
        start = _BUILDER.search(returned)
        calls = builder_calls(returned[start.start() :].lstrip(b"( ") if start else returned)
        given = {item.name: item.arguments or [] for item in calls}
        if not all(given.get(name) for name in (b"SetName", b"SinceVersion", b"Provider")):
            raise NotKnown("a builder without a name, a version or a provider")
        operator, since, until = (*map(scope.value, given[b"SetName"] + given[b"SinceVersion"]), None)[:3]
        provider, domain = (
            show(given.get(name, [b"kOnnxDomain"])[0].rpartition(b":")[2]) for name in (b"Provider", b"SetDomain")
        )
        if not (isinstance(operator, bytes) and isinstance(since, int) and isinstance(until, int | None)):
            raise NotKnown("a name or a version that is not plain")
        if not provider.startswith("k") or not domain.startswith("k"):
            raise NotKnown("a provider or a domain that is not plain")
        types = tuple(show(target) for target in call.targets if not target.isdigit())
        return Signature(provider, domain, show(operator), since, until, types), read_kernel_def(calls, scope)

    def _note_other_builders(self, path: str) -> None:
        """A builder that gets its name outside the functions that were read, as from a provider's private table."""
        text = self._includes.parse(path).text
        code, outline = self._declarations.code(path)
        is_generic = path in self._tables or _NAMING.search(code)
        for match in (_NAMING if is_generic else _PLUGIN_CALL).finditer(code):
            body = outline.body_at(match.start())
            head = code[outline.item(body).start : body.start] if body else b""
            if body is None or any(
                item.function.path == path and item.function.start in range(outline.item(body).start, body.start)
                for item in self.read
            ):
                continue
            if b"OrtCustomOp" in head or (b"SetName" in match[0] and b"KernelDefBuilder" not in code[slice(*body)]):
                continue  # the builder for users' own operators, or some other thing that has a name
            given = _GIVEN_PROVIDER.findall(code, *body)
            is_private = b"" in outline.namespace_at(body.start) or b"static" in head
            is_named = code.startswith(b'"', match.end())
            operators = _strings_in(code) if (given and is_private) or is_named else None
            for provider in map(show, given) if given else self._providers_by_folder(path):
                self.unread.append(UnreadCalls(provider, operators, path, text.position(match.start()), squeeze(code)))

    def _providers_of(self, path: str) -> list[str]:
        named = set(_PROVIDER.findall(self._includes.text_of(path)))
        return (
            list(filter(None, self._providers_by_folder(path)))
            or sorted(map(show, named))
            or self._providers_by_folder(path)
        )

    def _providers_by_folder(self, path: str) -> list[str]:
        found = [provider for provider in self._providers if short_provider(provider) in path.split("/")]
        return found or ([] if "kCpuExecutionProvider" in self._providers else [""])

    @cached_property
    def _providers(self) -> list[str]:
        return sorted(
            {show(name) for path in self._tables for name in set(_PROVIDER.findall(self._includes.text_of(path)))}
        )


def _strings_in(code: bytes) -> frozenset[str]:
    return frozenset(show(string[1:-1]) for string in PLAIN_STRING.findall(code))
