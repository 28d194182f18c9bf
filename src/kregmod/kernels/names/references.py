"""Finds the forward declarations of kernel classes, and every other place that names one."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kregmod.cpp.macros import Macro
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.spans import Span
from kregmod.cpp.text import Text
from kregmod.cpp.tokens import call_arguments
from kregmod.kernels.model import Declaration, Kernel, Reference
from kregmod.kernels.names.macros import SITE, Macros

# What follows the keyword in `class CLASS_NAME(a, b);`.
DECLARATION = rb"""(?x:
    \s++ (?P<name> \w++ ) \s*+
    (?: \( (?P<arguments> [^()]*+ ) \) \s*+ )?
    ;
)"""
# One pattern for each keyword, because a fixed first word is searched for much faster.
_DECLARATIONS = {b"class": re.compile(b"class" + DECLARATION), b"struct": re.compile(b"struct" + DECLARATION)}
# What stands directly before the name of a class: `<class `, `friend struct `, or nothing.
_BEFORE = re.compile(
    rb"""
    (?: (?P<argument> < ) \s* %b | (?P<friend> friend \s+ ) )?
    (?: \b (?P<keyword> class | struct ) \s+ )?
    \Z
    """
    % SITE,
    re.VERBOSE,
)
# `typedef Other ` or `using ns::`, at the end of the text.
_ALIASING = re.compile(rb"\b typedef \b [^;]* \Z  |  \b using \b [\w\s:]* \Z", re.VERBOSE)
_DECLARES = re.compile(rb"\s*(?:[;{:]|final\b|\Z)")  # the ` {` of `class A {`
_CONTEXT = 160


def read_declarations(
    code: bytes, text: Text, outline: Outline, preprocessor: Preprocessor, macros: Macros
) -> list[Declaration]:
    found = []
    for keyword, pattern in _DECLARATIONS.items():
        previous_end = 0
        for match in pattern.finditer(code):
            start, end = match.span()
            # Most declarations follow another one, which spares the look-ups.
            follows_another = previous_end > 0 and code[previous_end:start].isspace()
            if not follows_another and not _starts_outer_statement(code, text, outline, start):
                continue
            named = macros.kernel(match["name"], match["arguments"], start)
            guards = preprocessor.guards_at(start)
            if named and preprocessor.guards_at(end) == guards:
                _, kernel = named
                found.append(Declaration(start, end, guards, outline.namespace_at(start), kernel, keyword))
                previous_end = end
    return sorted(found)


def _starts_outer_statement(code: bytes, text: Text, outline: Outline, offset: int) -> bool:
    before = text.previous_code(offset)
    if before and code[before - 1] not in b";{})":
        return False
    return outline.body_at(offset) is None


class _Mention(NamedTuple):
    kernel: Kernel | None
    role: Literal["use", "declaration", "definition", "alias"] = "use"
    keyword: bytes = b""
    site: int = -1


_UNKNOWN = _Mention(None)


class _Call(NamedTuple):
    """A macro call, with the kernel classes that its whole expansion names."""

    start: int
    end: int
    mentions: list[_Mention]


def read_references(code: bytes, outline: Outline, preprocessor: Preprocessor, macros: Macros) -> Iterator[Reference]:
    """The references in `code`, in which declarations and understood entries are blank."""
    for call in _calls(code, macros, None, 0):
        guards = preprocessor.guards_at(call.start)
        namespace = outline.namespace_at(call.start)
        local = outline.body_at(call.start) is not None
        for kernel, role, keyword, site in _with_definitions(call.mentions):
            yield Reference(call.start, call.end, guards, namespace, kernel, role, keyword, local, site)


def _with_definitions(mentions: list[_Mention]) -> Iterator[_Mention]:
    """A macro that declares a class and then uses it defines a kernel, and needs no other declaration."""
    declared = set()
    used = set()
    for mention in mentions:
        if mention.role == "declaration":
            declared.add(mention.kernel)
        elif mention.role == "use":
            used.add(mention.kernel)
    for mention in dict.fromkeys(mentions):
        if mention.role == "declaration" and mention.kernel in used:
            yield _Mention(mention.kernel, "definition", mention.keyword)
        elif mention.role != "use" or mention.kernel not in declared:
            yield mention


def _calls(code: bytes, macros: Macros, origin: int | None, depth: int) -> Iterator[_Call]:
    """For the text of an expansion, `origin` is the place of the outermost macro call."""
    position = 0
    for name in macros.mentions(code):
        if name.start < position:
            continue
        place = name.start if origin is None else origin
        call = _call_at(code, name, macros, place, depth)
        if call:
            position = call.end
            yield call


def _call_at(code: bytes, name_span: Span, macros: Macros, place: int, depth: int) -> _Call | None:
    """None if the name is no macro at that place."""
    start, end = name_span
    name = code[start:end]
    definitions = [macro for macro in macros.candidates(name, place) if macro.body is not None]
    takes_arguments = not definitions or definitions[0].parameters is not None
    call = call_arguments(code, end) if takes_arguments else None
    arguments: list[bytes] = []
    if call:
        arguments, end = call
    named = macros.kernel(name, b",".join(arguments) if call else None, place)
    if named:
        implied_keyword, kernel = named
        return _Call(start, end, [_classify(code, start, end, implied_keyword, kernel)])
    if macros.is_class_name(name):
        return _Call(start, end, [_UNKNOWN])
    if not definitions:
        return None
    if takes_arguments and call is None:
        return _Call(start, end, [_UNKNOWN])
    mentions = []
    for macro in definitions:
        mentions += _expansion_mentions(macro, arguments, macros, place, depth)
    return _Call(start, end, mentions)


def _expansion_mentions(macro: Macro, arguments: list[bytes], macros: Macros, place: int, depth: int) -> list[_Mention]:
    if macro.name in macro.words:
        return [_UNKNOWN]
    expansion = macros.expand(macro, arguments, place, depth)
    if expansion is None:
        return [_UNKNOWN]
    mentions = []
    for call in _calls(expansion, macros, place, depth + 1):
        mentions += call.mentions
    return mentions


def _classify(code: bytes, start: int, end: int, implied_keyword: bytes, kernel: Kernel) -> _Mention:
    context = code[max(start - _CONTEXT, 0) : start]
    before = _BEFORE.search(context)
    assert before  # the pattern matches the empty text
    if not before["argument"] and _ALIASING.search(context):
        return _Mention(kernel, "alias")
    keyword = before["keyword"] or implied_keyword
    stands_alone = not before["argument"] and not before["friend"]
    if keyword and stands_alone and _DECLARES.match(code, end):
        return _Mention(kernel, "declaration", keyword)
    return _Mention(kernel, "use", keyword, int(before["site"] or -1))
