"""All that the compiler does not judge.

The remainder of a file must be the same tokens in both versions, and nothing around it may give a cause for doubt.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest

from kregmod.cpp.conditions import any_of, differ, may_hold
from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.preprocessor import directive_token
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import WORD, Directive, Span, Unreadable, blank, show
from kregmod.cpp.tokens import Token, code_tokens, texts
from kregmod.kernels.chains import later_terms, unwrapped
from kregmod.kernels.model import Table
from kregmod.kernels.names.surroundings import hiding_std
from kregmod.kernels.source import kernels_in
from kregmod.kernels.tables.placement import may_never_be_emitted
from kregmod.verify.helpers import LIBRARY, LIBRARY_NAME, MACRO_NAME, Item, names_of, namespace_braces
from kregmod.verify.parts import MigratedParts, Usage, UsagePair, Version, is_statement

_BRANCHES = (b"#if ", b"#elif ", b"#else")
_FREE = frozenset({b"static", b"const", b"constexpr", b"=", b"maybe_unused", b"[", b"]"})
_MAY_BE_REPEATED = frozenset({b"inline", b"static", b"template"})
_KNOWN_MACROS = frozenset({b"NULL", b"ONNX_NAMESPACE"})  # a skeleton has them too
# Those of the C library, of GNU compilers and of <windows.h> that do not look like macros.
_SYSTEM_MACROS = frozenset(b"errno stdin stdout stderr offsetof unix linux i386 near far small interface".split())
_CONTAINERS = ("array", "span", "string", "string_view", "vector")
# The other headers that surely bring one.
_BROUGHT_BY = {
    "cstddef": ("stddef.h", "cstdio", "cstdlib", "cstring", *_CONTAINERS),
    "iterator": _CONTAINERS,
    "span": ("gsl/gsl", "gsl/span"),
}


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


def doubts(before: MigratedParts, after: MigratedParts, pairs: Sequence[UsagePair]) -> Iterator[str]:
    for old, new in pairs:
        for cause in _table_changes(before, old, after, new) if new.tables else ():
            yield f"{after.version.place(new.tables[0].start)}: the table `{show(new.tables[0].name)}` {cause}"
    for having, lacking in ((before, after), (after, before)):
        yield from _dropped_declarations(having.version, lacking.version)
        yield from _clashes(having, lacking)
        for file, items in having.changed_helpers().items():
            for item in items:
                place = f"{file.path}, {file.place(item.span.start)}"
                yield from (f"{place}: {cause}" for cause in _helper_problems(having.version, file, item))


def _table_changes(before: MigratedParts, old: Usage, after: MigratedParts, new: Usage) -> Iterator[str]:
    def differs(trait: Callable[[MigratedParts, Table], object]) -> bool:
        return {trait(before, table) for table in old.tables} != {trait(after, table) for table in new.tables}

    if differs(_head):
        yield "has another type, attribute or linkage, or other code may know it by its name"
    if differs(_directives_above):
        yield "has moved past a directive that may change its entries or guards"
    if differs(_structs):
        yield "calls a kernel `class` that was a `struct`, or the reverse, which MSVC links differently"
    was, now = (any_of(table.guards for table in usage.tables) for usage in (old, new))
    if was != now and may_hold(differ(was, now)):
        yield "exists under other guards than before"
    if bool(old.tables[0].function) != bool(new.tables[0].function):
        yield from _moved(before.version, old) if old.tables[0].function else _moved(after.version, new)
    for table in new.tables:
        yield from _new_table_problems(after.version, table, old.tables)


def _new_table_problems(version: Version, table: Table, former: Sequence[Table]) -> Iterator[str]:
    if _is_automatic(table) and not any(map(_is_automatic, former)):
        yield "is no longer static, so a pointer to it may dangle"
    if b"constexpr" not in table.specifiers and any(use.asserted for use in version.source.uses(table).found):
        yield "is not constexpr, as it is in a skeleton, and an assertion names it"
    outer_names = {other.name for other in former if other.function is None}
    if table.name not in outer_names and (rival := _rival(version, table)):
        yield f"has a name that {rival} too"


def _is_automatic(table: Table) -> bool:
    return table.function is not None and b"static" not in table.specifiers


def _head(parts: MigratedParts, table: Table) -> tuple[object, ...]:
    """The head without what a migration changes. A table that code may change or name unseen cannot move."""
    source = parts.source
    written = []
    for token in code_tokens(source.text, Span(table.start, table.initializer.start)):
        is_name_or_bound = table.name_start <= token.offset <= source.text.code.find(b"]", table.name_start)
        if not is_name_or_bound and not table.type_span.holds(token.offset) and token.text not in _FREE:
            written.append(token.text)
    written += texts(code_tokens(source.text, Span(table.initializer.end, table.end)))
    written.append(table.type.rpartition(b":")[2])
    is_constant = b"const" in table.specifiers or b"constexpr" in table.specifiers
    is_shared = b"extern" in written or b"inline" in written or (parts.version.is_header and not table.function)
    if is_constant and not is_shared and table.name not in parts.words_from_macros and not source.uses(table).unclear:
        return tuple(written)
    place = table.namespace, table.name, table.function and table.function.full_name
    return (*written, is_constant, b"static" in table.specifiers, *place)


def _directives_above(parts: MigratedParts, table: Table) -> tuple[bytes, ...]:
    """Those that may set a macro. The skeleton sees them only in a few configurations."""
    found = []
    for directive in parts.source.text.directives_in(0, table.initializer.end):
        sets_macros = directive.name in (b"include", b"define", b"undef") or b"_macro" in directive.body
        if sets_macros and directive not in parts.judged_includes:
            found.append(directive.name + b"".join(WORD.findall(directive.body)[:1]))
    return tuple(found)


def _structs(parts: MigratedParts, table: Table) -> frozenset[bytes]:
    """The kernels of a table that are declared or named as a `struct`."""
    declared = parts.version.lookup.declared
    return frozenset(
        entry.kernel.key
        for entry in table.entries
        if entry.kernel and any(place.keyword == b"struct" for place in (entry, *declared.get(entry.kernel.key, ())))
    )


def _moved(version: Version, local: Usage) -> Iterator[str]:
    for table in local.tables:
        if problem := version.surroundings.unknown_in_function(version.lookup, table):
            yield f"may mean something else in its function: {version.place(problem.offset)}: {problem.cause}"
        if may_never_be_emitted(version.source, table):
            yield "was or is in a function that nothing surely calls, so its entries may not link"


def _rival(version: Version, table: Table) -> str | None:
    """Other code with the table's name, which may clash with the table or hide it."""
    source = version.source
    if table.name in version.surroundings.macros:
        return "a macro has"
    if table.function:
        return None
    if not any(table.namespace) and not re.search(rb"table|kernel", table.name, re.IGNORECASE):
        return "a header of the system may have"  # they fill the global namespace with words such as `index`
    others = set(source.words.offsets(table.name))
    for other in source.tables:
        others -= {other.name_start, *(use.start for use in source.uses(other).found)}
    return f"{version.place(min(others))} has" if others else None


def _dropped_declarations(having: Version, lacking: Version) -> Iterator[str]:
    """A skeleton has only the classes that the file and its headers plainly declare."""
    kept = {(item.kernel.key, item.namespace) for item in lacking.source.declarations}
    named = _kernel_keys(lacking)
    for item in having.source.declarations:
        is_dropped = (item.kernel.key, item.namespace) not in kept and item.kernel.key in named
        if is_dropped and (cause := lacking.surroundings.unseen_namesake(item.kernel, item.namespace)):
            yield f"{having.place(item.start)}: only one version declares {item.kernel}, and {cause}"
            return
    lost = _kernel_keys(having) - named
    side = lacking.side
    for path in side.includes.companions(lacking.path) if lost and lacking.text.data else ():
        if having.source.macros.mentions(side.includes.text_of(path)) and lost & _kernel_keys(side.version(path)):
            yield f"{path} is compiled with it, and names a kernel that only one version declares"


def _kernel_keys(version: Version) -> set[bytes]:
    return {kernel.key for kernel in kernels_in(version.source)}


def _clashes(having: MigratedParts, lacking: MigratedParts) -> Iterator[str]:
    """What only one version defines must be unknown to all that the other version is compiled with."""
    other = lacking.version
    names = _outer_names(having) - _outer_names(lacking)
    opened = set().union(*(file.namespaces for file in (having.version, *having.helper_headers.values())))
    if not other.text.data or not (names or opened - other.namespaces):
        return
    includes = other.side.includes
    for namespace in sorted(opened - other.namespaces):
        if not any(namespace in _namespaces(other, path) for path in includes.naming(other.unit, namespace[-1])):
            names.add(namespace[-1])
            if namespace[-1] in lacking.used_words:
                yield f"only one version has the namespace `{show(namespace[-1])}`, and other code has that name"
    for name in sorted(names):
        for path in sorted(set(includes.naming(other.unit, name)) - lacking.helper_header_paths):
            yield f"only one version of {other.path} defines `{show(name)}`, and {path} has that name too"


def _outer_names(parts: MigratedParts) -> set[bytes]:
    """What a migration may define at namespace scope."""
    return {table.name for table in parts.source.tables if table.function is None} | names_of(parts.own_helpers)


def _namespaces(version: Version, path: str) -> set[tuple[bytes, ...]]:
    try:
        return version.side.version(path).namespaces
    except Unreadable:
        return set()


def _helper_problems(includer: Version, file: Version, item: Item) -> Iterator[str]:
    """A skeleton has the standard library and lacks the other headers, so it may read a helper as no build does."""
    namespace = file.source.namespace_at(item.span.start)
    for name in sorted(item.words.union(namespace) - _KNOWN_MACROS):
        if name in file.unit_macros:
            yield f"`{show(name)}` is a macro of {file.unit_macros[name]}"
        elif name not in file.macro_names and (name in _SYSTEM_MACROS or MACRO_NAME.fullmatch(name)):
            yield f"`{show(name)}` may be a macro of a header outside the tree"
    if b"std" in item.words and (path := hiding_std(file.side.includes, [file.path, *file.unit], namespace)):
        yield f"a `namespace std` of {path} hides the standard library here"

    may_be_repeated = item.is_constant or b"" in namespace or _MAY_BE_REPEATED.intersection(item.outside)
    if file.is_header and item.is_function and not may_be_repeated:
        yield f"`{show(item.name)}` is not inline, and may not link"

    above = file.included_above(item.span.start) | includer.included_above_header(file)
    used = {*LIBRARY_NAME.findall(item.text), *item.words.intersection([b"size_t"])}
    for header, names in LIBRARY.items():
        if not used.isdisjoint(names) and above.isdisjoint([header, *_BROUGHT_BY.get(header, ())]):
            yield f"<{header}> is needed, and not included above"
    table_type = file.source.table_type
    declaring = set(includer.surroundings.headers_naming(table_type)) - {file.path}
    if table_type in item.words - names_of(file.items) and declaring and declaring.isdisjoint(above):
        yield f"{min(declaring)} is needed, and not included above"
