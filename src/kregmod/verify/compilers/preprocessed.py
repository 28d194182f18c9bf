"""Learns from the preprocessor what a real build puts into a table, and has the compiler assert that."""

from __future__ import annotations

import re
from typing import NamedTuple

from kregmod.cpp.text import squeeze
from kregmod.cpp.tokens import list_items
from kregmod.engine.edits import Edit, splice
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.names.lookup import LOCAL
from kregmod.kernels.names.namespaces import Homes
from kregmod.verify.results import CannotTell
from kregmod.verify.text.account import Account
from kregmod.verify.text.probes import Probe
from kregmod.verify.text.versions import Version

_MARK = re.compile(rb"\bkregmod_mark_(\d+)\b")  # with the offset of a table, an entry, a table's end or a use
_KEYWORD = re.compile(rb"\b(?:class|struct)\s+|^\s*&")
_PLAIN_ENTRY = re.compile(rb"(\w+)<(\w+)>")


class Element(NamedTuple):
    entry: Entry
    spelling: bytes  # expanded, without `class` and white space
    expected: bytes  # as C++ that means the same in any place, as far as kregmod can tell


def _mark(offset: int) -> Edit:
    return Edit(offset, offset, b" kregmod_mark_%d " % offset)


def marked(account: Account) -> bytes:
    """The file, for the preprocessor alone."""
    offsets = set()
    for probe in account.probes:
        if probe.is_use:
            offsets.add(probe.span.start)
    for table in account.source.tables:
        offsets.update([table.start, table.initializer.end - 1])
        for entry in table.entries:
            offsets.add(entry.start)
    text = splice(account.source.text.data, list(map(_mark, sorted(offsets))))
    return text + b"\n\nkregmod_mark_%d\n" % (len(account.source.text.data) + 1)


class Preprocessed:
    """The preprocessor's output for a marked file."""

    def __init__(self, version: Version, output: bytes) -> None:
        self._version = version
        lines = output[output.find(b"kregmod_mark_") :].splitlines()
        parts = _MARK.split(b"\n".join(line for line in lines if not line.lstrip().startswith(b"#")))
        self._after = dict(zip(map(int, parts[1::2]), parts[2::2], strict=True))
        if len(version.text.data) + 1 not in self._after:
            raise CannotTell("the build's compiler did not preprocess the file")

    def table_of(self, probe: Probe | None) -> Table | None:
        """The table that a probe gets in this build."""
        if probe is None or (probe.is_use and probe.span.start not in self._after):
            return None
        for table in reversed(probe.tables):
            if table.start in self._after:
                return table
        return None

    def elements(self, table: Table) -> list[Element]:
        lookup = self._version.lookup
        template_homes = lookup.support_homes(self._version.source.template, lookup.levels_of(table))
        calls: dict[int, list[tuple[Entry, Homes]]] = {}
        for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
            if entry.start in self._after:
                calls.setdefault(entry.start, []).append((entry, homes))
        found = []
        for start, entries in calls.items():
            for index, spelling in enumerate(_split(self._after[start])):
                entry, homes = entries[min(index, len(entries) - 1)]
                found.append(Element(entry, squeeze(spelling), _qualified(spelling, template_homes, homes)))
        return found


def _split(text: bytes) -> list[bytes]:
    parts = [_KEYWORD.sub(b"", text[start:end]).split() for start, end in list_items(text, 0, len(text))]
    return [b" ".join(words) for words in parts if words]


def _qualified(spelling: bytes, template_homes: Homes, class_homes: Homes) -> bytes:
    plain = _PLAIN_ENTRY.fullmatch(squeeze(spelling))
    if plain is None:
        return spelling
    return b"%b%b< %b%b>" % (_qualifier(template_homes), plain[1], _qualifier(class_homes), plain[2])


def _qualifier(homes: Homes) -> bytes:
    if len(homes) != 1 or LOCAL in homes:
        return b""
    return b"::".join([b"", *filter(None, min(homes)), b""])


def with_assertions(account: Account, expected: dict[Table, tuple[list[Element], bytes]]) -> bytes:
    """The file with each table's elements and bound asserted after it, and with every line in its place."""
    edits = []
    for table, (elements, bound) in sorted(expected.items(), key=lambda item: item[0].start):
        if b"constexpr" not in table.specifiers:
            edits.append(Edit(table.type_span.start, table.type_span.start, b"constexpr "))
        size = bound or b"%d" % len(elements)
        checks = [
            b' static_assert(sizeof(%b) / sizeof(%b[0]) == (%b), "kregmod_size");' % (table.name, table.name, size)
        ]
        for index, element in enumerate(elements):
            value = b"static_cast<decltype(+%b[0])>(%b)" % (table.name, element.expected)
            checks.append(b' static_assert(%b[%d] == %b, "kregmod_entry %d");' % (table.name, index, value, index + 1))
        edits.append(Edit(table.end, table.end, b"".join(checks)))
    return splice(account.source.text.data, edits)
