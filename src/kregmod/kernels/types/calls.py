"""Finds the kernels that code registers without a table, and the places where it does so in a way that is not read."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.includes import Includes
from kregmod.cpp.text import (
    PLAIN_STRING,
    Span,
    Text,
    Unreadable,
    show,
    squeeze,
    with_plain_strings,
    word_offsets,
)
from kregmod.cpp.tokens import level_end
from kregmod.kernels.definitions.model import CPU
from kregmod.kernels.model import Signature, short_provider
from kregmod.kernels.opsets import domain_constant
from kregmod.kernels.types.declarations import NamedCode, NotKnown, statement_end
from kregmod.kernels.types.evaluation import REGISTER, Builder, Call, Scope, Value, read_call
from kregmod.kernels.types.kernel_def import KernelDef, KernelDefs, method_of, read_kernel_def
from kregmod.messages import Position
from kregmod.workspace.tree import folder_of, in_folder

BUILDER_WORDS = (b"SetName(", b"SetOperatorType(", b"AddKernel")  # the last two are a plugin's
# The look-behinds come second, which makes the searches quick.
_NAMING = re.compile(rb"Set(?:(?<=[.>]Set)Name|(?:(?<=[.>]Set)|(?<=KernelDefBuilder_Set))OperatorType)\(")
_PLUGIN_CALL = re.compile(
    rb"AddKernel(?:(?<=[.>]AddKernel)|(?<=Registry_AddKernel))\s*\((?P<of_an_entry>\s*\w+(?:\.|->)kernel_def\b)?"
)
_REGISTER = re.compile(rb"[.>]\s*Register\s*\(\s*(?=[\w:]*?(\w+)\s*[<(])")
_CONSTANT = re.compile(rb"(?<=[;{}])\s*(?:static\s+)?const(?:expr)?\b")
_PROVIDER = re.compile(rb"k(?<!\wk)\w+ExecutionProvider\b")
_GIVEN_PROVIDER = re.compile(rb"\.\s*Provider\(\s*[\w:]*?(k\w+ExecutionProvider)\s*\)")
_BRANCH = re.compile(rb"\b(?:if|switch)\s*\(|\belse\b")
_MOST_SETTINGS = 16  # of the run-time flags together


class RegisteringCall(NamedTuple):
    signature: Signature
    guards: Guards
    path: str
    position: Position
    span: Span  # of the inner call
    function: NamedCode
    kernel_def: KernelDef
    is_single: bool  # its function returns this one kernel, and does not register a list of them


class UnreadCalls(NamedTuple):
    """Code that registers kernels in a way that kregmod cannot read. Its provider is only partly known."""

    provider: str  # empty for any of a plugin's repository
    operators: frozenset[str] | None  # those that it may concern; None for any
    path: str
    position: Position
    code: bytes = b""  # all that bears on it, as far as that is known

    def may_register(self, provider: str, operator: str) -> bool:
        return self.provider in ("", provider) and (self.operators is None or operator in self.operators)


class Calls:
    """`paths` are the files that may hold tables, and `building` those that may build kernels."""

    def __init__(
        self, includes: Includes, kernel_defs: KernelDefs, paths: Sequence[str], building: Sequence[str]
    ) -> None:
        self.read: list[RegisteringCall] = []
        self.unread: list[UnreadCalls] = []
        self._includes = includes
        self._declarations = kernel_defs.declarations
        self._building = [path for path in building if not in_folder(path, "test")]
        self._tables = paths
        calling = {*paths, *self._building}
        steps = (
            (self._read_calls, calling),
            (self._read_other_builders, self._building),
            (self._note_other_uses, calling),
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
        for name, call in {read_call(item.function.rest).name: item for item in self.read if item.is_single}.items():
            if self._includes.naming([path], name):
                code, outline = self._declarations.code(path)
                read = [item.span for item in self.read if item.path == path]
                provider, _, operator = call.signature[:3]
                for start in filter(outline.body_at, word_offsets(code, name)):
                    if not any(span.holds(start) for span in read):
                        self.unread.append(
                            UnreadCalls(provider, frozenset([operator]), path, outline.text.position(start))
                        )

    def _read_calls(self, path: str) -> None:
        others = {self._includes.tree.config.entry_template.encode(), b"move"}
        if others.issuperset(_REGISTER.findall(self._includes.text_of(path))):
            return
        text = self._includes.parse(path).text
        for match in _REGISTER.finditer(text.code):
            inner = Span(match.end(), level_end(text.code, match.end()))
            call = _call_in(text, inner)
            place = path, text.position(inner.start)
            functions, is_unread = [], re.fullmatch(rb"(Create|Make|Get)\w*Kernel\w*", call.name) is not None
            try:
                functions = self._functions(path, call.name) if call.name not in others else []
                if len(functions) == 1:
                    self.read += self._evaluate(path, inner, call, functions[0], is_single=True)
                    continue
            except NotKnown:
                is_unread = True
            if functions or is_unread:
                named = b" ".join(function.rest for function in functions)
                code = squeeze(inner.of(text.code) + named)
                operators = _strings_in(named) if re.search(rb'SetName\(\s*"', named) else None
                self.unread += [UnreadCalls(provider, operators, *place, code) for provider in self._providers_of(path)]

    def _functions(self, path: str, name: bytes) -> list[NamedCode]:
        files = self._includes.naming(sorted({path, *self._building}), name)
        found = [item for file in files for item in self._declarations.in_file(file, name)]
        return [item for item in found if b"KernelCreateInfo" in item.head]

    def _evaluate(
        self, path: str, span: Span, call: Call, function: NamedCode, *, is_single: bool = False
    ) -> list[RegisteringCall]:
        """What one call registers, with the types that it has under every setting of the run-time flags."""
        forms: dict[tuple[Signature, int], list[KernelDef]] = defaultdict(list)
        settings: list[dict[bytes, int]] = [{}]
        for flags in settings:
            given = len(flags)
            scope, body = self._scope_at(path, span.start, flags).enter(call, function)
            builders = [scope.builder(scope.returned(body))] if is_single else scope.registered(body)
            signatures = [_signature(builder, call) for builder in builders]
            for number, (signature, builder) in enumerate(zip(signatures, builders, strict=True)):
                forms[signature, signatures[:number].count(signature)].append(read_kernel_def(builder, scope.trace))
            met = list(flags.items())
            settings += [dict(met[:number]) | {met[number][0]: 1} for number in range(given, len(met))]
            if len(settings) > _MOST_SETTINGS or not forms:
                raise NotKnown("a function with many flags, or one that registers nothing")
        text = self._includes.parse(path).text
        caller = self._includes.outline(path).body_at(span.start) or span
        branches = _BRANCH.finditer(text.code, caller.start, span.start)
        is_reached = all(statement_end(text.code, branch.start()) <= span.start for branch in branches)
        found = []
        for (signature, _), kernel_defs in forms.items():
            named = text.data.find(b'"%b"' % signature.operator.encode(), *span)
            place = self._includes.parse(path).build_guards_at(span.start), path, text.position(max(named, span.start))
            kernel_def = _in_common(kernel_defs, is_certain=is_reached and len(kernel_defs) == len(settings))
            found.append(RegisteringCall(signature, *place, span, function, kernel_def, is_single))
        return found

    def _scope_at(self, path: str, offset: int, flags: dict[bytes, int]) -> Scope:
        """With the constants that a function has declared above a place."""
        scope = Scope(self._declarations, path, [], flags)
        code, outline = self._declarations.code(path)
        body = outline.body_at(offset)
        for constant in _CONSTANT.finditer(code, body.start, offset) if body else ():
            if level_end(code, constant.end(), b"{}") > offset:
                scope.execute(code[constant.start() : statement_end(code, constant.start())].strip())
        return scope

    def _read_other_builders(self, path: str) -> None:
        """A builder that gets its name outside the functions that were read, as from a provider's private table."""
        code, outline = self._declarations.code(path)
        is_generic = path in self._tables or _NAMING.search(code)
        for match in (_NAMING if is_generic else _PLUGIN_CALL).finditer(code):
            body = outline.body_at(match.start())
            if body is None or (not is_generic and match["of_an_entry"] and self._tables):
                continue
            head = outline.head(body)
            if b"OrtCustomOp" in head.of(code) or (b"SetName" in match[0] and b"KernelDefBuilder" not in body.of(code)):
                continue  # the builder for users' own operators, or some other thing that has a name
            is_private = b"" in outline.namespace_at(body.start) or b"static" in head.of(code)
            with suppress(NotKnown, Unreadable):
                if not any(item.function.path == path and head.holds(item.function.start) for item in self.read):
                    self.read += self._registered_by(path, head, body, is_private=is_private)
                continue
            given = _GIVEN_PROVIDER.findall(code, *body)
            is_named = code.startswith(b'"', match.end())
            operators = _strings_in(code) if (given and is_private) or is_named else None
            for provider in map(show, given) if given else self._providers_by_folder(path):
                self.unread.append(
                    UnreadCalls(provider, operators, path, outline.text.position(match.start() - 1), squeeze(code))
                )

    def _registered_by(self, path: str, head: Span, body: Span, *, is_private: bool) -> list[RegisteringCall]:
        """Runs a function that builds kernels and registers them: once for each call, if its arguments say which."""
        code, outline = self._declarations.code(path)
        name = re.compile(rb"(\w+)\s*\(").search(code, *head)
        if not name or not REGISTER.search(code, *body) or outline.text.directives_in(*body):
            raise NotKnown("a function that is not simple")
        function = NamedCode(path, code[head.start : name.start()], code[name.start() : body.end], name.start())
        with suppress(NotKnown):
            return self._evaluate(path, body, Call(b"", name[1], [], [], 0), function)
        found = []
        for caller in [path] if is_private else self._callers(path, name[1]):
            outline = self._includes.outline(caller)
            if any(name[1] in macro.words for macro in self._includes.skim(caller).macros):
                raise NotKnown("a function that a macro calls")
            for start in filter(outline.body_at, word_offsets(outline.text.code, name[1])):
                span = Span(start, statement_end(outline.text.code, start))
                found += self._evaluate(caller, span, _call_in(outline.text, span), function)
        if not found:
            raise NotKnown("a function that nothing plainly calls")
        return found

    def _callers(self, path: str, name: bytes) -> Iterator[str]:
        """Those beside the file come first. If one of their calls cannot be read, the tree need not be searched."""
        tree = self._includes.tree
        near = tree.files_with([other for other in tree.cpp_files if other.startswith(folder_of(path))], [name])
        yield from near
        yield from (other for other in tree.sources_with([name]) if other not in near)

    def _providers_of(self, path: str) -> list[str]:
        by_folder = self._providers_by_folder(path)
        return list(filter(None, by_folder)) or self._named_in([path]) or by_folder

    def _providers_by_folder(self, path: str) -> list[str]:
        found = [provider for provider in self._providers if in_folder(path, short_provider(provider))]
        return found or ([] if CPU in self._providers else [""])

    @cached_property
    def _providers(self) -> list[str]:
        return self._named_in(self._tables)

    def _named_in(self, paths: Sequence[str]) -> list[str]:
        names = {name for path in paths for name in _PROVIDER.findall(self._includes.text_of(path))}
        return sorted(map(show, names))


def _signature(builder: Builder, call: Call) -> Signature:
    """A function's template arguments label its kernel."""
    given = {method_of(item): (item.arguments or [], scope) for item, scope in builder.calls}

    def values(method: bytes) -> list[Value]:
        return [given[method][1].value(argument) for argument in given[method][0]] if method in given else []

    def constant(method: bytes) -> str:
        written = b"".join(given[method][0]).rpartition(b":")[2] if method in given else b""
        return show(written) if re.fullmatch(rb"k\w+", written) else ""

    is_plugin = any(item.name == b"SetOperatorType" for item, _ in builder.calls)
    provider = constant(b"Provider")
    names = values(b"SetName") + ([b""] if constant(b"SetDomain") else values(b"SetDomain") or [b""])
    labels = tuple(show(target) for target in call.targets if not target.isdigit())
    match [*names, *values(b"SinceVersion"), None][:4]:
        case [bytes(operator), bytes(written), int(since), int() | None as until] if provider or is_plugin:
            domain = constant(b"SetDomain") or domain_constant(show(written))
            return Signature(provider, domain, show(operator), since, until, labels)
    raise NotKnown("a builder without a plain name, version, domain or provider")


def _in_common(forms: Sequence[KernelDef], *, is_certain: bool) -> KernelDef:
    """Of one kernel under each setting of the run-time flags. It is unknown if a flag adds it, or a constraint."""
    constraints: dict[str, frozenset[str] | None] = {}
    flagged = set()
    for name in dict.fromkeys(name for form in forms for name in form.constraints):
        known = [types for form in forms if (types := form.constraints.get(name)) is not None]
        always = frozenset.intersection(*known) if len(known) == len(forms) else None
        constraints[name] = always
        flagged |= {(name, item) for types in known for item in types - (always or frozenset())}
    is_whole = is_certain and None not in constraints.values()
    unknown = max(form.unknown for form in forms) or ("" if is_whole else "a run-time condition")
    return forms[0]._replace(constraints=constraints, unknown=unknown, flagged=frozenset(flagged))


def _strings_in(code: bytes) -> frozenset[str]:
    return frozenset(show(string[1:-1]) for string in PLAIN_STRING.findall(code))


def _call_in(text: Text, span: Span) -> Call:
    return read_call(with_plain_strings(span.of(text.code), span.of(text.data)))
