"""Each place where code gets at a table or a single kernel, and its counterpart in the other version."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.outline import show_namespace
from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, show
from kregmod.kernels.model import Kernel, Reference, Table, Use
from kregmod.kernels.source import Source, kernels_in

_UNUSED = "a table that the file does not use"


class Probe(NamedTuple):
    span: Span
    guards: Guards
    owner: str  # the function that it stands in
    expression: bytes  # a table's name, or a class for the entry template
    tables: tuple[Table, ...] = ()  # several where each branch of an #if has its own

    @property
    def is_use(self) -> bool:
        return bool(self.tables) and self.span.start < self.span.end


class ProbePair(NamedTuple):
    before: Probe | None
    after: Probe | None


def owner_name(source: Source, function: Function | None) -> str:
    if function is None:
        return "code outside functions"
    namespace = source.outline.namespace_at(function.item.start)
    prefix = f"{show_namespace(namespace)}::" if namespace else ""
    return prefix + show(function.full_name)


def class_name(kernel: Kernel) -> bytes:
    return b"%b(%b)" % (kernel.macro, kernel.arguments)


def is_specialization(source: Source, reference: Reference) -> bool:
    """Whether the reference is the X of `template <> Info BuildKernelCreateInfo<X>()`."""
    if reference.local:
        return False
    head = source.text.code[source.outline.statement_start(reference.start) : reference.start]
    return re.fullmatch(rb"template\s*<\s*>[^()]*\b%b\s*<\s*" % source.template, head) is not None


def read_probes(source: Source) -> list[Probe]:
    return sorted([*_table_probes(source), *_single_probes(source)], key=lambda probe: probe.span)


def _table_probes(source: Source) -> list[Probe]:
    guards_at = source.preprocessor.guards_at
    found: dict[int, Probe] = {}
    for table in source.tables:
        uses = _uses_at_run_time(source, table)
        for use in uses:
            twins = found[use.start].tables if use.start in found else ()
            span = Span(use.start, use.end)
            owner = owner_name(source, use.function)
            found[use.start] = Probe(span, guards_at(use.start), owner, use.qualifier + table.name, (*twins, table))
        if not uses:
            end = table.end - 1
            found[end] = Probe(Span(end, end), table.guards, _UNUSED, table.name, (table,))
    return list(found.values())


def _uses_at_run_time(source: Source, table: Table) -> list[Use]:
    found = []
    for use in source.uses(table).found:
        if not use.asserted:
            found.append(use)
    return found


def _single_probes(source: Source) -> list[Probe]:
    """The code that names a kernel outside the tables: which class it finds depends on the declarations."""
    named: list[tuple[int, bytes]] = []
    for reference in source.references:
        if reference.kernel and reference.role == "use" and not is_specialization(source, reference):
            qualifier = source.text.qualifier_before(reference.start)
            named.append((reference.start, b"%b %b%b" % (reference.keyword, qualifier, class_name(reference.kernel))))
    prefixes = _pasted_prefixes(source)
    for word in WORD.finditer(source.rest):
        if word[0].startswith(prefixes):
            named.append((word.start(), source.text.qualifier_before(word.start()) + word[0]))
    probes = []
    for offset, expression in named:
        owner = f"{owner_name(source, source.function_at(offset))}, outside the tables,"
        probes.append(Probe(Span(offset, offset), source.preprocessor.guards_at(offset), owner, expression))
    return probes


def _pasted_prefixes(source: Source) -> tuple[bytes, ...]:
    """A kernel class that is written out starts with the first argument of its macro, such as `kCpuProvider_`."""
    prefixes = set()
    for kernel in kernels_in(source):
        provider, _, _ = kernel.arguments.partition(b",")
        prefixes.add(provider + b"_")
    return tuple(prefixes)


def pair_probes(before: list[Probe], after: list[Probe]) -> list[ProbePair]:
    """By function and order. A function that has more or fewer uses than before is left out."""
    old, new = _by_owner(before), _by_owner(after)
    gone = _owners_only_in(old, new)
    added = _owners_only_in(new, old)
    if len(gone) == len(added):  # renamed, which the comparison of the other code reports
        for was, now in zip(gone, added, strict=True):
            new[was] = new.pop(now)
    pairs: list[ProbePair] = []
    for owner in {**old, **new}:
        if len(old[owner]) == len(new[owner]):
            pairs += map(ProbePair, old[owner], new[owner])
        elif owner != _UNUSED and not (old[owner] and new[owner]):
            pairs += _without_counterparts(old[owner], new[owner])
    return pairs


def _owners_only_in(one: dict[str, list[Probe]], other: dict[str, list[Probe]]) -> list[str]:
    found = []
    for owner in one:
        if owner not in other and owner != _UNUSED:
            found.append(owner)
    return found


def _without_counterparts(old: list[Probe], new: list[Probe]) -> list[ProbePair]:
    """Each use of a table is compared with nothing, which shows what is lost or gained."""
    pairs = []
    for probe in old:
        if probe.tables:
            pairs.append(ProbePair(probe, None))
    for probe in new:
        if probe.tables:
            pairs.append(ProbePair(None, probe))
    return pairs


def _by_owner(probes: list[Probe]) -> dict[str, list[Probe]]:
    found = defaultdict(list)
    for probe in probes:
        found[probe.owner].append(probe)
    return found
