"""What the includes that came or went may break."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.cpp.text import WORD
from kregmod.verify.account import Account
from kregmod.verify.versions import Version

_HEADERS_BY_WORD = {b"array": "array", b"string_view": "string_view", b"string": "string", b"size_t": "cstddef"}
# These define size_t too.
_ALSO_CSTDDEF = ("stddef.h", "cstdio", "cstdlib", "cstring", "array", "string", "string_view", "vector", "span")


def lost_includes(before: Version, after: Version) -> Iterator[str]:
    """The includes that lead nowhere now."""
    if not before.text.data:
        return
    found_before = {include.spelling: bool(include.headers) for include in before.includes}
    for include in after.includes:
        if include.headers or not include.directive.body.strip().startswith(b'"'):
            continue
        is_new = include.spelling not in found_before
        if found_before.get(include.spelling) or (
            is_new and after.side.includes.is_missing(include.spelling, after.path)
        ):
            place = after.place(include.directive.start)
            yield f'it no longer compiles: {place} includes "{include.spelling}", which is not in the tree'


def changed_includes(before: Account, after: Account) -> Iterator[str]:
    """The skeleton has the standard library whether the file includes it or not."""
    kept = set(_library_includes(after))
    for (spelling, guards), offset in _library_includes(before).items():
        is_lost = (spelling, guards) not in kept and (spelling, ()) not in kept
        if is_lost and not before.own_helpers and _may_need(after, spelling):
            yield f"{before.version.place(offset)}: <{spelling}> is no longer included, and may be needed"
    helpers = after.helpers_for(after.validators | after.predicates | after.own_names)
    for header in after.check_headers.values():
        helpers[header] = header.items
    for file, items in helpers.items():
        for word, spelling in _HEADERS_BY_WORD.items():
            users = [item for item in items if word in item.words]
            if users and not _includes(file, spelling) and not _includes(after.version, spelling):
                yield f"{file.path}, {file.place(users[0].span.start)}: <{spelling}> is needed, and not included"


def _library_includes(account: Account) -> dict[tuple[str, tuple[str, ...]], int]:
    found = {}
    for directive, spelling in account.library_includes.items():
        found[spelling, account.source.preprocessor.guards_at(directive.start)] = directive.start
    return found


def _may_need(account: Account, spelling: str) -> bool:
    """These headers are named after what they declare. Of another, such as <utility>, any `std` name may be."""
    if spelling.startswith("gsl/"):
        return account.uses_word(b"gsl")
    if spelling in ("array", "span", "string_view"):
        return spelling.encode() in WORD.findall(account.source.text.code)
    return account.uses_word(b"std")


def _includes(file: Version, spelling: str) -> bool:
    spellings = (spelling, *_ALSO_CSTDDEF) if spelling == "cstddef" else (spelling,)
    for path in (file.path, *file.headers):
        data = file.side.includes.text_of(path)
        if any(b"<%b>" % name.encode() in data for name in spellings):
            return True
    return False
