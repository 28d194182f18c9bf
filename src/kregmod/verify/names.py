"""A helper or a namespace that only one version has must not change what a name means to other code."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.text import WORD, show
from kregmod.verify.account import Account
from kregmod.verify.tokens import Token, texts
from kregmod.verify.units import Units
from kregmod.verify.versions import Version

_MAY_BE_REPEATED = frozenset({b"inline", b"static", b"template"})


def helpers_named_by_headers(account: Account) -> Iterator[str]:
    """A member or an overload of that name may be called in the helper's place."""
    version = account.version
    for name in sorted(account.own_names):
        for path in version.headers_naming(name):
            if path not in account.check_header_paths and path != version.path:
                yield f"only one version defines `{show(name)}`, and {path} has that name too"


def repeated_definitions(account: Account) -> Iterator[str]:
    """What a header defines, it defines each time that it is included."""
    helpers = {account.version: account.own_helpers} if account.version.is_header else {}
    for directive, header in account.check_headers.items():
        is_guarded = any(other.name != b"include" for other in header.text.directives)
        if header in helpers and not is_guarded:
            yield f"{account.version.place(directive.start)}: {header.path} is included twice, and has no guard"
        helpers[header] = header.items
    for file, items in helpers.items():
        for item in items:
            is_private = b"" in file.source.outline.namespace_at(item.span.start)
            if item.is_function and not (item.is_constant or is_private or _MAY_BE_REPEATED & set(item.outside)):
                yield f"{file.path}, {file.place(item.span.start)}: `{show(item.name)}` is not inline, and may not link"


def hiding_namespaces(file: Version, other: Version, code: list[Token]) -> Iterator[str]:
    """The namespaces that `file` opens and the `other` side lacks, if unchanged code writes their names."""
    written = set(texts(code))
    for namespace in sorted(_namespaces(file)):
        if namespace[-1] in written and not has_namespace(other, namespace):
            yield f"only one version has the namespace `{show_namespace(namespace)}`, and other code has that name"


def _namespaces(version: Version) -> set[Namespace]:
    outline = version.source.outline
    found = set()
    for block in outline.blocks:
        namespace = outline.namespace_at(block.open + 1)
        for length in range(1, len(namespace) + 1):
            found.add(namespace[:length])
    return found


def has_namespace(version: Version, namespace: Namespace) -> bool:
    for path in (version.path, *version.headers_naming(namespace[-1])):
        try:
            if namespace in _namespaces(version.side.version(path)):
                return True
        except Unreadable:
            continue
    return False


def names_of_other_includers(units: Units, before: Version, after: Version) -> Iterator[str]:
    """A header's helpers reach every file that is compiled with it, with a table or without."""
    if not before.text.data or not after.text.data:
        return
    for having, lacking in ((before, after), (after, before)):
        names = having.helper_names - lacking.helper_names
        for path, name in _companions_naming(units, lacking, names):
            if name in WORD.findall(having.side.read(path) or b""):
                yield f"only one version of {after.path} defines `{show(name)}`, and {path} has that name"


def _companions_naming(units: Units, header: Version, names: set[bytes]) -> Iterator[tuple[str, bytes]]:
    if not names:
        return
    companions = sorted(units.companions(header.side, header.path))
    for name in sorted(names):
        for path in header.side.includes.naming(companions, name):
            yield path, name
