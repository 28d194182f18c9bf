"""What the reader calls unknown, and so keeps `apply` from an edit, keeps `verify` from proving that edit."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import show
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source, kernels_in
from kregmod.kernels.tables.placement import may_never_be_emitted
from kregmod.verify.text.probes import ProbePair
from kregmod.verify.text.versions import Version


def unknowns(before: Version, after: Version, pairs: Sequence[ProbePair]) -> Iterator[str]:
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
        if is_dropped and (cause := lacking.surroundings.unseen_namesake(lacking.lookup, item.kernel, item.namespace)):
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
