"""The macros through which a file names kernels, its forward declarations, and every other place that names one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache
from itertools import filterfalse
from typing import Literal, NamedTuple

from kregmod.cpp.macros import Macro, MacroTable
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import WORD_BYTES, Span, squeeze, word_offsets, words_with
from kregmod.cpp.tokens import call_arguments
from kregmod.kernels.model import Declaration, Kernel, Reference
from kregmod.workspace.memo import remembered
from kregmod.workspace.settings import ORT_CLASS_NAME_MACROS

# An expansion carries `@offset@` where a keyword would go in the #define that the text came from.
SITE = rb"(?:@(?P<site>\d+)@)?"
_SITES = re.compile(rb"@\d+@")
# The whole expansion of an alias macro: `class CLASS_NAME(a, b)`.
_ALIAS = re.compile(
    rb"""
    \s* (?: (?P<keyword> class | struct ) \s+ )?
    (?P<name> \w+ ) \s*
    (?: \( (?P<arguments> [^()]* ) \) )? \s*
    """,
    re.VERBOSE,
)
_PREFIX_LENGTH = 5
_KERNELS_REMEMBERED = 8192
_PLAIN = bytes(WORD_BYTES) + b","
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
_STATEMENT_END = re.compile(rb"[;{}]")
_LONGEST_HEAD = 400
_TYPE_HEAD = re.compile(rb"\busing\s+\Z|\btypedef\b")  # `using `
_TEMPLATE_HEAD = re.compile(rb"\btemplate\b.*[^:]\Z", re.DOTALL)  # `template <typename T> Info `
_TEMPLATE_FOLLOWS = re.compile(rb"\s*(?P<void><\s*void\s*>\s*)?\(")  # `(`, `<void>(`


def fixed_part(pattern: str) -> bytes:
    """The longest text that every name matching a `class-name-macros` pattern contains."""
    return max(pattern.split("*"), key=len).encode()


@cache
def is_class_name(name: bytes, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.decode(), pattern) for pattern in patterns)


@cache
def key_prefix(name: bytes, patterns: tuple[str, ...]) -> bytes | None:
    """What the keys of a class-name macro's kernels start with; None for any other name."""
    if not is_class_name(name, patterns):
        return None
    if is_class_name(name, (ORT_CLASS_NAME_MACROS,)):
        return b""  # ONNX Runtime's macros paste alike, so TYPED(a_b) and TWO_TYPED(a, b) name one class
    return name + b":"


@lru_cache(maxsize=_KERNELS_REMEMBERED)
def _named_kernel(prefix: bytes, macro: bytes, written: bytes) -> tuple[bytes, Kernel] | None:
    """Remembered, because a run meets each kernel in its declaration, its entry and the planned output."""
    arguments = squeeze(written)
    if arguments.translate(None, _PLAIN):
        return None
    return b"", Kernel(prefix + arguments.replace(b",", b"_"), macro, arguments)


def without_sites(text: bytes) -> bytes:
    return _SITES.sub(b"", text)


class Macros(MacroTable):
    def __init__(
        self, preprocessor: Preprocessor, patterns: tuple[str, ...], template: bytes, inherited: Sequence[Macro]
    ) -> None:
        super().__init__(preprocessor, inherited)
        self._patterns = patterns
        self._site = re.compile(rb"\b%b\s*<\s*" % template)

    def expand(self, macro: Macro, arguments: list[bytes], offset: int, depth: int) -> bytes | None:
        return super().expand(macro if macro.is_inherited else self._with_sites(macro), arguments, offset, depth)

    @remembered
    def _with_sites(self, macro: Macro) -> Macro:
        body = self._site.sub(lambda site: b"%b@%d@" % (site[0], macro.span.start + site.end()), macro.body or b"")
        return replace(macro, body=body)

    @cached_property
    def exported(self) -> list[Macro]:
        """The definitions that bear on kernels, as a file that includes this one sees them."""
        return [
            replace(macro, span=Span(-1, -1), guards=())
            for macro in self.own
            if macro.body is not None and (self.names_kernels(macro.name) or self._site.search(macro.body))
        ]

    def names_kernels(self, name: bytes) -> bool:
        """Whether it is a class-name macro, or leads to one."""
        return name in self.naming or (name.isascii() and self.is_class_name(name))

    def is_class_name(self, name: bytes) -> bool:
        return is_class_name(name, self._patterns)

    @cached_property
    def naming(self) -> frozenset[bytes]:
        """The macros whose expansion may name a kernel class."""
        return frozenset(self.leading_to(self.is_class_name))

    def mentions(self, code: bytes) -> list[Span]:
        """Where `code` holds a class-name macro or a macro that leads to one."""
        spans = {span for piece in self._pieces for span in words_with(code, piece)}
        return sorted(span for span in spans if self.names_kernels(span.of(code)))

    @cached_property
    def _pieces(self) -> set[bytes]:
        """A few shared prefixes are quicker to search for than every name."""
        return {*map(fixed_part, self._patterns), *(name[:_PREFIX_LENGTH] for name in self.naming)}

    def kernel(self, name: bytes, arguments: bytes | None, offset: int, depth: int = 0) -> tuple[bytes, Kernel] | None:
        """The class that `name(arguments)` stands for, with the keyword that an alias macro puts before it."""
        prefix = key_prefix(name, self._patterns)
        if prefix is None:
            return self._aliased_kernel(name, arguments, offset, depth)
        return None if arguments is None else _named_kernel(prefix, name, arguments)

    def _aliased_kernel(
        self, name: bytes, arguments: bytes | None, offset: int, depth: int
    ) -> tuple[bytes, Kernel] | None:
        macro = self.definition(name, offset)
        if macro is None or (macro.parameters is None) != (arguments is None):
            return None
        given = [] if arguments is None else squeeze(arguments).split(b",")
        if not self.by_name.keys().isdisjoint(given):  # the preprocessor would expand these first
            return None
        expansion = self.expand(macro, given, offset, depth)
        alias = _ALIAS.fullmatch(expansion or b"")
        if alias is None or alias["name"] == name:
            return None
        inner = self.kernel(alias["name"], alias["arguments"], offset, depth + 1)
        return inner and (alias["keyword"] or inner[0], inner[1])


def read_declarations(code: bytes, outline: Outline, macros: Macros) -> list[Declaration]:
    found = []
    for keyword, pattern in _DECLARATIONS.items():
        previous_end = 0
        for match in pattern.finditer(code):
            start, end = match.span()
            # Most declarations follow another one, which spares the look-ups.
            follows_another = previous_end > 0 and code[previous_end:start].isspace()
            if not follows_another and not _starts_outer_statement(code, outline, start):
                continue
            named = macros.kernel(match["name"], match["arguments"], start)
            guards = outline.guards_at(start)
            if named and outline.guards_at(end) == guards:
                found.append(Declaration(start, end, guards, outline.namespace_at(start), named[1], keyword))
                previous_end = end
    return sorted(found)


def _starts_outer_statement(code: bytes, outline: Outline, offset: int) -> bool:
    before = outline.text.previous_code(offset)
    return (not before or code[before - 1] in b";{})") and not outline.body_at(offset)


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


def read_references(code: bytes, outline: Outline, macros: Macros) -> Iterator[Reference]:
    """The references in `code`, in which declarations and understood entries are blank."""
    for start, end, mentions in _calls(code, macros, None, 0):
        place = start, end, outline.guards_at(start), outline.namespace_at(start)
        for kernel, role, keyword, site in _with_definitions(mentions):
            yield Reference(*place, kernel, role, keyword, bool(outline.body_at(start)), site)


def _with_definitions(mentions: list[_Mention]) -> Iterator[_Mention]:
    """A macro that declares a class and then uses it defines a kernel, and needs no other declaration."""
    declared = {mention.kernel for mention in mentions if mention.role == "declaration"}
    used = {mention.kernel for mention in mentions if mention.role == "use"}
    for mention in dict.fromkeys(mentions):
        if mention.role == "declaration" and mention.kernel in used:
            yield _Mention(mention.kernel, "definition", mention.keyword)
        elif mention.role != "use" or mention.kernel not in declared:
            yield mention


def _calls(code: bytes, macros: Macros, origin: int | None, depth: int) -> Iterator[_Call]:
    """For the text of an expansion, `origin` is the place of the outermost macro call."""
    position = 0
    for name in macros.mentions(code):
        place = name.start if origin is None else origin
        if name.start >= position and (call := _call_at(code, name, macros, place, depth)):
            position = call.end
            yield call


def _call_at(code: bytes, name_span: Span, macros: Macros, place: int, depth: int) -> _Call | None:
    """None if the name is no macro at that place."""
    start, end = name_span
    name = code[start:end]
    definitions = [macro for macro in macros.candidates(name, place) if macro.body is not None]
    takes_arguments = not definitions or definitions[0].parameters is not None
    call = call_arguments(code, end) if takes_arguments else None
    arguments, end = call or ([], end)
    if named := macros.kernel(name, b",".join(arguments) if call else None, place):
        return _Call(start, end, [_classify(code, start, end, *named)])
    if macros.is_class_name(name) or (definitions and takes_arguments and not call):
        return _Call(start, end, [_UNKNOWN])
    mentions: list[_Mention] = []
    for macro in definitions:
        expansion = None if name in macro.words else macros.expand(macro, arguments, place, depth)
        if expansion is None:
            return _Call(start, end, [*mentions, _UNKNOWN])
        mentions += [mention for inner in _calls(expansion, macros, place, depth + 1) for mention in inner.mentions]
    return _Call(start, end, mentions) if definitions else None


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


class SupportName(NamedTuple):
    """A declaration of the entry template or the table type, or the sentinel's specialization."""

    name: bytes
    start: int
    namespace: Namespace
    specialization: bool = False


def find_support_names(code: bytes, outline: Outline, table_type: bytes, template: bytes) -> list[SupportName]:
    found = []
    for name, head in ((template, _TEMPLATE_HEAD), (table_type, _TYPE_HEAD)):
        for start in filterfalse(outline.body_at, word_offsets(code, name)):
            follows = _TEMPLATE_FOLLOWS.match(code, start + len(name))
            before = _STATEMENT_END.split(code[max(start - _LONGEST_HEAD, 0) : start])[-1]
            if (follows or head is _TYPE_HEAD) and head.search(before):
                found.append(SupportName(name, start, outline.namespace_at(start), bool(follows and follows["void"])))
    return found
