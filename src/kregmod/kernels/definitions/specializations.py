"""Finds the specializations of the entry template in the expansions of one macro call."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, any_of, shared_guards
from kregmod.cpp.expansion import ExpansionError
from kregmod.cpp.macros import PAINT
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import WORD, Text, squeeze
from kregmod.cpp.variants import Variant
from kregmod.kernels.model import Kernel
from kregmod.kernels.names.macros import is_class_name, key_prefix

_PLAIN_ARGUMENTS = re.compile(rb"[\w,]+")
_PASTED_NAME = re.compile(
    rb"""(?P<provider> [A-Za-z0-9]+ ) _ (?P<operator> \w+ ) _ (?P<domain> [A-Za-z0-9]+ )   # kCpu_Abs_kOnnxDomain
         _ver (?P<since> \d+ ) (?: _ (?P<until> \d+ ) )? (?: _ (?P<types> \w+ ) )?         # _ver6_12_float
    """,
    re.VERBOSE,
)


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
    found: dict[tuple[Kernel, Namespace], list[Specialization]] = defaultdict(list)
    for variant in variants:
        for item in dict.fromkeys(_in_variant(variant, template, patterns)):
            found[item.kernel, item.inner].append(item._replace(guards=variant.guards))
    merged = []
    for (kernel, inner), items in found.items():
        stacks = [item.guards for item in items]
        guards = () if len(items) == len(variants) else _either(stacks)
        registers_itself = all(item.registers_itself for item in items)
        builders = tuple(builder for item in items for builder in item.builders)
        merged.append(Specialization(kernel, inner, guards, registers_itself, builders, items[0].implementation))
    return merged


def _either(stacks: list[Guards]) -> Guards:
    """Goes by the guards' spelling alone, whereas `implication.either` searches for what they mean."""
    if len(stacks) == 1:
        return stacks[0]
    shared = shared_guards(stacks)
    rests = []
    for guards in stacks:
        rest = [guard for guard in guards if guard not in shared]
        rests.append(tuple(rest))
    return (*shared, any_of(rests))


def _in_variant(variant: Variant, template: bytes, patterns: tuple[str, ...]) -> list[Specialization]:
    """Each has the builder of the call of ONNX Runtime's macro that made it."""
    found = list(_in_text(variant.text, template, patterns))
    for number, arguments in enumerate(variant.calls if len(variant.calls) == len(found) else ()):
        is_its_own = len(found) == 1 or found[number].kernel.arguments.endswith(b"," + arguments[0])
        first = next((place for place, argument in enumerate(arguments) if b"(" in argument), None)
        if is_its_own and first:
            builder = b" ".join(arguments[first].replace(PAINT, b"").split())
            implementation = squeeze(b",".join(arguments[first + 1 :]).replace(PAINT, b""))
            found[number] = found[number]._replace(builders=((builder, variant.guards),), implementation=implementation)
    return found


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
    outline = _outline(text) if defined and b"namespace" in text else None
    for offset, kernel, qualifier in defined:
        opened = outline.namespace_at(offset) if outline else ()
        yield Specialization(kernel, opened + qualifier, (), kernel in used)


def _is_declaration(text: bytes, offset: int) -> bool:
    statement = text[max(text.rfind(b";", 0, offset), text.rfind(b"}", 0, offset), 0) : offset]
    return b"template" in statement and b"(" not in statement


def _outline(expansion: bytes) -> Outline:
    text = Text(expansion.removesuffix(b"{"))
    return Outline(text, Preprocessor(text))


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
    kind = b""
    if parts["until"]:
        kind += b"VERSIONED_"
    if parts["types"]:
        kind += b"TYPED_"
    return Kernel(arguments.replace(b",", b"_"), b"ONNX_OPERATOR_%bKERNEL_CLASS_NAME" % kind, arguments)
