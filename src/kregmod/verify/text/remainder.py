"""Everything in a file that the compiler does not judge. It must be the same tokens in both versions."""

from collections.abc import Mapping
from itertools import zip_longest

from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.preprocessor import directive_token
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import Directive, Span, blank, show
from kregmod.cpp.tokens import Token, code_tokens, texts
from kregmod.kernels.chains import later_terms, unwrapped
from kregmod.verify.text.helpers import namespace_braces
from kregmod.verify.text.parts import MigratedParts, is_statement

_BRANCHES = (b"#if ", b"#elif ", b"#else")


def remainder(parts: MigratedParts, numbers: Mapping[int, int]) -> list[Token]:
    """`numbers` has, for the offset of each use of a table, the number that it shares with its counterpart."""
    source = parts.source
    code = bytearray(source.text.code)
    for span in _judged_spans(parts):
        blank(code, *span)
    tokens = []
    for usage in parts.usages:
        # Outside a function, the name may be a declaration that other files link to.
        if (
            usage.span.start < usage.span.end
            and usage.span.start in numbers
            and source.outline.body_at(usage.span.start)
        ):
            start = _qualified_start(parts, usage.span.start)
            blank(code, start, usage.span.end)
            tokens.append(Token(b"the table %d" % numbers[usage.span.start], start))
    for cuts in later_terms(parts.tests).values():
        for cut in cuts:
            blank(code, *cut)
    for test in parts.tests:
        blank(code, *_with_parentheses(code, test.terms[0].span))
        operand = texts(code_tokens(source.text, span_of(unwrapped(test.terms[0].operand))))
        written = [b"!"] * test.negated + [b"a test of", *operand, b"the end of a test"]
        tokens += [Token(text, test.start) for text in written]
    tokens += code_tokens(source.text, Span(0, len(code)), bytes(code))
    tokens += [_directive(parts, item) for item in source.text.directives if item not in parts.judged_includes]
    tokens.sort(key=lambda token: token.offset)
    return _with_namespaces(parts, _without_empty_branches(tokens))


def _with_parentheses(code: bytearray, span: Span) -> Span:
    before, after = code[: span.start].rstrip(), code[span.end :].lstrip()
    if before.endswith(b"(") and after.startswith(b")"):
        return _with_parentheses(code, Span(len(before) - 1, len(code) - len(after) + 1))
    return span


def _judged_spans(parts: MigratedParts) -> list[Span]:
    source = parts.source
    spans = [*parts.assertions, *(item.span for item in parts.own_helpers)]
    for table in source.tables:
        if table.function is None or is_statement(source, table.start):
            spans.append(Span(table.start, table.end))
    if source.tables:
        spans += [Span(item.start, item.end) for item in source.declarations]
    # Then it is enough to know the namespace of each token, however often that is closed and opened.
    if source.outline.doubtful_from == len(source.text.data) and not any(b.inline for b in source.outline.blocks):
        spans += namespace_braces(source.outline)
    return spans


def _qualified_start(parts: MigratedParts, offset: int) -> int:
    text = parts.source.text
    for _ in text.qualifier_before(offset):
        offset = text.previous_code(offset) - 1
    return offset


def _directive(parts: MigratedParts, directive: Directive) -> Token:
    """A wrapper macro may have gained `class`. The skeleton has a usage wherever code uses one."""
    token = directive_token(parts.source.text, directive)
    spelling = token.text
    if directive.name == b"define" and parts.source.tables:
        opening = parts.source.template + b" < "
        for keyword in (b"class ", b"struct "):
            spelling = spelling.replace(opening + keyword, opening)
    return Token(spelling, token.offset)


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
    for was, now in zip_longest(old, new):
        if not (was and now and was.text == now.text):
            return f"this is no part of a migration: {_excerpt(after, now)}, where the base has {_excerpt(before, was)}"
    return None


def _excerpt(parts: MigratedParts, token: Token | None) -> str:
    if token is None:
        return "nothing"
    text, offset = parts.source.text, token.offset
    line = show(text.data[text.line_start(offset) : text.line_end(offset)])[:100]
    namespace = show(token.text).removeprefix("#") if token.text.startswith(b"# in ") else ""
    return f"`{line}`{namespace} (line {text.position(offset)[0]})"
