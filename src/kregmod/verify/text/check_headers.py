"""The includes and macros that a migration may add or remove: a few of the library, and headers of helpers alone."""

from __future__ import annotations

import posixpath
from collections.abc import Collection

from kregmod.cpp.conditions import covers
from kregmod.cpp.includes import Include
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.spans import Directive
from kregmod.cpp.text import WORD
from kregmod.verify.text.versions import Version

GSL_HEADERS = ("gsl/gsl", "gsl/span")
LIBRARY_HEADERS = frozenset(
    {
        *("algorithm", "array", "cstddef", "cstdint", "iterator", "span", "stddef.h", "string", "string_view"),
        *("type_traits", "utility", *GSL_HEADERS),
    }
)
_LARGEST = 20_000  # in bytes; it spares reading the headers that hold a provider's classes


def is_at_top_level(version: Version, include: Include) -> bool:
    outline = version.source.outline
    offset = include.directive.start
    return outline.block_at(offset).parent is None and outline.body_at(offset) is None


def check_header(version: Version, include: Include, used: Collection[bytes]) -> Version | None:
    """The header, if it can do no more than fail to compile, where the includer's code has only the words `used`."""
    if len(include.headers) != 1 or not is_at_top_level(version, include):
        return None
    path = include.headers[0]
    data = version.side.includes.text_of(path)
    if len(data) > _LARGEST or b"conste" not in data or not _is_spelled_right(version, include):
        return None
    try:
        header = version.side.version(path)
    except Unreadable:
        return None
    if not _holds_only_helpers(header) or not _brings_nothing_new(header, version):
        return None
    for name in header.helper_names | header.macro_names:
        if name in used:
            return None
        for other in version.headers_naming(name):
            if other != path and not _is_another_check_header(version, other, name):
                return None
    return header


def _is_another_check_header(version: Version, path: str, name: bytes) -> bool:
    """Two validators may share a name. A shared macro may be an include guard, which would hide one."""
    try:
        return name not in version.macros and _holds_only_helpers(version.side.version(path))
    except Unreadable:
        return False


def _is_spelled_right(version: Version, include: Include) -> bool:
    """Whether a compiler finds the header too: beside the file, or below an include root."""
    path = include.headers[0]
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(version.path), include.spelling))
    return path == beside or include.spelling == version.side.tree.include_spelling(path, version.path)


def _holds_only_helpers(header: Version) -> bool:
    source = header.source
    if source.tables or source.unread or source.declarations or source.outline.doubtful_from < len(source.text.data):
        return False
    for directive in header.text.directives:
        is_once = directive.name == b"pragma" and directive.body.strip() == b"once"
        if not is_once and directive.name not in (*CONDITIONAL, b"include", b"define", b"undef"):
            return False
    for item in header.items:
        if not item.is_helper and not item.is_assertion:
            return False
    return bool(header.items) and _keeps_its_macros_to_itself(header)


def _keeps_its_macros_to_itself(header: Version) -> bool:
    """A macro that the header has no use for is meant for other code."""
    used = set(WORD.findall(header.text.code))
    for directive in header.text.directives:
        if directive.name in CONDITIONAL:
            used.update(WORD.findall(directive.body))
    used |= header.macros.words(used)
    defined = set()
    for macro in header.source.macros.own:
        if macro.body is not None:
            defined.add(macro.name)
    names = header.macro_names
    return names <= used & defined and b"NDEBUG" not in names and all(map(bytes.isupper, names))


def _brings_nothing_new(header: Version, includer: Version) -> bool:
    """Whether it includes only the standard library, and what the includer has above it anyway."""
    above = _headers_above(header, includer)
    for include in header.includes:
        known = _is_of_a_library(include) or (include.headers and above.issuperset(include.headers))
        if not known or not is_at_top_level(header, include):
            return False
    return True


def _headers_above(header: Version, includer: Version) -> set[str]:
    """Those that the includer has above the header, in each build that has the header."""
    guards_at = includer.source.guards_at
    includes = includer.side.includes
    places = []
    for include in includer.includes:
        if header.path in include.headers:
            places.append(guards_at(include.directive.start))
    above: set[str] = set()
    for include in includer.includes:
        if header.path in include.headers:
            break
        guards = guards_at(include.directive.start)
        if all(covers(guards, place) for place in places):
            above |= includes.closure(include.headers)
    return above


def helper_headers(version: Version, used: Collection[bytes]) -> dict[Directive, Version]:
    """The includes of headers that hold only validators and policies, if the file's code has only the words `used`."""
    found = {}
    for include in version.includes:
        if header := check_header(version, include, used):
            found[include.directive] = header
    return found


def library_includes(version: Version) -> dict[Directive, str]:
    found = {}
    for include in version.includes:
        if _is_of_a_library(include) and is_at_top_level(version, include):
            found[include.directive] = include.spelling
    return found


def table_macros(version: Version, last_include: int) -> set[bytes]:
    """The macros that serve only tables and declarations. One above an #include may be meant for that."""
    source = version.source
    if version.is_header or not source.tables:
        return set()
    names = version.macro_names & source.macros.naming
    for macro in source.macros.own:
        if macro.span.start < last_include:
            names.discard(macro.name)
    used = set(WORD.findall(source.rest))
    for directive in source.text.directives:
        if directive.name not in (b"define", b"undef"):
            used.update(WORD.findall(directive.body))
    return names - used - version.macros.words(used)


def _is_of_a_library(include: Include) -> bool:
    """A tree may have its own copy of GSL."""
    return include.spelling in (GSL_HEADERS if include.headers else LIBRARY_HEADERS)
