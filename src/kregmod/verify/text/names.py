"""A name that only one version has must not change what the code that is compiled with it means."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.text import show
from kregmod.kernels.names.surroundings import hiding_std
from kregmod.kernels.source import kernels_in
from kregmod.verify.text.account import Account
from kregmod.verify.text.items import MACRO_NAME
from kregmod.verify.text.versions import Side, Version

_MAY_BE_REPEATED = frozenset({b"inline", b"static", b"template"})
_KNOWN_MACROS = frozenset({b"NULL", b"ONNX_NAMESPACE"})  # a skeleton has them too
# Those of the C library, of GNU compilers and of <windows.h> that do not look like macros.
_SYSTEM_MACROS = frozenset(b"errno stdin stdout stderr offsetof unix linux i386 near far small interface".split())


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


def clashes(having: Account, lacking: Account) -> Iterator[str]:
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


def _outer_names(account: Account) -> set[bytes]:
    """What a migration may define at namespace scope."""
    tables = {table.name for table in account.source.tables if table.function is None}
    return tables | account.table_macros | account.own_names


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


def misread_helpers(account: Account) -> Iterator[str]:
    """A skeleton lacks the other files of a helper's units, so it may read the helper as no build does."""
    for file, items in account.changed_helpers().items():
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
