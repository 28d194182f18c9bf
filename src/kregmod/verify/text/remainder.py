"""Everything in a file that the compiler does not judge. It must be the same tokens in both versions."""

from __future__ import annotations

from collections.abc import Mapping

from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.preprocessor import directive_token
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import WORD, Directive, Span, blank, show
from kregmod.cpp.tokens import Token, code_tokens, has_directives, punctuation, texts, words
from kregmod.kernels.chains import later_terms, unwrapped
from kregmod.verify.text.parts import MigratedParts, is_statement
from kregmod.verify.text.versions import MACRO_NAME, Item, Version, namespace_braces, split_items

_BRANCHES = (b"#if ", b"#elif ", b"#else")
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


def remainder(parts: MigratedParts, numbers: Mapping[int, int]) -> list[Token]:
    """`numbers` has, for the offset of each use of a table, the number that it shares with its counterpart."""
    source = parts.source
    code = bytearray(source.text.code)
    for span in _judged_spans(parts):
        blank(code, *span)
    tokens = []
    for usage in parts.usages:
        # Outside a function, the name may be a declaration that other files link to.
        if usage.is_use and usage.span.start in numbers and source.outline.body_at(usage.span.start):
            start = _qualified_start(parts, usage.span.start)
            blank(code, start, usage.span.end)
            tokens.append(Token(b"%b %d" % (TABLE, numbers[usage.span.start]), start))
    for cuts in later_terms(parts.tests).values():
        for cut in cuts:
            blank(code, *cut)
    for test in parts.tests:
        blank(code, *_with_parentheses(code, test.terms[0].span))
        operand = texts(code_tokens(source.text, span_of(unwrapped(test.terms[0].operand))))
        written = [b"!"] * test.negated + [b"a test of", *operand, b"the end of a test"]
        tokens += [Token(text, test.start) for text in written]
    tokens += code_tokens(source.text, Span(0, len(code)), bytes(code))
    for directive in source.text.directives:
        if not is_judged(parts, directive):
            tokens.append(_directive(parts, directive))
    tokens.sort(key=lambda token: token.offset)
    tokens = _without_empty_branches(_without_keywords(parts, tokens))
    return _with_namespaces(parts, with_plain_loops(parts.version, tokens))


def _with_parentheses(code: bytearray, span: Span) -> Span:
    before, after = code[: span.start].rstrip(), code[span.end :].lstrip()
    if before.endswith(b"(") and after.startswith(b")"):
        return _with_parentheses(code, Span(len(before) - 1, len(code) - len(after) + 1))
    return span


def _judged_spans(parts: MigratedParts) -> list[Span]:
    source = parts.source
    spans = list(parts.assertions)
    for item in parts.own_helpers:
        spans.append(item.span)
    for table in source.tables:
        if table.function is None or is_statement(source, table.start):
            spans.append(Span(table.start, table.end))
    if source.tables:
        for declaration in source.declarations:
            spans.append(Span(declaration.start, declaration.end))
    if _has_plain_namespaces(parts):
        spans += namespace_braces(source.outline)
    return spans


def _has_plain_namespaces(parts: MigratedParts) -> bool:
    """Whether it is enough to know the namespace of each token, however often that is closed and opened."""
    outline = parts.source.outline
    has_inline = any(block.inline for block in outline.blocks)
    return outline.doubtful_from == len(parts.source.text.data) and not has_inline


def _qualified_start(parts: MigratedParts, offset: int) -> int:
    text = parts.source.text
    for _ in text.qualifier_before(offset):
        offset = text.previous_code(offset) - 1
    return offset


def is_judged(parts: MigratedParts, directive: Directive) -> bool:
    if directive.name in (b"define", b"undef"):
        name = directive.body.replace(b"(", b" ").split()[:1]
        return bool(parts.table_macros.intersection(name))
    return directive in parts.check_headers or directive in parts.library_includes


def _directive(parts: MigratedParts, directive: Directive) -> Token:
    """A wrapper macro may have gained `class`. The skeleton has a usage wherever code uses one."""
    token = directive_token(parts.source.text, directive)
    spelling = token.text
    if directive.name == b"define" and parts.source.tables:
        opening = parts.source.template + b" < "
        for keyword in (b"class ", b"struct "):
            spelling = spelling.replace(opening + keyword, opening)
    return Token(spelling, token.offset)


def _without_keywords(parts: MigratedParts, tokens: list[Token]) -> list[Token]:
    """Drops the `class` before a kernel that has a usage."""
    compared = set()
    for usage in parts.usages:
        if usage.expression.startswith((b"class ", b"struct ")):
            compared.add(usage.span.start)
    kept: list[Token] = []
    for token in tokens:
        if token.offset in compared and texts(kept[-2:]) in ([b"<", b"class"], [b"<", b"struct"]):
            kept.pop()
        kept.append(token)
    return kept


def _without_empty_branches(tokens: list[Token]) -> list[Token]:
    """An `#if` that held only tables or declarations goes with them."""
    kept: list[Token] = []
    for token in tokens:
        emptied = False
        while token.text == b"#endif" and not emptied and kept[-1].text.startswith(_BRANCHES):
            emptied = kept.pop().text.startswith(b"#if ")
        if not emptied:
            kept.append(token)
    return kept


def _with_namespaces(parts: MigratedParts, tokens: list[Token]) -> list[Token]:
    """Puts a mark before each token that is in another namespace than the one before it."""
    marked = []
    current: Namespace = ()
    for token in tokens:
        if not token.text.startswith((*_BRANCHES, b"#endif", b"#define", b"#undef")):
            namespace = parts.source.outline.namespace_at(token.offset)
            if namespace != current:
                marked.append(Token(b"# in " + show_namespace(namespace).encode(), token.offset))
                current = namespace
        marked.append(token)
    return marked


def first_difference(before: MigratedParts, old: list[Token], after: MigratedParts, new: list[Token]) -> str | None:
    """Says where two remainders differ, if they do."""
    if texts(old) == texts(new):
        return None
    if in_canonical_order(before.version, old) == in_canonical_order(after.version, new):
        return None
    index = 0
    while index < min(len(old), len(new)) and old[index].text == new[index].text:
        index += 1
    offset = new[index].offset if index < len(new) else max(len(after.source.text.data) - 1, 0)
    was = _excerpt(before, old, index)
    if index < len(old):
        was += f" (line {before.source.text.position(old[index].offset)[0]})"
    now = _excerpt(after, new, index)
    return f"{after.version.place(offset)}: this is no part of a migration: {now}, where the base has {was}"


def _excerpt(parts: MigratedParts, tokens: list[Token], index: int) -> str:
    if index == len(tokens):
        return "nothing"
    text = parts.source.text
    offset = tokens[index].offset
    line = f"`{show(text.data[text.line_start(offset) : text.line_end(offset)])[:100]}`"
    return line + show(tokens[index].text).replace("#", "", 1) if tokens[index].text.startswith(b"# in ") else line


def in_canonical_order(version: Version, tokens: list[Token]) -> list[list[bytes]]:
    """The items of a remainder, in an order that is the same for all harmless rearrangements."""
    ordered = []
    functions: list[Item] = []
    for item in split_items(tokens, version.source.outline):
        if item.is_function and not item.has_directives and item.name not in version.macros:
            functions.append(item)
        else:
            ordered += _sorted_by_depth(version, functions)
            ordered.append(texts(item.tokens))
            functions = []
    return ordered + _sorted_by_depth(version, functions)


def _sorted_by_depth(version: Version, functions: list[Item]) -> list[list[bytes]]:
    """A function lies deeper than each earlier one that it names, or that names it."""
    defined_at: dict[bytes, int] = {}
    named_at: dict[bytes, int] = {}
    rows = []
    for function in functions:
        named = function.words | version.macros.words(function.words)
        depth = named_at.get(function.name, 0) + 1
        for word in named:
            depth = max(depth, defined_at.get(word, 0) + 1)
        defined_at[function.name] = depth
        for word in named:
            named_at[word] = max(named_at.get(word, 0), depth)
        rows.append((depth, texts(function.tokens)))
    return [written for _, written in sorted(rows)]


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
