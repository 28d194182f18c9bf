"""The includes and macros of one version of a file that a migration may change."""

from __future__ import annotations

from collections.abc import Collection

from kregmod.cpp.text import WORD, Directive
from kregmod.verify.check_headers import LIBRARY_HEADERS, check_header, is_at_top_level
from kregmod.verify.versions import Version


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
        if include.spelling in LIBRARY_HEADERS and not include.headers and is_at_top_level(version, include):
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
    return names - used - version.words_through_macros(used)
