"""What the code that is compiled together with a file does to its new names, or needs of its old ones."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import show
from kregmod.kernels.nested_std import file_that_hides_std
from kregmod.verify.account import Account
from kregmod.verify.items import MACRO_NAME, Item
from kregmod.verify.names import has_namespace
from kregmod.verify.probes import kernels_in
from kregmod.verify.units import Units
from kregmod.verify.versions import Version

_KNOWN_MACROS = frozenset({b"NULL", b"ONNX_NAMESPACE"})  # a skeleton has them too
# Those of the C library, of GNU compilers and of <windows.h> that do not look like macros.
_SYSTEM_MACROS = frozenset(b"errno stdin stdout stderr offsetof unix linux i386 near far small interface".split())


def clashes_in_other_units(units: Units, before: Account, after: Account) -> Iterator[str]:
    """A file's names reach each file that includes it, and all else that such a file includes."""
    version = after.version
    names = _outer_names(before) ^ _outer_names(after)
    lost = _kernel_keys(before.version) - _kernel_keys(version)
    if not version.text.data or not (names or lost):
        return
    side = version.side
    companions = sorted(units.companions(side, version.path))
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


def misread_helpers(units: Units, account: Account) -> Iterator[str]:
    """A skeleton lacks the other files above a helper, so it may read the helper as no build does."""
    for file, items in account.changed_helpers().items():
        if items:
            above = _files_above(units, file, items[-1].span.end)
            yield from _macros_among_names(file, items, above, account.counterpart.version)
            yield from _hidden_library(file, items, above)


def _files_above(units: Units, file: Version, offset: int) -> dict[str, int]:
    """The other files that come before a place in some build, each with how much of it does."""
    side = file.side
    lengths: dict[str, int] = {}
    whole = units.included(side, file.path, file.text.data[:offset])
    for path, above in units.inclusions(side, file.path):
        lengths[path] = max(len(above), lengths.get(path, 0))
        whole |= units.included(side, path, above)
    for path in sorted(whole):
        lengths[path] = len(side.includes.text_of(path))
    lengths.pop(file.path, None)
    return lengths


def _macros_among_names(file: Version, items: list[Item], above: dict[str, int], other: Version) -> Iterator[str]:
    names = _names_in(file, items, other) - _KNOWN_MACROS
    for path, length in above.items():
        for name, definition in file.side.definitions(path):
            if name in names and definition.offset < length:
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
