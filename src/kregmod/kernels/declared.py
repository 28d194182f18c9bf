"""Every place that declares a kernel class, in a file and in its headers."""

from collections import defaultdict
from typing import NamedTuple

from kregmod.cpp.outline import Namespace
from kregmod.cpp.preprocessor import Guards
from kregmod.kernels.source import Source

_IN_A_HEADER = -1


class Declared(NamedTuple):
    offset: int  # -1 in a header
    namespace: Namespace
    guards: Guards
    keyword: bytes  # empty for an alias


Places = defaultdict[bytes, list[Declared]]  # by the key of the kernel


def declared_classes(source: Source) -> Places:
    """Leaves out the file's own inlined entries, because only a look-up can tell whether they declare."""
    declared: Places = defaultdict(list)
    for header in source.headers:
        _add_declarations(declared, header, in_header=True)
    _add_declarations(declared, source, in_header=False)
    for header in source.headers:
        _add_inlined_entries(declared, header)
    for key, places in declared.items():
        if len(places) > 1:
            declared[key] = _without_repeats(places)
    return declared


def _add_declarations(declared: Places, file: Source, *, in_header: bool) -> None:
    for declaration in file.declarations:
        offset = _IN_A_HEADER if in_header else declaration.start
        place = Declared(offset, declaration.namespace, declaration.guards, declaration.keyword)
        declared[declaration.kernel.key].append(place)
    for reference in file.references:
        if reference.kernel and reference.role != "use" and not reference.local:
            offset = _IN_A_HEADER if in_header else reference.start
            place = Declared(offset, reference.namespace, reference.guards, reference.keyword)
            declared[reference.kernel.key].append(place)


def _add_inlined_entries(declared: Places, header: Source) -> None:
    for table in header.tables:
        if table.function:
            continue
        for entry in table.entries:
            if entry.kernel and entry.keyword:
                place = Declared(_IN_A_HEADER, table.namespace, entry.guards, entry.keyword)
                declared[entry.kernel.key].append(place)


def _without_repeats(places: list[Declared]) -> list[Declared]:
    """Of equal declarations, the first says it all."""
    earliest = {}
    for place in sorted(places, reverse=True):
        earliest[place.namespace, place.guards, place.keyword] = place
    return list(earliest.values())
