"""Finds the forward declarations of kernel classes, and every other place that names one."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kregmod.cpp.macros import call_arguments
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import Text
from kregmod.kernels.macros import SITE, Macros
from kregmod.kernels.model import Declaration, Kernel, Reference

DECLARATION = rb"\s++(\w++)\s*+(?:\(([^()]*+)\)\s*+)?;"  # what follows the keyword
_DECLARATIONS = [(keyword, re.compile(keyword + DECLARATION)) for keyword in (b"class", b"struct")]
_BEFORE = re.compile(rb"(?:(<)\s*%b|(friend\s+))?(?:\b(class|struct)\s+)?\Z" % SITE)
_ALIASING = re.compile(rb"\btypedef\b[^;]*\Z|\busing\b[\w\s:]*\Z")
_DECLARES = re.compile(rb"\s*(?:[;{:]|final\b|\Z)")
_CONTEXT = 160


def read_declarations(
    code: bytes, text: Text, outline: Outline, preprocessor: Preprocessor, macros: Macros
) -> list[Declaration]:
    found = []
    for keyword, pattern in _DECLARATIONS:
        previous = 0
        for match in pattern.finditer(code):
            start, end = match.span()
            # Most declarations follow another one, which spares the two look-ups.
            if not (previous and code[previous:start].isspace()):
                before = text.previous_code(start)
                if (before and code[before - 1] not in b";{})") or outline.body_at(start):
                    continue
            if named := macros.kernel(match[1], match[2], start):
                guards = preprocessor.guards_at(start)
                if preprocessor.guards_at(end) == guards:
                    found.append(Declaration(start, end, guards, outline.namespace_at(start), named[1], keyword))
                    previous = end
    return sorted(found)


class _Mention(NamedTuple):
    kernel: Kernel | None
    role: Literal["use", "declaration", "definition", "alias"] = "use"
    keyword: bytes = b""
    site: int = -1


def read_references(code: bytes, outline: Outline, preprocessor: Preprocessor, macros: Macros) -> Iterator[Reference]:
    """The references in `code`, in which declarations and understood entries are blank."""
    for start, end, mentions in _calls(code, macros, None, 0):
        place = (start, end, preprocessor.guards_at(start), outline.namespace_at(start))
        local = outline.body_at(start) is not None
        declared = {mention.kernel for mention in mentions if mention.role == "declaration"}
        used = {mention.kernel for mention in mentions if mention.role == "use"}
        for kernel, role, keyword, site in dict.fromkeys(mentions):
            # A macro that declares a class and then uses it defines a kernel, and needs no other declaration.
            if role == "declaration" and kernel in used:
                yield Reference(*place, kernel, "definition", keyword, local)
            elif role != "use" or kernel not in declared:
                yield Reference(*place, kernel, role, keyword, local, site)


def _calls(code: bytes, macros: Macros, origin: int | None, depth: int) -> Iterator[tuple[int, int, list[_Mention]]]:
    position = 0
    for start, name_end in macros.mentions(code):
        if start < position:
            continue
        place = start if origin is None else origin
        name = code[start:name_end]
        definitions = [macro for macro in macros.candidates(name, place) if macro.body is not None]
        takes_arguments = not definitions or definitions[0].parameters is not None
        call = call_arguments(code, name_end) if takes_arguments else None
        arguments, position = call or ([], name_end)
        if named := macros.kernel(name, b",".join(arguments) if call else None, place):
            yield start, position, [_classify(code, start, position, *named)]
        elif macros.is_class_name(name) or (definitions and takes_arguments and not call):
            yield start, position, [_Mention(None)]
        elif not definitions:
            position = name_end
        else:
            mentions = []
            for macro in definitions:
                text = None if name in macro.words else macros.expand(macro, arguments, place, depth)
                if text is None:
                    mentions.append(_Mention(None))
                    continue
                for _, _, inner in _calls(text, macros, place, depth + 1):
                    mentions += inner
            yield start, position, mentions


def _classify(code: bytes, start: int, end: int, implied: bytes, kernel: Kernel) -> _Mention:
    context = code[max(start - _CONTEXT, 0) : start]
    before = _BEFORE.search(context)
    argument, site, friend, keyword = before.groups() if before else (None, None, None, None)
    if not argument and _ALIASING.search(context):
        return _Mention(kernel, "alias")
    keyword = keyword or implied
    if keyword and not argument and not friend and _DECLARES.match(code, end):
        return _Mention(kernel, "declaration", keyword)
    return _Mention(kernel, "use", keyword, int(site or -1))
