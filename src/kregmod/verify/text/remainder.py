"""Everything in a file that the compiler does not judge. It must be the same tokens in both versions."""

from __future__ import annotations

from collections.abc import Mapping

from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.preprocessor import directive_token
from kregmod.cpp.spans import Directive, Span, blank
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import show
from kregmod.cpp.tokens import Token, code_tokens, texts
from kregmod.kernels.chains import later_terms, unwrapped
from kregmod.verify.text.account import Account, is_statement
from kregmod.verify.text.items import Item, namespace_braces, split_items
from kregmod.verify.text.loops import TABLE, with_plain_loops
from kregmod.verify.text.versions import Version

_BRANCHES = (b"#if ", b"#elif ", b"#else")


def remainder(account: Account, numbers: Mapping[int, int]) -> list[Token]:
    """`numbers` has, for the offset of each use of a table, the number that it shares with its counterpart."""
    source = account.source
    code = bytearray(source.text.code)
    for span in _judged_spans(account):
        blank(code, *span)
    tokens = []
    for probe in account.probes:
        # Outside a function, the name may be a declaration that other files link to.
        if probe.is_use and probe.span.start in numbers and source.outline.body_at(probe.span.start):
            start = _qualified_start(account, probe.span.start)
            blank(code, start, probe.span.end)
            tokens.append(Token(b"%b %d" % (TABLE, numbers[probe.span.start]), start))
    for cuts in later_terms(account.tests).values():
        for cut in cuts:
            blank(code, *cut)
    for test in account.tests:
        blank(code, *_with_parentheses(code, test.terms[0].span))
        operand = texts(code_tokens(source.text, span_of(unwrapped(test.terms[0].operand))))
        written = [b"!"] * test.negated + [b"a test of", *operand, b"the end of a test"]
        tokens += [Token(text, test.start) for text in written]
    tokens += code_tokens(source.text, Span(0, len(code)), bytes(code))
    for directive in source.text.directives:
        if not is_judged(account, directive):
            tokens.append(_directive(account, directive))
    tokens.sort(key=lambda token: token.offset)
    tokens = _without_empty_branches(_without_keywords(account, tokens))
    return _with_namespaces(account, with_plain_loops(account.version, tokens))


def _with_parentheses(code: bytearray, span: Span) -> Span:
    before, after = code[: span.start].rstrip(), code[span.end :].lstrip()
    if before.endswith(b"(") and after.startswith(b")"):
        return _with_parentheses(code, Span(len(before) - 1, len(code) - len(after) + 1))
    return span


def _judged_spans(account: Account) -> list[Span]:
    source = account.source
    spans = list(account.assertions)
    for item in account.own_helpers:
        spans.append(item.span)
    for table in source.tables:
        if table.function is None or is_statement(source, table.start):
            spans.append(Span(table.start, table.end))
    if source.tables:
        for declaration in source.declarations:
            spans.append(Span(declaration.start, declaration.end))
    if _has_plain_namespaces(account):
        spans += namespace_braces(source.outline)
    return spans


def _has_plain_namespaces(account: Account) -> bool:
    """Whether it is enough to know the namespace of each token, however often that is closed and opened."""
    outline = account.source.outline
    has_inline = any(block.inline for block in outline.blocks)
    return outline.doubtful_from == len(account.source.text.data) and not has_inline


def _qualified_start(account: Account, offset: int) -> int:
    text = account.source.text
    for _ in text.qualifier_before(offset):
        offset = text.previous_code(offset) - 1
    return offset


def is_judged(account: Account, directive: Directive) -> bool:
    if directive.name in (b"define", b"undef"):
        name = directive.body.replace(b"(", b" ").split()[:1]
        return bool(account.table_macros.intersection(name))
    return directive in account.check_headers or directive in account.library_includes


def _directive(account: Account, directive: Directive) -> Token:
    """A wrapper macro may have gained `class`. The skeleton has a probe wherever code uses one."""
    token = directive_token(account.source.text, directive)
    spelling = token.text
    if directive.name == b"define" and account.source.tables:
        opening = account.source.template + b" < "
        for keyword in (b"class ", b"struct "):
            spelling = spelling.replace(opening + keyword, opening)
    return Token(spelling, token.offset)


def _without_keywords(account: Account, tokens: list[Token]) -> list[Token]:
    """Drops the `class` before a kernel that has a probe."""
    probed = set()
    for probe in account.probes:
        if probe.expression.startswith((b"class ", b"struct ")):
            probed.add(probe.span.start)
    kept: list[Token] = []
    for token in tokens:
        if token.offset in probed and texts(kept[-2:]) in ([b"<", b"class"], [b"<", b"struct"]):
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


def _with_namespaces(account: Account, tokens: list[Token]) -> list[Token]:
    """Puts a mark before each token that is in another namespace than the one before it."""
    marked = []
    current: Namespace = ()
    for token in tokens:
        if not token.text.startswith((*_BRANCHES, b"#endif", b"#define", b"#undef")):
            namespace = account.source.outline.namespace_at(token.offset)
            if namespace != current:
                marked.append(Token(b"# in " + show_namespace(namespace).encode(), token.offset))
                current = namespace
        marked.append(token)
    return marked


def first_difference(before: Account, old: list[Token], after: Account, new: list[Token]) -> str | None:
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


def _excerpt(account: Account, tokens: list[Token], index: int) -> str:
    if index == len(tokens):
        return "nothing"
    text = account.source.text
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
