"""What the includes that came or went may break."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.tokens import texts
from kregmod.verify.text.account import Account
from kregmod.verify.text.check_headers import GSL_HEADERS
from kregmod.verify.text.items import Item, names_of
from kregmod.verify.text.versions import Version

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


def changed_includes(before: Account, after: Account) -> Iterator[str]:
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


def _unknown_libraries(before: Account, after: Account) -> Iterator[str]:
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


def _lost_library_includes(before: Account, after: Account) -> Iterator[str]:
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


def _came_with_helpers(before: Account, after: Account, spelling: str, need: int) -> bool:
    """Whether an include may go with the base's helpers, because other code has what it needs without."""
    if not before.own_helpers:
        return False
    if spelling not in _NAMED_AFTER_THEIR_TYPE:
        return True
    is_used = re.search(rb"\bstd\s*::\s*%b\b" % spelling.encode(), after.source.text.code)
    return not is_used or spelling in _included_above(after.version, need).library


def _library_includes(account: Account) -> dict[tuple[str, tuple[str, ...]], int]:
    found: dict[tuple[str, tuple[str, ...]], int] = {}
    for directive, spelling in account.library_includes.items():
        found.setdefault((spelling, account.source.preprocessor.guards_at(directive.start)), directive.start)
    return found


def _first_need(account: Account, spelling: str) -> int | None:
    """Some headers are named after what they declare. Of another, such as <utility>, any `std` name may be."""
    word = b"gsl" if spelling.startswith("gsl/") else b"std"
    if spelling in _NAMED_AFTER_THEIR_TYPE:
        word = spelling.encode()
    elif not account.uses_word(word):
        return None
    found = re.search(rb"\b%b\b" % word, account.source.text.code)
    if found:
        return found.start()
    return None if spelling in _NAMED_AFTER_THEIR_TYPE else len(account.source.text.code)  # it is in a macro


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
