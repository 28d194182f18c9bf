"""A name that only one version has must not change what the code that is compiled with it means."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.text import WORD, show
from kregmod.cpp.tokens import Token, texts
from kregmod.kernels.names.nested_std import file_that_hides_std
from kregmod.kernels.source import kernels_in
from kregmod.verify.text.account import Account
from kregmod.verify.text.items import MACRO_NAME, Item
from kregmod.verify.text.versions import Version

_MAY_BE_REPEATED = frozenset({b"inline", b"static", b"template"})
_KNOWN_MACROS = frozenset({b"NULL", b"ONNX_NAMESPACE"})  # a skeleton has them too
# Those of the C library, of GNU compilers and of <windows.h> that do not look like macros.
_SYSTEM_MACROS = frozenset(b"errno stdin stdout stderr offsetof unix linux i386 near far small interface".split())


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


def names_of_other_includers(before: Version, after: Version) -> Iterator[str]:
    """A header's helpers reach every file that is compiled with it, with a table or without."""
    if not before.text.data or not after.text.data:
        return
    for having, lacking in ((before, after), (after, before)):
        names = having.helper_names - lacking.helper_names
        for path, name in _companions_naming(lacking, names):
            if name in WORD.findall(having.side.read(path) or b""):
                yield f"only one version of {after.path} defines `{show(name)}`, and {path} has that name"


def _companions_naming(header: Version, names: set[bytes]) -> Iterator[tuple[str, bytes]]:
    if not names:
        return
    companions = header.side.includes.companions(header.path)
    for name in sorted(names):
        for path in header.side.includes.naming(companions, name):
            yield path, name


def clashes_in_other_units(before: Account, after: Account) -> Iterator[str]:
    """A file's names reach each file that includes it, and all else that such a file includes."""
    version = after.version
    names = _outer_names(before) ^ _outer_names(after)
    lost = _kernel_keys(before.version) - _kernel_keys(version)
    if not version.text.data or not (names or lost):
        return
    side = version.side
    companions = side.includes.companions(version.path)
    for name in sorted(names):
        for path in side.includes.naming(companions, name):
            yield f"only one version defines `{show(name)}`, and {path}, which is compiled with it, has that name"
    for path in companions if lost else ():
        if version.source.macros.mentions(side.includes.text_of(path)) and lost & _kernel_keys(side.version(path)):
            yield f"{path} is compiled with it, and names a kernel that it no longer declares"


def _outer_names(account: Account) -> set[bytes]:
    """What a migration may define at namespace scope. A header's helpers are there to be called."""
    names = set(account.table_macros)
    for table in account.source.tables:
        if table.function is None:
            names.add(table.name)
    if not account.version.is_header:
        names |= account.own_names
    return names


def _kernel_keys(version: Version) -> set[bytes]:
    return {kernel.key for kernel in kernels_in(version.source)}


def misread_helpers(account: Account) -> Iterator[str]:
    """A skeleton lacks the other files above a helper, so it may read the helper as no build does."""
    for file, items in account.changed_helpers().items():
        if items:
            above = _files_above(file, items[-1].span.end)
            yield from _macros_among_names(file, items, above, account.counterpart.version)
            yield from _hidden_library(file, items, above)


def _files_above(file: Version, offset: int) -> dict[str, int]:
    """The other files that come before a place in some build, each with how much of it does."""
    includes = file.side.includes
    lengths = {file.path: offset}
    for included in sorted(includes.includers(file.path)):
        for path, include in includes.inclusions(included):
            lengths[path] = max(include.directive.start, lengths.get(path, 0))
    above = []
    for path, length in lengths.items():
        above += [include for include in includes.skim(path).includes if include.directive.start < length]
    for path in sorted(includes.closure(header for include in above for header in include.headers)):
        lengths[path] = len(includes.text_of(path))
    lengths.pop(file.path, None)
    return lengths


def _macros_among_names(file: Version, items: list[Item], above: dict[str, int], other: Version) -> Iterator[str]:
    names = _names_in(file, items, other) - _KNOWN_MACROS
    for path, length in above.items():
        for macro in file.side.includes.skim(path).macros:
            name = macro.name
            if name in names and macro.body is not None and macro.span.start <= length:
                yield f"{_first_place(file, items, name)}: `{show(name)}` is a macro of {path}, which comes above it"
    for name in sorted(names - file.source.macros.by_name.keys()):
        if name in _SYSTEM_MACROS or MACRO_NAME.fullmatch(name):
            yield f"{_first_place(file, items, name)}: `{show(name)}` may be a macro of a header outside the tree"


def _hidden_library(file: Version, items: list[Item], above: dict[str, int]) -> Iterator[str]:
    texts = {path: file.side.includes.text_of(path) for path in above}
    users: dict[Namespace, Item] = {}
    for item in items:
        if b"std" in item.words:
            users.setdefault(file.source.namespace_at(item.span.start), item)
    for namespace, item in users.items():
        if path := file_that_hides_std({**texts, file.path: file.text.data}, namespace, {**above, file.path: 0}):
            yield f"{_first_place(file, [item], b'std')}: a `namespace std` of {path} hides the standard library here"


def _names_in(file: Version, items: list[Item], other: Version) -> set[bytes]:
    """With those of the namespaces that the other side lacks."""
    names: set[bytes] = set()
    for item in items:
        names |= item.words
        namespace = file.source.outline.namespace_at(item.span.start)
        for length, name in enumerate(namespace, start=1):
            if name and not has_namespace(other, namespace[:length]):
                names.add(name)
    return names


def _first_place(file: Version, items: list[Item], name: bytes) -> str:
    for item in items:
        for token in item.tokens:
            if token.text == name:
                return f"{file.path}, {file.place(token.offset)}"
    return f"{file.path}, {file.place(items[0].span.start)}"
