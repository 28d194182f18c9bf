"""Gives the loops over a table one spelling, whatever their variable is called."""

from __future__ import annotations

from kregmod.cpp.text import WORD
from kregmod.cpp.tokens import Token, has_directives, punctuation, texts, words
from kregmod.verify.text.items import MACRO_NAME
from kregmod.verify.text.versions import Version

TABLE = b"the table"  # starts the token that stands for a use of a table
_LONGEST_HEAD = 8
_KEYWORD_LIST = b"""
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class
    co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default
    delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t while xor
    xor_eq
"""
_KEYWORDS = frozenset(_KEYWORD_LIST.split())


def with_plain_loops(version: Version, tokens: list[Token]) -> list[Token]:
    result = list(tokens)
    dropped: set[int] = set()
    for index, token in enumerate(tokens):
        if token.text.startswith(TABLE) and texts(tokens[index - 1 : index + 2 : 2]) == [b":", b")"]:
            dropped.update(_rename(version, result, index))
    for index in sorted(dropped, reverse=True):
        del result[index]
    return result


def _rename(version: Version, tokens: list[Token], table: int) -> range:
    """Renames the variable in `for (auto& entry : table)`. Returns where its type stands, if that does not matter."""
    variable = table - 2
    name = tokens[variable].text
    start = variable
    while start > max(variable - _LONGEST_HEAD, 2) and tokens[start - 1].text != b"(":
        start -= 1
    if not _is_a_name(name) or texts(tokens[start - 2 : start]) != [b"for", b"("]:
        return range(0)
    body = range(table + 2, _statement_end(tokens, table + 2))
    inside = tokens[body.start : body.stop]
    has_branches = has_directives(inside) and not _is_balanced(version, inside)
    if has_branches or name in version.macros or name in version.macros.words(words(inside)):
        return range(0)
    only_called = True
    for index in body:
        if tokens[index].text == name and tokens[index - 1].text not in (b".", b"->", b"::"):
            tokens[index] = Token(b"the entry of " + tokens[table].text, tokens[index].offset)
            only_called = only_called and texts(tokens[index + 1 : index + 3]) == [b"(", b")"]
    tokens[variable] = Token(b"the entry", tokens[variable].offset)
    return range(start, variable) if only_called and _is_plain_type(version, tokens[start:variable]) else range(0)


def _is_a_name(text: bytes) -> bool:
    """Names in capitals or with two underscores in front may be macros of a header outside the tree."""
    is_reserved = text in _KEYWORDS or text.startswith(b"__") or MACRO_NAME.fullmatch(text)
    return bool(WORD.fullmatch(text)) and not text[:1].isdigit() and not is_reserved


def _is_plain_type(version: Version, tokens: list[Token]) -> bool:
    """Whether it holds or refers to an entry of a constant table."""
    written = b" ".join(texts(tokens))
    if written == b"auto &":  # only `auto` takes the table's `const` by itself
        return True
    written = written.replace(version.source.table_type, b"auto")
    return written in (b"auto", b"const auto", b"const auto &", b"auto const &")


def _is_balanced(version: Version, tokens: list[Token]) -> bool:
    """Whether the braces that were counted are those of one configuration."""
    return version.source.outline.closing.get(tokens[0].offset) == tokens[-1].offset


def _statement_end(tokens: list[Token], start: int) -> int:
    shape = b"".join(token.text if len(token.text) == 1 else b"x" for token in tokens)  # one byte for each token
    for index, text, depth in punctuation(shape, start, len(shape), b"()[]{}"):
        if depth <= 0 and text in (b";", b"}"):
            is_block = tokens[start].text == b"{"
            if is_block or not _goes_on(tokens[start].text, text, texts(tokens[index + 1 : index + 2])):
                return index + 1
    return len(tokens)


def _goes_on(first: bytes, last: bytes, following: list[bytes]) -> bool:
    """Whether a statement without braces of its own continues after a `;` or a `}`."""
    if following in ([b"else"], [b"catch"]) or (first == b"do" and following == [b"while"]):
        return True
    return last == b"}" and first not in (b"if", b"for", b"while", b"switch", b"try")
