"""Reads the kernel definitions of one translation unit."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, can_hold, either, joined
from kregmod.cpp.expansion import LIMIT_EXCEEDED, ExpansionError, Variant, calls_with, spellings
from kregmod.cpp.includes import Include
from kregmod.cpp.macros import PAINT, Macro, read_macros
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import WORD, Span, Text, Unreadable, end_of, one_line, squeeze, with_plain_strings
from kregmod.kernels.definitions.macros import TreeMacros, UnitMacros, with_pieces
from kregmod.kernels.definitions.model import Definition, FileDefinitions, Unknown, unknown_at
from kregmod.kernels.model import Kernel, signature_of
from kregmod.kernels.names.references import is_class_name, key_prefix
from kregmod.workspace.grouping import by_key

_PLAIN_ARGUMENTS = re.compile(rb"[\w,]+")
_PASTED_NAME = re.compile(
    rb"""(?P<provider> [A-Za-z0-9]+ ) _ (?P<operator> \w+ ) _ (?P<domain> [A-Za-z0-9]+ )   # kCpu_Abs_kOnnxDomain
         _ver (?P<since> \d+ ) (?: _ (?P<until> \d+ ) )? (?: _ (?P<types> \w+ ) )?         # _ver6_12_float
    """,
    re.VERBOSE,
)
_REST_OF_HEAD = re.compile(rb"\s*(?:<[^{};]*)?\{")  # after the template's name, or a macro that gives only the head
_MOST_FRAGMENTS = 2_000
_DEEPEST_FRAGMENT = 100


class Specialization(NamedTuple):
    kernel: Kernel
    inner: Namespace  # the namespaces that the expansion itself opens, or that qualify the class
    guards: Guards
    registers_itself: bool
    builders: tuple[tuple[bytes, Guards], ...] = ()
    implementation: bytes = b""


@cache
def _mention(template: bytes) -> re.Pattern[bytes]:
    return re.compile(
        rb"""%b \s* < \s* (?: (?:class|struct) \s+ )?                        # BuildKernelCreateInfo<class
             (?P<qualifier> (?: \w* \s* :: \s* )* )                           # cuda::
             (?P<name> \w+ ) \s* (?: \( (?P<arguments> [^()]* ) \) \s* )? >   # CLASS_NAME(kEp, kDomain, 1, Abs)>
             (?P<body> \s* \( [^(){};]* \) [\w\s:>-]* \{ )?                   # () {
        """
        % template,
        re.VERBOSE,
    )


def specializations(variants: Sequence[Variant], template: bytes, patterns: tuple[str, ...]) -> list[Specialization]:
    """What every variant defines has no guards of its own."""
    if len(variants) == 1:
        return _in_variant(variants[0], template, patterns)
    found = by_key(
        (item[:2], item._replace(guards=variant.guards))
        for variant in variants
        for item in dict.fromkeys(_in_variant(variant, template, patterns))
    )
    merged = []
    for items in found.values():
        guards = () if len(items) == len(variants) else either(item.guards for item in items)
        registers_itself = all(item.registers_itself for item in items)
        builders = tuple(builder for item in items for builder in item.builders)
        merged.append(items[0]._replace(guards=guards, registers_itself=registers_itself, builders=builders))
    return merged


def _in_variant(variant: Variant, template: bytes, patterns: tuple[str, ...]) -> list[Specialization]:
    """Each has the builder of the call of ONNX Runtime's macro that made it."""
    found = list(_in_text(variant.text, template, patterns))
    for number, arguments in enumerate(variant.calls if len(variant.calls) == len(found) else ()):
        is_its_own = len(found) == 1 or found[number].kernel.arguments.endswith(b"," + arguments[0])
        first = _place_of_builder(arguments)
        if is_its_own and first:
            builder = one_line(arguments[first].replace(PAINT, b""))
            implementation = squeeze(b",".join(arguments[first + 1 :]).replace(PAINT, b""))
            found[number] = found[number]._replace(builders=((builder, variant.guards),), implementation=implementation)
    return found


def _place_of_builder(arguments: list[bytes]) -> int | None:
    """It is the first call, or else a macro or a variable that follows the provider."""
    for place, (before, argument) in enumerate(pairwise(arguments), 1):
        if b"(" in argument or before.endswith(b"ExecutionProvider"):
            return place
    return None


def _in_text(text: bytes, template: bytes, patterns: tuple[str, ...]) -> Iterator[Specialization]:
    defined = []
    used = set()
    for mention in _mention(template).finditer(text):
        kernel = _kernel(mention["name"], mention["arguments"], patterns)
        if kernel is None:
            if mention["body"] and mention["arguments"] and is_class_name(mention["name"], patterns):
                raise ExpansionError(f"the arguments of {mention['name'].decode()} make no name")
            continue
        if mention["body"]:
            defined.append((mention.start(), kernel, tuple(WORD.findall(mention["qualifier"]))))
        elif not _is_declaration(text, mention.start()):
            used.add(kernel)
    outline = Outline(Preprocessor(Text(text.removesuffix(b"{")))) if defined and b"namespace" in text else None
    for offset, kernel, qualifier in defined:
        opened = outline.namespace_at(offset) if outline else ()
        yield Specialization(kernel, opened + qualifier, (), kernel in used)


def _is_declaration(text: bytes, offset: int) -> bool:
    statement = text[max(text.rfind(b";", 0, offset), text.rfind(b"}", 0, offset), 0) : offset]
    return b"template" in statement and b"(" not in statement


def _kernel(name: bytes, arguments: bytes | None, patterns: tuple[str, ...]) -> Kernel | None:
    if arguments is None:
        return _from_identifier(name)
    arguments = squeeze(arguments)
    prefix = key_prefix(name, patterns)
    if prefix is None or not _PLAIN_ARGUMENTS.fullmatch(arguments):
        return None
    return Kernel(prefix + arguments.replace(b",", b"_"), name, arguments)


def _from_identifier(identifier: bytes) -> Kernel | None:
    """The kernel of a class whose name is written out, or pasted without a class-name macro."""
    parts = _PASTED_NAME.fullmatch(identifier)
    if not parts:
        return None
    arguments = b",".join(filter(None, parts.group("provider", "domain", "since", "until", "types", "operator")))
    kind = (b"VERSIONED_" if parts["until"] else b"") + (b"TYPED_" if parts["types"] else b"")
    return Kernel(arguments.replace(b",", b"_"), b"ONNX_OPERATOR_%bKERNEL_CLASS_NAME" % kind, arguments)


class _File(NamedTuple):
    """The unit's own file, or a fragment with what holds where it is included."""

    path: str
    directives: Preprocessor
    outline: Outline
    code: bytes  # the outline's, without line splices
    spelled: bytes  # the same, with the strings of one word that a builder has
    namespace: Namespace
    guards: Guards

    def guards_at(self, offset: int) -> Guards:
        return joined(self.guards, self.directives.build_guards_at(offset))

    def namespace_at(self, offset: int) -> Namespace:
        return self.namespace + self.outline.namespace_at(offset)


class _GivenUp(Exception):
    """A limit is reached, and the gap is recorded."""


class Unit:
    def __init__(self, tree: TreeMacros, path: str, data: bytes) -> None:
        self._tree = tree
        self._includes = tree.includes
        self.macros = UnitMacros(tree, len(data))
        self._definitions: list[Definition] = []
        self._gaps: list[Unknown] = []
        self._open: list[str] = []
        self._fragments: list[str] = []
        with suppress(_GivenUp):
            self._read(path, data, (), ())

    def result(self) -> FileDefinitions:
        return FileDefinitions(self._definitions, list(dict.fromkeys(self._gaps)), frozenset(self._fragments))

    def _read(self, path: str, data: bytes, namespace: Namespace, guards: Guards) -> None:
        try:
            directives = Preprocessor(Text(data))
            outline = Outline(directives)
        except Unreadable as problem:
            self._gaps.append(unknown_at(problem, path, data))
            return
        code = outline.structure.replace(b"\\", b" ")
        file = _File(path, directives, outline, code, with_plain_strings(code, data), namespace, guards)
        self._open.append(path)
        known = len(self._definitions)
        for _, event in self._events(file):
            if isinstance(event, Macro):
                self.macros.define(event, file.guards)
            elif isinstance(event, Span):
                self._call(file, event)
            else:
                self._include(file, event)
        self._open.pop()
        self._note_hidden_branches(file)
        if len(self._definitions) > known and (test := directives.second_test()):
            self._gap(file, test.start, "unparsable", "this #if tests a macro that has changed since an earlier one")

    def _events(self, file: _File) -> list[tuple[int, Macro | Include | Span]]:
        macros = read_macros(file.directives)
        self.macros.expect(macros)
        events: list[tuple[int, Macro | Include | Span]] = [(macro.span.start, macro) for macro in macros]
        for include in self._includes.among(file.directives.text.directives, file.path):
            events.append((include.directive.start, include))
            for path in include.headers:
                if not self._includes.is_guarded(path):
                    self.macros.expect(self._includes.skim(path).macros)
        for call in calls_with(file.code, file.outline.bodies, with_pieces(self.macros.defining)):
            events.append((call.start, call))
        return sorted(events, key=itemgetter(0))

    def _include(self, file: _File, include: Include) -> None:
        offset = include.directive.start
        if not include.spelling and not file.outline.body_at(offset):
            self._gap(file, offset, "unparsable", "a macro says which file this includes")
        for path in include.headers:
            self.macros.include(path, file.guards_at(offset))
            if file.outline.body_at(offset) or not self._is_fragment(path):
                continue
            if path in self._open:
                cycle = " includes ".join([*self._open[self._open.index(path) :], path])
                self._gap(file, offset, "include-cycle", f"{cycle}, and no include guard ends that")
                continue
            self._fragments.append(path)
            if len(self._fragments) > _MOST_FRAGMENTS or len(self._open) > _DEEPEST_FRAGMENT:
                self._gap(file, offset, "limit-exceeded", "files without an include guard are included without bounds")
                raise _GivenUp
            self._read(path, self._includes.read(path), file.namespace_at(offset), file.guards_at(offset))

    def _is_fragment(self, path: str) -> bool:
        """Whether an included file has to be read in place, because its meaning may depend on the includer."""
        if not self._includes.is_guarded(path):
            return True
        if path in self._fragments or path in self._open:
            return False
        return any(name in self._includes.text_of(path) for name in self.macros.own_defining)

    def _call(self, file: _File, call: Span) -> None:
        guards = file.guards_at(call.start)
        if not can_hold(guards):
            if all(can_hold((guard,)) for guard in guards):  # unless a directive between them changes a macro
                self._gap(file, call.start, "unparsable", "the #ifs around this macro call contradict each other")
            return
        try:
            self._define(file, call, guards)
        except Unreadable as problem:
            if problem.path:
                self._gaps.append(unknown_at(problem, problem.path, self._includes.text_of(problem.path)))
                return
            self._gap(file, call.start, problem.code, f"this macro call cannot be expanded: {problem.cause}")
            if problem.code == LIMIT_EXCEEDED:
                raise _GivenUp from None

    def _define(self, file: _File, call: Span, guards: Guards) -> None:
        variants = []
        whole = Span(call.start, end_of(_REST_OF_HEAD, file.code, call.end))
        for text, chosen, _ in spellings(file.spelled, whole, file.directives):
            if can_hold(guards + chosen):
                for variant in self.macros.expand(text, joined(guards, chosen)):
                    variants.append(variant._replace(guards=joined(chosen, variant.guards)))
        position = file.directives.text.position(call.start)
        for item in specializations(variants, self._tree.template, self._tree.class_name_macros):
            if macro := _outside_macro(item.kernel):
                self._gap(file, call.start, "unknown-macro", macro)
                continue
            definition = Definition(
                path=file.path,
                position=position,
                namespace=_inside(file.namespace_at(call.start), item.inner),
                guards=joined(guards, item.guards),
                kernel=item.kernel,
                signature=signature_of(item.kernel),
                identifier=self.macros.identifier(item.kernel),
                registers_itself=item.registers_itself,
                builders=item.builders,
                implementation=item.implementation,
            )
            self._definitions.append(definition)
        for name in self.macros.unknown_calls(variants):
            self._gap(file, call.start, "unknown-macro", name.decode())

    def _note_hidden_branches(self, file: _File) -> None:
        """Of #if branches that each open a bracket, the outline keeps one."""
        code = file.directives.text.code
        if code == file.outline.structure:
            return
        for conditional in file.directives.conditionals:
            for _, body in conditional.branches():
                is_hidden = file.outline.structure[body.start : body.end].isspace()
                may_define = is_hidden and not self.macros.defining.isdisjoint(WORD.findall(code, *body))
                if may_define and can_hold(file.guards_at(body.start)):
                    cause = "this #if branch leaves a bracket open, so only the first branch is read"
                    self._gap(file, body.start, "unparsable", cause)

    def _gap(self, file: _File, offset: int, code: str, cause: str) -> None:
        self._gaps.append(Unknown(file.path, file.directives.text.position(offset), code, cause))


def _inside(outer: Namespace, inner: Namespace) -> Namespace:
    """In `a::b`, the qualifier `a::c` means `a::c`."""
    if inner and inner[0] in outer:
        return outer[: outer.index(inner[0])] + inner
    return outer + inner


def _outside_macro(kernel: Kernel) -> str | None:
    """An argument that looks like a macro of the command line, or of a header outside the tree."""
    provider, domain, operator, _, _, types = kernel.signature
    suspects = [provider, domain, *types, operator if "_" in operator else ""]
    return next((word for word in suspects if word.isupper() and not any(map(str.isdigit, word))), None)
