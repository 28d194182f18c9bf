"""The macros through which a file names kernels, its forward declarations, and every other place that names one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache
from typing import Literal, NamedTuple

from kregmod.cpp.macros import Macro, MacroTable
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import WORD_BYTES, Span, Text, Words, squeeze, words_with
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
    odd_bytes = arguments.translate(None, _PLAIN)
    if odd_bytes:
        return None
    key = prefix + arguments.replace(b",", b"_")
    return b"", Kernel(key, macro, arguments)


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
        exported = []
        for macro in self.own:
            if macro.body is None:
                continue
            if macro.name in self.naming or self.is_class_name(macro.name) or self._site.search(macro.body):
                exported.append(replace(macro, span=Span(-1, -1), guards=()))
        return exported

    def is_class_name(self, name: bytes) -> bool:
        return is_class_name(name, self._patterns)

    @cached_property
    def naming(self) -> frozenset[bytes]:
        """The macros whose expansion may name a kernel class."""
        return frozenset(self.leading_to(self.is_class_name))

    def mentions(self, code: bytes) -> list[Span]:
        """Where `code` holds a class-name macro or a macro that leads to one."""
        spans = set()
        for piece in self._pieces:
            for span in words_with(code, piece):
                name = code[span.start : span.end]
                if name in self.naming or (name.isascii() and self.is_class_name(name)):
                    spans.add(span)
        return sorted(spans)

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
    mentions: list[_Mention] = []
    for macro in definitions:
        expansion = None if name in macro.words else macros.expand(macro, arguments, place, depth)
        if expansion is None:
            return _Call(start, end, [*mentions, _UNKNOWN])
        mentions += [mention for inner in _calls(expansion, macros, place, depth + 1) for mention in inner.mentions]
    return _Call(start, end, mentions)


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


def find_support_names(code: bytes, outline: Outline, template: bytes, table_type: bytes) -> list[SupportName]:
    words = Words(code)
    found = []
    for start in words.offsets(template):
        follows = _TEMPLATE_FOLLOWS.match(code, start + len(template))
        if follows and not outline.body_at(start) and _TEMPLATE_HEAD.search(_head_before(code, start)):
            found.append(SupportName(template, start, outline.namespace_at(start), bool(follows["void"])))
    for start in words.offsets(table_type):
        if not outline.body_at(start) and _TYPE_HEAD.search(_head_before(code, start)):
            found.append(SupportName(table_type, start, outline.namespace_at(start)))
    return found


def _head_before(code: bytes, offset: int) -> bytes:
    """The statement at `offset`, up to there."""
    before = code[max(offset - _LONGEST_HEAD, 0) : offset]
    return _STATEMENT_END.split(before)[-1]
