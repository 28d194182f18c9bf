"""Finds a file's helpers: the validators and policies that a migration may add or remove, and what they are made of."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from kregmod.cpp.outline import namespace_braces
from kregmod.cpp.text import Directive, Span, blanked
from kregmod.cpp.tokens import Token, texts, tokens_at, words
from kregmod.kernels.source import Source
from kregmod.workspace.closure import closure

MACRO_NAME = re.compile(rb"[A-Z][A-Z0-9_]{2,}")
# The names of the standard library that a helper may use, by the header that has them.
LIBRARY = {
    "algorithm": b"all_of any_of binary_search count find find_if is_sorted none_of".split(),
    "array": [b"array", b"to_array"],
    "cstddef": [b"size_t"],
    "cstdint": b"int32_t int64_t uint32_t uint64_t".split(),
    "iterator": [b"begin", b"end", b"size"],
    "span": [b"span"],
    "string": [b"string"],
    "string_view": [b"string_view"],
    "type_traits": b"decay_t is_same is_same_v remove_cv_t remove_reference_t type_identity_t".split(),
}
LIBRARY_NAME = re.compile(rb"\b(?:std|gsl)\s*::\s*(?:ranges\s*::\s*)?(\w+)")  # std::ranges::find gives find
# The tokens outside braces, each followed by a space, with `{` for a pair of braces.
_DEFINITION = re.compile(
    rb"""
    (?! template\ <\ >\  )
    (?P<head> (?: (?: \w+ | :: | >> | [<>,*&] | \[\ \[\ (?:maybe_unused|nodiscard)\ \]\ \] )\  )+? )
    (?<! ::\  ) (?P<name> \w+ )\x20
    (?: (?P<parameters> \(.*\) ) [^{]* \{      # a function
      | [\[={] [^,]* ;                         # one variable, or an alias
    )\x20
    """,
    re.VERBOSE,
)
_CONSTANT = re.compile(rb"\b(?:constexpr|consteval|\w*CONST(?:EXPR|EVAL)\w*)\b")
_TYPE_PARAMETER = re.compile(rb"\b(?:string|string_view|DataType)\b")
# With these, a helper may do more at run time than the compiler sees in a constant expression.
_UNJUDGED = re.compile(rb"__attribute__|__declspec|operator|(?:__builtin_)?is_constant_evaluated")
_PREDICATE = re.compile(
    rb"""
    bool\s+(\w+)\s*\(\s*                                             # bool IsSlowType(
    (?:const\s+(?:::)?std::string\s*\*|(?:const\s+)?[\w:]*\bDataType\b)  # const std::string*
    \s*(?:const\s+)?\w+\s*\)\s*(?:noexcept\s*)?\{                      # type) {
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, eq=False)
class Item:
    """A definition or declaration at namespace scope."""

    tokens: list[Token]
    outside: list[bytes]  # the tokens that are not in braces, with `{` for each pair of those
    name: bytes = b""  # empty unless it is a helper
    is_function: bool = False
    is_constant: bool = False

    @property
    def span(self) -> Span:
        return Span(self.tokens[0].offset, self.tokens[-1].offset + len(self.tokens[-1].text))

    @cached_property
    def words(self) -> set[bytes]:
        return words(self.tokens)

    @property
    def text(self) -> bytes:
        return b" ".join(texts(self.tokens))

    @property
    def is_assertion(self) -> bool:
        return self.outside[0] == b"static_assert"


def _item(tokens: list[Token], outside: list[bytes]) -> Item:
    """A helper is a constant, an alias, a constexpr function, or a function that says yes or no to a type."""
    found = _DEFINITION.fullmatch(b"".join(b'"" ' if b'"' in text else text + b" " for text in outside))
    if found and found["name"] != b"decltype" and not any(map(_UNJUDGED.fullmatch, texts(tokens))):
        head, parameters = found["head"], found["parameters"] or b""
        is_constant = _CONSTANT.search(head) is not None
        if is_constant or head == b"using " or (b"bool" in head.split() and _TYPE_PARAMETER.search(parameters)):
            return Item(tokens, outside, found["name"], bool(parameters), is_constant)
    return Item(tokens, outside)


def read_items(source: Source) -> list[Item]:
    """The items of a file, but for its tables and its declarations of kernels."""
    spans = [*namespace_braces(source.outline), *((table.start, table.end) for table in source.tables)]
    tokens = tokens_at(source.text, blanked(source.rest, spans), 0)
    items = []
    start = 0
    outside = []
    for end, token in enumerate(tokens, start=1):
        body = source.outline.body_at(token.offset)
        if body and token.offset != body.end - 1:
            continue
        outside.append(b"{" if body else token.text)
        if end == len(tokens) or _ends_item(outside, tokens[end].text):
            items.append(_item(tokens[start:end], outside))
            start, outside = end, []
    return items


def needed_for(items: Sequence[Item], names: Set[bytes]) -> list[Item]:
    """The helpers with these names, those that they name in turn, and the assertions about any of them."""
    defined = names_of(items)
    about = defaultdict(list)
    for item in items:
        subjects = {item.name}
        if item.is_assertion:  # it may reach a table of names only through a function that checks it
            subjects = item.words.union(*(checker.words for checker in items if checker.name in item.words))
        for name in subjects & defined:
            about[name].append(item)
    wanted = closure(names, lambda name: (word for item in about[name] for word in item.words))
    return sorted({item for name in wanted for item in about[name]}, key=attrgetter("span"))


def _ends_item(outside: list[bytes], following: bytes) -> bool:
    last = outside[-1]
    if last == b"{":
        return b"(" in outside and following not in (b";", b",", b")", b"{", b"(", b".", b"catch")
    if last == b")" and MACRO_NAME.fullmatch(outside[0]) and outside[1:2] == [b"("]:
        return outside.count(b"(") == outside.count(b")") and following not in (b";", b"{")
    return last == b";"


def names_of(items: Iterable[Item]) -> set[bytes]:
    return {item.name for item in items} - {b""}


def predicates_in(data: bytes) -> set[bytes]:
    """The functions defined here that take the result of a type look-up, and answer yes or no."""
    return set(_PREDICATE.findall(data))


def sets_a_macro(directive: Directive) -> bool:
    return directive.name in (b"define", b"undef") or b"_macro" in directive.body  # push_macro, pop_macro
