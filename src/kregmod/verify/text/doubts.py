"""What may change a program although the remainders are equal and the skeletons agree."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, any_of, covers, differ, may_hold
from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.preprocessor import directive_token
from kregmod.cpp.text import WORD, Span, Unreadable, show
from kregmod.cpp.tokens import code_tokens, texts
from kregmod.kernels.model import Table
from kregmod.kernels.names.lookup import is_member
from kregmod.kernels.names.surroundings import hiding_std
from kregmod.kernels.source import Source, kernels_in
from kregmod.kernels.tables.placement import may_never_be_emitted
from kregmod.verify.skeleton.tables import tested_macros
from kregmod.verify.text.parts import GSL_HEADERS, MigratedParts, Usage, UsagePair
from kregmod.verify.text.remainder import is_judged
from kregmod.verify.text.versions import MACRO_NAME, Item, Side, Version, names_of

_FREE = frozenset({b"static", b"const", b"constexpr", b"inline", b"=", b"maybe_unused", b"[", b"]"})
_MAY_BE_REPEATED = frozenset({b"inline", b"static", b"template"})
_KNOWN_MACROS = frozenset({b"NULL", b"ONNX_NAMESPACE"})  # a skeleton has them too
# Those of the C library, of GNU compilers and of <windows.h> that do not look like macros.
_SYSTEM_MACROS = frozenset(b"errno stdin stdout stderr offsetof unix linux i386 near far small interface".split())
_HEADERS_BY_WORD = {b"array": "array", b"string_view": "string_view", b"string": "string", b"size_t": "cstddef"}
# These define size_t too.
_ALSO_CSTDDEF = ("stddef.h", "cstdio", "cstdlib", "cstring", "array", "string", "string_view", "vector", "span")
_STAND_INS = {"cstddef": _ALSO_CSTDDEF, "gsl/span": GSL_HEADERS}
_NAMED_AFTER_THEIR_TYPE = ("array", "span", "string_view")
# `std :: any_of`, as tokens with spaces between them
_ALGORITHM = re.compile(
    rb"""
    \b (?: std | ranges ) \ ::\x20
    (?: \w+_of | \w*find\w* | count\w* | \w*search | \w+_bound | \w*sort\w* | equal\w* | contains ) \b
    """,
    re.VERBOSE,
)


def changed_traits(before: MigratedParts, after: MigratedParts, pairs: list[UsagePair]) -> Iterator[str]:
    seen = set()
    for old, new in pairs:
        if not old or not new or not new.tables:
            continue
        place = f"{after.version.place(new.tables[0].start)}: the table `{show(new.tables[0].name)}`"
        if _may_dangle(after, new) and not any(map(_is_automatic, old.tables)):
            yield f"{place} is no longer static, and more than a loop uses it"
        if (old.tables, new.tables) not in seen:
            seen.add((old.tables, new.tables))
            for cause in _changes(before, old, after, new):
                yield f"{place} {cause}"


def _changes(before: MigratedParts, old: Usage, after: MigratedParts, new: Usage) -> Iterator[str]:
    if _each(_head, before, old) != _each(_head, after, new):
        yield "has another type, attribute or linkage, or other code may know it by its name"
    was, now = _existence(old), _existence(new)
    if was != now and may_hold(differ(was, now)):
        yield "exists under other guards than before"
    if _each(_macro_state, before, old) != _each(_macro_state, after, new):
        yield "has moved past a directive that may change its entries or guards"
    if _structs(before, old) != _structs(after, new):
        yield "calls a kernel `class` that was a `struct`, or the reverse, which MSVC links differently"
    yield from _changed_names(before, old, after, new)


def _changed_names(before: MigratedParts, old: Usage, after: MigratedParts, new: Usage) -> Iterator[str]:
    outer: dict[bytes, Table] = {}  # the base's tables at namespace scope
    for table in old.tables:
        if table.function is None:
            outer.setdefault(table.name, table)
    for table in new.tables:
        if table.name not in outer and (rival := _rival(after, table, new)):
            yield f"has a name that {rival} uses too"
    if before.version.is_header and new.tables[0].function is None:
        for table in outer.values():
            if _full_name(table) != _full_name(new.tables[0]):
                yield "has another name, and is in a header"


def _each(trait: Callable[[MigratedParts, Table], object], parts: MigratedParts, usage: Usage) -> set[object]:
    return {trait(parts, table) for table in usage.tables}


def _existence(usage: Usage) -> str:
    """The condition under which one of its tables exists."""
    return any_of(table.guards for table in usage.tables)


def _full_name(table: Table) -> tuple[bytes, ...]:
    return (*table.namespace, table.name)


def _is_constant(table: Table) -> bool:
    return b"const" in table.specifiers or b"constexpr" in table.specifiers


def _is_automatic(table: Table) -> bool:
    return table.function is not None and b"static" not in table.specifiers


def _may_dangle(parts: MigratedParts, usage: Usage) -> bool:
    text = parts.source.text
    in_loop = text.code.endswith(b":", 0, text.previous_code(usage.span.start))
    in_loop = in_loop and text.code.startswith(b")", text.next_code(usage.span.end))
    is_read = text.code.startswith(b"[", text.next_code(usage.span.end))
    return usage.is_use and any(map(_is_automatic, usage.tables)) and not in_loop and not is_read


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
    if table.function and b"inline" in table.specifiers:
        written.append(b"inline")
    in_macro = table.name in parts.words_from_macros
    if _is_constant(table) and b"extern" not in written and not in_macro and not source.uses(table).unclear:
        return tuple(written)
    return (*written, *sorted(table.specifiers.keys() - {b"const", b"constexpr"}), *_place(table))


def _place(table: Table) -> tuple[object, ...]:
    return _is_constant(table), _full_name(table), table.function and table.function.full_name


def _macro_state(parts: MigratedParts, table: Table) -> tuple[bytes, ...]:
    """The directives above a table that may bear on it. The skeleton sees them only in a few configurations."""
    text = parts.source.text
    tested = tested_macros(table)
    written = set(WORD.findall(text.code, *table.initializer))
    relevant = tested | written | parts.version.macros.words(written)
    relevant -= parts.source.macros.naming
    found = []
    for directive in parts.macro_directives[: bisect_left(parts.macro_directives, (table.initializer.end,))]:
        is_include = directive.name == b"include"
        names = WORD.findall(directive.body)[: 1 if directive.name != b"pragma" else None]
        if (is_include or not relevant.isdisjoint(names)) and not is_judged(parts, directive):
            found.append(directive_token(text, directive).text)
    return tuple(found)


def _structs(parts: MigratedParts, usage: Usage) -> set[bytes]:
    """The kernels of a usage's tables that are declared or named as a `struct`."""
    structs = set()
    for table in usage.tables:
        for entry in table.entries:
            places = parts.version.lookup.declared.get(entry.kernel.key, []) if entry.kernel else []
            keywords = {entry.keyword}
            for place in places:
                keywords.add(place.keyword)
            if entry.kernel and b"struct" in keywords:
                structs.add(entry.kernel.key)
    return structs


def _rival(parts: MigratedParts, table: Table, usage: Usage) -> str | None:
    """Other code with the table's name, which may clash with the table or hide it."""
    version, source = parts.version, parts.source
    if table.name in version.macros:
        return "a macro"
    if table.function:
        return None
    function = source.function_at(usage.span.start) if usage.is_use else None
    in_class = function is not None and is_member(version.lookup, replace(table, function=function))
    known = set()
    for alternative in parts.tables_by_name[table.name]:
        known.add(alternative.name_start)
        for use in source.uses(alternative).found:
            known.add(use.start)
    for offset in source.words.offsets(table.name):
        if offset not in known and (in_class or not source.outline.body_at(offset)):
            return version.place(offset)
    return None


def unknowns(before: Version, after: Version, pairs: Sequence[UsagePair]) -> Iterator[str]:
    tables = {(old.tables, new.tables) for old, new in pairs if old and new and new.tables}
    for version, other in ((before, after), (after, before)):
        if version.text.data and other.text.data and (problem := version.surroundings.unknown_directive()):
            yield f"{version.place(problem.offset)}: {problem.cause}"
        yield from _dropped_declarations(version, other)
    for old, new in sorted(tables, key=lambda pair: pair[1][0].start):
        if bool(old[0].function) != bool(new[0].function):
            yield from _moved(before, old) if old[0].function else _moved(after, new)
        if new[0].function is None and (old[0].function or old[0].name != new[0].name):
            yield from _global_name(after, new[0])


def _dropped_declarations(having: Version, lacking: Version) -> Iterator[str]:
    """A skeleton has only the classes that the file and its headers plainly declare."""
    kept = {(item.kernel.key, item.namespace) for item in lacking.source.declarations}
    named = {kernel.key for kernel in kernels_in(lacking.source)}
    for item in having.source.declarations:
        is_dropped = (item.kernel.key, item.namespace) not in kept and item.kernel.key in named
        if is_dropped and (cause := lacking.surroundings.unseen_namesake(item.kernel, item.namespace)):
            yield f"{having.place(item.start)}: only one version declares {item.kernel}, and {cause}"
            return


def _moved(version: Version, tables: Sequence[Table]) -> Iterator[str]:
    for table in tables:
        if problem := version.surroundings.unknown_in_function(version.lookup, table):
            yield f"{version.place(problem.offset)}: {problem.cause}"
        if may_never_be_emitted(version.source, table):
            yield f"{version.place(table.start)}: nothing surely calls this function, so its entries may not link"


def _global_name(version: Version, table: Table) -> Iterator[str]:
    """The headers of the system fill the global namespace with words such as `index`."""
    if not any(table.namespace) and not re.search(rb"table|kernel", table.name, re.IGNORECASE):
        yield f"{version.place(table.start)}: `{show(table.name)}` may be a name of a header outside the tree"


def shared_inline_tables(before: Version, after: Version) -> Iterator[str]:
    """The linker keeps one of the `inline` variables that have the same name."""
    known = set(_linked_names(before.source))
    for name, namespace in sorted(set(_linked_names(after.source)) - known):
        for path in after.side.tree.sources_with([name]):
            source = after.side.sources.alone(path) if path != after.path else None
            if source and (name, namespace) in _linked_names(source):
                yield f"the `inline` table `{show(name)}` is one object with that of {path}"


def _linked_names(source: Source) -> Iterator[tuple[bytes, Namespace]]:
    for table in source.tables:
        is_inline = b"inline" in table.specifiers and b"static" not in table.specifiers
        if is_inline and table.function is None and all(table.namespace):
            yield table.name, table.namespace


def repeated_definitions(parts: MigratedParts) -> Iterator[str]:
    """What a header defines, it defines each time that it is included."""
    helpers = {parts.version: parts.own_helpers} if parts.version.is_header else {}
    for directive, header in parts.check_headers.items():
        is_guarded = any(other.name != b"include" for other in header.text.directives)
        if header in helpers and not is_guarded:
            yield f"{parts.version.place(directive.start)}: {header.path} is included twice, and has no guard"
        helpers[header] = header.items
    for file, items in helpers.items():
        for item in items:
            is_private = b"" in file.source.outline.namespace_at(item.span.start)
            if item.is_function and not (item.is_constant or is_private or _MAY_BE_REPEATED & set(item.outside)):
                yield f"{file.path}, {file.place(item.span.start)}: `{show(item.name)}` is not inline, and may not link"


def clashes(having: MigratedParts, lacking: MigratedParts) -> Iterator[str]:
    """What only one version defines must be unknown to all that the other version is compiled with."""
    other = lacking.version
    names = _outer_names(having) - _outer_names(lacking)
    opened = set().union(*(file.namespaces for file in (having.version, *having.check_headers.values())))
    if not other.text.data or not (names or opened - other.namespaces):
        return
    includes = other.side.includes
    unit = sorted({*other.headers, *includes.companions(other.path)})
    for namespace in sorted(opened - other.namespaces):
        if not any(_opens(other.side, path, namespace) for path in includes.naming(unit, namespace[-1])):
            names.add(namespace[-1])
            if lacking.uses_word(namespace[-1]):
                yield f"only one version has the namespace `{show_namespace(namespace)}`, and other code has that name"
    for name in sorted(names):
        for path in sorted(set(includes.naming(unit, name)) - lacking.check_header_paths):
            yield f"only one version of {other.path} defines `{show(name)}`, and {path} has that name too"


def _outer_names(parts: MigratedParts) -> set[bytes]:
    """What a migration may define at namespace scope."""
    tables = {table.name for table in parts.source.tables if table.function is None}
    return tables | parts.table_macros | parts.own_names


def _opens(side: Side, path: str, namespace: Namespace) -> bool:
    try:
        return namespace in side.version(path).namespaces
    except Unreadable:
        return False


def lost_declarations(before: Version, after: Version) -> Iterator[str]:
    lost = _kernel_keys(before) - _kernel_keys(after)
    side = after.side
    for path in side.includes.companions(after.path) if lost and after.text.data else ():
        if after.source.macros.mentions(side.includes.text_of(path)) and lost & _kernel_keys(side.version(path)):
            yield f"{path} is compiled with it, and names a kernel that it no longer declares"


def _kernel_keys(version: Version) -> set[bytes]:
    return {kernel.key for kernel in kernels_in(version.source)}


def misread_helpers(parts: MigratedParts) -> Iterator[str]:
    """A skeleton lacks the other files of a helper's units, so it may read the helper as no build does."""
    for file, items in parts.changed_helpers().items():
        includes = file.side.includes
        unit = sorted({*includes.companions(file.path), *file.headers}) if items else []
        macros = {macro.name: path for path in unit for macro in includes.skim(path).macros if macro.body is not None}
        for item in items:
            place, namespace = f"{file.path}, {file.place(item.span.start)}", file.source.namespace_at(item.span.start)
            for name in sorted(item.words.union(namespace) - _KNOWN_MACROS):
                if name in macros:
                    yield f"{place}: `{show(name)}` is a macro of {macros[name]}"
                elif name not in file.source.macros.by_name and (name in _SYSTEM_MACROS or MACRO_NAME.fullmatch(name)):
                    yield f"{place}: `{show(name)}` may be a macro of a header outside the tree"
            if b"std" in item.words and (path := hiding_std(includes, [file.path, *unit], namespace)):
                yield f"{place}: a `namespace std` of {path} hides the standard library here"


class _Available(NamedTuple):
    library: set[str]  # as written between the angle brackets
    headers: set[str]  # of the tree


def lost_includes(before: Version, after: Version) -> Iterator[str]:
    """The includes that lead nowhere now."""
    if not before.text.data:
        return
    found_before = {}
    for include in before.includes:
        found_before[include.spelling] = bool(include.headers)
    for include in after.includes:
        if include.headers or not include.directive.body.strip().startswith(b'"'):
            continue
        is_new = include.spelling not in found_before
        is_misspelled = is_new and after.side.includes.is_missing(include)
        if is_misspelled or found_before.get(include.spelling):
            place = after.place(include.directive.start)
            yield f'it no longer compiles: {place} includes "{include.spelling}", which is not in the tree'


def changed_includes(before: MigratedParts, after: MigratedParts) -> Iterator[str]:
    """The skeleton has the standard library and the table's type, whether the file includes them or not."""
    yield from _lost_library_includes(before, after)
    yield from _unknown_libraries(before, after)
    helpers = after.helpers_for(after.validators | after.predicates | after.own_names)
    for header in after.check_headers.values():
        helpers[header] = header.items
    for file, items in helpers.items():
        for item in items:
            for lacking in _lacking(after.version, file, item):
                yield f"{file.path}, {file.place(item.span.start)}: {lacking} is needed, and not included above"


def _unknown_libraries(before: MigratedParts, after: MigratedParts) -> Iterator[str]:
    """Every compiler has the standard library. For any other, the base has to show that the build finds it."""
    kept = _library_includes(before)
    for file in after.changed_helpers():
        for include in file.includes:
            guards = file.source.guards_at(include.directive.start)
            is_kept = file is after.version and (include.spelling, guards) in kept
            is_new = include.spelling in GSL_HEADERS and not is_kept
            if is_new and not _had_gsl(before.version, include.spelling, guards):
                place = f"{file.path}, {file.place(include.directive.start)}"
                yield f"{place}: nothing in the base shows that the build finds <{include.spelling}>"


def _had_gsl(base: Version, spelling: str, guards: Guards) -> bool:
    included = _included_under(base, len(base.text.data), guards).library
    if spelling in included:
        return True
    if included.isdisjoint(GSL_HEADERS):
        return False
    # Microsoft's library has all of these headers. A tree's own copy may be another, such as gsl-lite.
    copied = set()
    for path in base.side.tree.files:
        copied.add("/".join(path.split("/")[-2:]))
    return spelling in copied or copied.isdisjoint(GSL_HEADERS)


def _lost_library_includes(before: MigratedParts, after: MigratedParts) -> Iterator[str]:
    kept = _library_includes(after)
    for (spelling, guards), offset in _library_includes(before).items():
        place = before.version.place(offset)
        need = _first_need(after, spelling)
        if need is None:
            continue
        now = kept.get((spelling, guards), kept.get((spelling, ())))
        if now is None:
            if not _came_with_helpers(before, after, spelling, need):
                yield f"{place}: <{spelling}> is no longer included, and may be needed"
        elif now > need and offset < (_first_need(before, spelling) or 0):
            yield f"{place}: <{spelling}> is now included below code that may need it"


def _came_with_helpers(before: MigratedParts, after: MigratedParts, spelling: str, need: int) -> bool:
    """Whether an include may go with the base's helpers, because other code has what it needs without."""
    if not before.own_helpers:
        return False
    if spelling not in _NAMED_AFTER_THEIR_TYPE:
        return True
    is_used = re.search(rb"\bstd\s*::\s*%b\b" % spelling.encode(), after.source.text.code)
    return not is_used or spelling in _included_above(after.version, need).library


def _library_includes(parts: MigratedParts) -> dict[tuple[str, tuple[str, ...]], int]:
    found: dict[tuple[str, tuple[str, ...]], int] = {}
    for directive, spelling in parts.library_includes.items():
        found.setdefault((spelling, parts.source.preprocessor.guards_at(directive.start)), directive.start)
    return found


def _first_need(parts: MigratedParts, spelling: str) -> int | None:
    """Some headers are named after what they declare. Of another, such as <utility>, any `std` name may be."""
    word = b"gsl" if spelling.startswith("gsl/") else b"std"
    if spelling in _NAMED_AFTER_THEIR_TYPE:
        word = spelling.encode()
    elif not parts.uses_word(word):
        return None
    found = re.search(rb"\b%b\b" % word, parts.source.text.code)
    if found:
        return found.start()
    return None if spelling in _NAMED_AFTER_THEIR_TYPE else len(parts.source.text.code)  # it is in a macro


def _lacking(includer: Version, file: Version, item: Item) -> Iterator[str]:
    """What a helper in `file` needs, and neither that file nor its includer has above it."""
    above = _included_above(file, item.span.start)
    for include in includer.includes if file is not includer else ():
        if file.path in includer.side.includes.closure(include.headers):
            earlier = _included_above(includer, include.directive.start)
            above.library.update(earlier.library)
            above.headers.update(earlier.headers)
            break
    for spelling in sorted(_library_needs(item)):
        if above.library.isdisjoint([spelling, *_STAND_INS.get(spelling, ())]):
            yield f"<{spelling}>"
    table_type = file.source.table_type
    if file is not includer and table_type in item.words:
        declaring = set(includer.headers_naming(table_type)) - {file.path}
        if declaring and declaring.isdisjoint(above.headers) and table_type not in names_of(file.items):
            yield min(declaring)


def _library_needs(item: Item) -> set[str]:
    needs = set()
    for word in item.words & _HEADERS_BY_WORD.keys():
        needs.add(_HEADERS_BY_WORD[word])
    written = b" ".join(texts(item.tokens))
    if b"gsl ::" in written:
        needs.add("gsl/span")
    if b"std :: span" in written:
        needs.add("span")
    if _ALGORITHM.search(written):
        needs.add("algorithm")
    return needs


def _included_above(file: Version, offset: int) -> _Available:
    """What the file includes above a place, in each build that has that place."""
    return _included_under(file, offset, file.source.guards_at(offset))


def _included_under(file: Version, offset: int, guards: Guards) -> _Available:
    includes = file.side.includes
    found = _Available(set(), set())
    for include in file.includes:
        if include.directive.start < offset and covers(file.source.guards_at(include.directive.start), guards):
            found.library.add(include.spelling)
            found.headers.update(includes.closure(include.headers))
    for path in found.headers - {file.path}:
        found.library.update(inner.spelling for inner in includes.skim(path).includes)
    return found
