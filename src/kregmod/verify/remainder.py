"""All that the compiler does not judge.

The remainder of a file must be the same tokens in both versions, and nothing around it may give a cause for doubt.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from operator import attrgetter

from kregmod.cpp.conditions import any_of, differ, may_hold
from kregmod.cpp.outline import namespace_braces
from kregmod.cpp.preprocessor import directive_token
from kregmod.cpp.syntax import span_of
from kregmod.cpp.text import WORD, Directive, Span, blanked, show
from kregmod.cpp.tokens import Token, code_tokens, texts, tokens_at
from kregmod.kernels.chains import later_terms, unwrapped
from kregmod.kernels.model import Table
from kregmod.kernels.names.surroundings import hiding_std
from kregmod.kernels.source import kernels_in
from kregmod.kernels.tables.placement import may_never_be_emitted
from kregmod.verify.helpers import LIBRARY, LIBRARY_NAME, MACRO_NAME, Item, names_of, sets_a_macro
from kregmod.verify.parts import Usage, Version, is_statement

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


def doubts(before: Version, after: Version) -> Iterator[str]:
    """The changes that no compiler's verdict covers."""
    if not (before.text.data and after.text.data):
        yield "only one version has this file; if it has a new name, commit a rename by itself"
    for was, now in zip_longest(_remainder(before), _remainder(after)):
        if not (was and now and was.text == now.text):
            yield f"this is no part of a migration: {_excerpt(after, now)}, where the base has {_excerpt(before, was)}"
            return
        has_moved = before.source.namespace_at(was.offset) != after.source.namespace_at(now.offset)
        if has_moved and not now.text.startswith((*_BRANCHES, b"#endif", b"#define", b"#undef")):
            yield f"this is no part of a migration: {_excerpt(after, now)} is in another namespace than in the base"
            return
    for old, new in zip(before.paired_usages, after.paired_usages, strict=True):
        for cause in _table_changes(old, new) if new.tables else ():
            yield f"{after.place(new.tables[0].start)}: the table `{show(new.tables[0].name)}` {cause}"
    for test in after.changed_tests:
        if not test.is_unbroken:
            yield f"{after.place(test.start)}: other types may now reach a condition inside this test"
    yield from _one_sided(before)
    yield from _one_sided(after)


def _one_sided(version: Version) -> Iterator[str]:
    """The doubts about what only this version has."""
    for usage in version.usages:
        if usage not in version.paired_usages:
            yield f"{version.place(usage.span.start)}: `{show(usage.expression)}` has no counterpart"
    yield from _dropped_declarations(version, version.counterpart)
    yield from _clashes(version, version.counterpart)
    for file, items in version.changed_helpers.items():
        for item in items:
            for cause in _helper_problems(version, file, item):
                yield f"{file.path}, {file.place(item.span.start)}: {cause}"


def _remainder(version: Version) -> list[Token]:
    """Each use of a table is a token with the number that it shares with its counterpart."""
    text = version.text
    code = blanked(text.code, _judged_spans(version))
    tokens = []
    spans = []
    for number, usage in enumerate(version.paired_usages):
        start, end = usage.span
        # Outside a function, the name may be a declaration that other files link to.
        if start < end and version.source.outline.body_at(start):
            for _ in text.qualifier_before(start):
                start = text.previous_code(start) - 1
            spans.append((start, end))
            tokens.append(Token(b"the table %d" % number, start))
    for test in version.tests:
        spans.append(_with_parentheses(code, *test.terms[0].span))
        operand = texts(code_tokens(text, span_of(unwrapped(test.terms[0].operand))))
        written = [b"!"] * test.negated + [b"a test of", *operand, b"the end of a test"]
        tokens += [Token(word, test.start) for word in written]
    tokens += tokens_at(text, blanked(code, spans), 0)
    tokens += [_directive(version, item) for item in text.directives if item not in version.judged_includes]
    tokens.sort(key=attrgetter("offset"))
    return _without_empty_branches(tokens)


def _with_parentheses(code: bytes, start: int, end: int) -> Span:
    before, after = code[:start].rstrip(), code[end:].lstrip()
    if before.endswith(b"(") and after.startswith(b")"):
        return _with_parentheses(code, len(before) - 1, len(code) - len(after) + 1)
    return Span(start, end)


def _judged_spans(version: Version) -> list[tuple[int, int]]:
    source, outline = version.source, version.source.outline
    spans = [(table.start, table.end) for table in source.tables if is_statement(source, table.start)]
    spans += [(item.start, item.end) for item in source.declarations if source.tables]
    spans += chain(
        version.assertions, (item.span for item in version.own_helpers), *later_terms(version.tests).values()
    )
    # Then it is enough to know the namespace of each token, however often that is closed and opened.
    if outline.doubtful_from == len(source.text.data) and not any(block.inline for block in outline.blocks):
        spans += namespace_braces(outline)
    return spans


def _directive(version: Version, directive: Directive) -> Token:
    """A wrapper macro may have gained `class`. The skeleton has a usage wherever code uses one."""
    spelling, offset = directive_token(version.text, directive)
    if directive.name == b"define" and version.source.tables:
        spelling = re.sub(rb"(?<=%b < )(?:class|struct) " % version.source.template, b"", spelling)
    return Token(spelling, offset)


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


def _excerpt(version: Version, token: Token | None) -> str:
    if token is None:
        return "nothing"
    text, offset = version.text, token.offset
    line = show(text.data[text.line_start(offset) : text.line_end(offset)])
    return f"`{line:.100}` (line {text.line(offset)})"


def _table_changes(old: Usage, new: Usage) -> Iterator[str]:
    # The configurations cover every guard only if the entries correspond one to one.
    if old.kernels != new.kernels:
        yield "lists other entries, or in another order, under its guards"
    traits = {
        _head: "has another type, attribute or linkage, or other code may know it by its name",
        _directives_above: "has moved past a directive that may change its entries or guards",
        _structs: "calls a kernel `class` that was a `struct`, or the reverse, which MSVC links differently",
    }
    for trait, change in traits.items():
        if {trait(old.version, table) for table in old.tables} != {trait(new.version, table) for table in new.tables}:
            yield change
    was, now = (any_of(table.guards for table in usage.tables) for usage in (old, new))
    if was != now and may_hold(differ(was, now)):
        yield "exists under other guards than before"
    for table in new.tables:
        yield from _new_table_problems(new.version, table, old.tables)
    for local, other in ((old, new), (new, old)):
        for table in local.tables:
            if table.function and not other.tables[0].function:
                yield from _moved(local.version, table)


def _new_table_problems(version: Version, table: Table, former: Sequence[Table]) -> Iterator[str]:
    is_static, *were_static = (b"static" in item.specifiers or not item.function for item in (table, *former))
    if all(were_static) and not is_static:
        yield "is no longer static, so a pointer to it may dangle"
    if b"constexpr" not in table.specifiers and any(use.asserted for use in version.source.uses(table).found):
        yield "is not constexpr, as it is in a skeleton, and an assertion names it"
    if all(other.function or other.name != table.name for other in former) and (rival := _rival(version, table)):
        yield f"has a name that {rival} too"


def _moved(version: Version, table: Table) -> Iterator[str]:
    """For a table that is in a function in this version alone."""
    if problem := version.surroundings.unknown_in_function(version.lookup, table):
        yield f"may mean something else in its function: {version.place(problem.offset)}: {problem.cause}"
    if may_never_be_emitted(version.source, table):
        yield "was or is in a function that nothing surely calls, so its entries may not link"


def _head(version: Version, table: Table) -> object:
    """The head without what a migration changes. A table that code may change or name unseen cannot move."""
    text = version.text
    name_and_bound = table.name_start, text.code.find(b"]", table.name_start)
    code = blanked(text.code, [table.type_span, name_and_bound, table.initializer])
    tokens = texts(tokens_at(text, code[table.start : table.end], table.start))
    written = *(token for token in tokens if token not in _FREE), table.type.rpartition(b":")[2]
    is_constant = b"const" in table.specifiers or b"constexpr" in table.specifiers
    is_shared = b"extern" in written or b"inline" in written or (version.is_header and not table.function)
    in_macros = version.surroundings.macros.words(version.used_words)
    if is_constant and not (is_shared or table.name in in_macros or version.source.uses(table).unclear):
        return written
    place = table.namespace, table.name, table.function and table.function.full_name
    return written, is_constant, b"static" in table.specifiers, place


def _directives_above(version: Version, table: Table) -> object:
    """Those that may set a macro. The skeleton sees them only in a few configurations."""
    return tuple(
        (directive.name, *WORD.findall(directive.body)[:1])
        for directive in version.text.directives_in(0, table.initializer.end)
        if (directive.name == b"include" or sets_a_macro(directive)) and directive not in version.judged_includes
    )


def _structs(version: Version, table: Table) -> object:
    """The kernels of a table that are declared or named as a `struct`."""
    return frozenset(
        entry.kernel.key
        for entry in table.entries
        if entry.kernel and b"struct" in (entry.keyword, *(place.keyword for place in version.declared(entry.kernel)))
    )


def _rival(version: Version, table: Table) -> str | None:
    """Other code with the table's name, which may clash with the table or hide it."""
    source = version.source
    if table.name in version.surroundings.macros:
        return "a macro has"
    if table.function:
        return None
    if not any(table.namespace) and not re.search(rb"table|kernel", table.name, re.IGNORECASE):
        return "a header of the system may have"  # they fill the global namespace with words such as `index`
    others = set(source.mentions(table.name))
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


def _clashes(having: Version, lacking: Version) -> Iterator[str]:
    """What only one version defines must be unknown to all that the other version is compiled with."""
    if not lacking.text.data:
        return
    side = lacking.side
    names = _outer_names(having) - _outer_names(lacking)
    opened = having.namespaces.union(*(header.namespaces for header in having.helper_headers.values()))
    for namespace in sorted(opened - lacking.namespaces):
        name = namespace[-1]
        readable = filter(side.alone, side.includes.naming(lacking.unit, name))
        if not any(namespace in side.version(path).namespaces for path in readable):
            names.add(name)
            if name in lacking.used_words:
                yield f"only one version has the namespace `{show(name)}`, and other code has that name"
    for name in sorted(names):
        for path in side.includes.naming(lacking.unit, name):
            if path not in lacking.helper_paths:
                yield f"only one version of {lacking.path} defines `{show(name)}`, and {path} has that name too"


def _outer_names(version: Version) -> set[bytes]:
    """What a migration may define at namespace scope."""
    return {table.name for table in version.source.tables if table.function is None} | names_of(version.own_helpers)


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
    used = {*LIBRARY_NAME.findall(item.text), *item.words & {b"size_t"}}
    for header, names in LIBRARY.items():
        if used.intersection(names) and above.isdisjoint([header, *_BROUGHT_BY.get(header, ())]):
            yield f"<{header}> is needed, and not included above"
    table_type = file.source.table_type
    declaring = set(includer.surroundings.headers_naming(table_type)) - {file.path}
    if table_type in item.words - names_of(file.items) and declaring and declaring.isdisjoint(above):
        yield f"{min(declaring)} is needed, and not included above"
