"""A kernel as ONNX Runtime's registry knows it, read from the chain of calls on its KernelDefBuilder."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.includes import Includes
from kregmod.cpp.text import PLAIN_STRING, Span, Unreadable, show, squeeze, with_plain_strings, words_with
from kregmod.cpp.tokens import level_end
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.model import Signature, family_of, overlap, short_provider
from kregmod.kernels.types.declarations import Configuration, NamedCode, NameFinder, NotKnown
from kregmod.kernels.types.evaluation import Call, Scope, read_call

_START = re.compile(
    rb"\s*\(?\s*\*?\s*(?:(?:onnxruntime)?::)*KernelDefBuilder\s*(?:::\s*Create\s*)?(?:\(\s*\)|\{\s*\})\s*\)?\s*"
)
_SETTINGS = {b"MayInplace": "in place", b"Alias": "alias", b"InputMemoryType": "input", b"OutputMemoryType": "output"}
# The builder's other methods, which bear neither on types nor on conflicts.
_NEUTRAL = {
    *(b"SetName", b"SetDomain", b"SinceVersion", b"Provider", b"Build", b"ExecQueueId", b"VariadicAlias"),
    *(b"SetDefaultInputsMemoryType", b"SetDefaultOutputMemoryType", b"MayStridedInput", b"MayStridedOutput"),
    *(b"AllocateInputsContiguously", b"ExternalOutputs", b"FixedTypeConstraintForHash"),
}
BUILDER_WORDS = (b"SetName(", b"SetOperatorType(", b"AddKernel")  # the last two are a plugin's
_NAMING = re.compile(rb"[.>]SetName\(|(?:[.>]|KernelDefBuilder_)SetOperatorType\(")
_PLUGIN_CALL = re.compile(rb"(?:[.>]|KernelRegistry_)AddKernel\s*\(")
_REGISTER = re.compile(rb"[.>]\s*Register\s*\(\s*(?=[\w:]*?(\w+)\s*[<(])")
_BUILDER = re.compile(rb"\(?\s*\*?\s*\bKernelDefBuilder\b")
_PROVIDER = re.compile(rb"\bk\w+ExecutionProvider\b")
_GIVEN_PROVIDER = re.compile(rb"\.\s*Provider\(\s*[\w:]*?(k\w+ExecutionProvider)\s*\)")


class KernelDef(NamedTuple):
    constraints: Mapping[str, frozenset[str] | None]  # by type variable; None for types that are unknown
    settings: Mapping[str, frozenset[bytes]]  # those that can tell two kernels apart
    unknown: str = ""  # the first thing that could not be read
    trace: tuple[bytes, ...] = ()  # the text that it was read from

    def describe(self) -> str:
        """`T: float, double; I: int64`."""
        parts = [
            f"{name}: {short_types(types) if types is not None else '?'}"
            for name, types in sorted(self.constraints.items())
        ]
        return "; ".join(parts) or ("?" if self.unknown else "any")


def short_types(types: Iterable[str]) -> str:
    return ", ".join(
        sorted(re.sub(r"tensor\((\w+)\)", r"\1", name) if "sparse" not in name else name for name in types)
    )


def builder_calls(text: bytes) -> list[Call]:
    """Of the chain that `text` starts with."""
    start = _START.match(text)
    if not start:
        raise NotKnown(f"the builder `{show(text[:60])}`")
    calls = []
    position = start.end()
    while text.startswith((b".", b"->"), position):
        calls.append(read_call(text, position + (1 if text.startswith(b".", position) else 2)))
        position = calls[-1].end
    if text[position:].strip(b") ")[:1] not in (b"", b",", b"}"):
        raise NotKnown(f"`{show(text[position:][:60])}`")
    return calls


def read_kernel_def(calls: Iterable[Call], scope: Scope) -> KernelDef:
    constraints: dict[str, frozenset[str] | None] = {}
    settings: dict[str, frozenset[bytes]] = defaultdict(frozenset)
    unknown = ""
    for call in calls:
        arguments = call.arguments or []
        if call.name in _SETTINGS:
            settings[_SETTINGS[call.name]] |= {squeeze(b",".join(arguments))}
        elif call.name == b"TypeConstraint":
            variable = scope.value(arguments[0]) if arguments else None
            if len(arguments) != 2 or not isinstance(variable, bytes):
                raise NotKnown("a TypeConstraint without a name and types")
            try:
                constraints[show(variable)] = frozenset(scope.types(arguments[1]))
            except NotKnown as problem:
                constraints[show(variable)] = None
                unknown = unknown or str(problem)
        elif call.name not in _NEUTRAL:
            raise NotKnown(f"the builder's method `{show(call.name)}`")
    return KernelDef(constraints, dict(settings), unknown, tuple(scope.trace))


def conflicts(first: KernelDef, second: KernelDef) -> bool | None:
    """As KernelDef::IsConflict for overlapping ranges, whichever is registered first. None if that is not known."""
    for name, types in first.constraints.items():
        other = second.constraints.get(name)
        if types is not None and other is not None and types.isdisjoint(other):
            return False
    if first.unknown or second.unknown:
        return None
    return _collide(first, second) or _collide(second, first)


def clash(signature: Signature, kernel_def: KernelDef, other: Signature, other_def: KernelDef) -> bool:
    """For kernels of one operator. Where the builders are unknown or bare, the types in their names have to do."""
    if not overlap(signature, other):
        return False
    is_bare = not any((*kernel_def[:2], *other_def[:2]))
    verdict = None if is_bare else conflicts(kernel_def, other_def)
    return family_of(signature).types == family_of(other).types if verdict is None else verdict


def _collide(one: KernelDef, other: KernelDef) -> bool:
    for setting in _SETTINGS.values():
        own, theirs = (item.settings.get(setting, frozenset()) for item in (one, other))
        # ONNX Runtime takes a memory type that both have for a difference.
        differs = not own.isdisjoint(theirs) if setting in ("input", "output") else not own <= theirs
        if differs or (theirs and not own):
            return False
    return True


class KernelDefs:
    """Reads each builder once, when it is asked for."""

    def __init__(self, includes: Includes) -> None:
        self.configuration = Configuration(includes)
        self.declarations = NameFinder(includes, self.configuration)
        self.known: dict[tuple[str, bytes], KernelDef] = {}  # by the file and the text of the builder
        self._plain: dict[tuple[bytes, bytes], KernelDef] = {}  # those that look no name up, and so suit any file

    def of(self, definitions: Sequence[Definition]) -> KernelDef:
        """Of one class, which may be defined once in each branch of an #if."""
        options = [
            (item.path, builder, self.configuration.holds(item.guards + guards))
            for item in definitions
            for builder, guards in item.builders or ((b"", ()),)
        ]
        compiled = [option for option in options if option[2] is not False] or options
        found = [self.read(path, builder) for path, builder, _ in compiled]
        if not found or any(other[:2] != found[0][:2] for other in found):
            cause = "a builder that depends on an #if" if found else "a definition"
            return KernelDef({}, {}, cause, tuple(builder for _, builder, _ in compiled))
        return found[0]

    def read(self, path: str, builder: bytes) -> KernelDef:
        if (path, builder) not in self.known:
            self.known[path, builder] = self._read_builder(path, builder)
        return self.known[path, builder]

    def _read_builder(self, path: str, builder: bytes) -> KernelDef:
        scope = Scope(self.declarations, path, [squeeze(builder)])
        try:
            text = self.declarations.expanded(path, builder)
            found = self._plain.get((builder, text)) or read_kernel_def(builder_calls(text), scope)
        except NotKnown as problem:
            return KernelDef({}, {}, str(problem), tuple(scope.trace))
        if len(found.trace) == 1 and not found.unknown:
            self._plain[builder, text] = found
        return found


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
        naming = tree.sources_with(BUILDER_WORDS)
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
