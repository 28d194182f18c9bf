"""The gate that the plans of `sync` and `bump` pass.

Each touched table stays well formed, nothing names a kernel that is gone, and `audit` finds no more.
"""

import re
from collections.abc import Collection, Iterator

from kregmod.audit import ranges
from kregmod.audit.links import DEFINITION_OFF
from kregmod.audit.observation import Observation
from kregmod.audit.run import messages_of, not_among, observe_kernels
from kregmod.audit.tables import observe_tables
from kregmod.cpp.conditions import can_hold
from kregmod.cpp.text import Text, Unreadable, position_in, show
from kregmod.engine.planner import Plan, tree_after
from kregmod.kernels.definitions.model import Unknown
from kregmod.kernels.index import Index, Place
from kregmod.kernels.model import Declaration, Entry, Reference, Signature, Table
from kregmod.kernels.registry import Registry, Support

# These are about the ranges and types that a definition states. Its entry is right all the same.
OF_DEFINITIONS = messages_of(vars(ranges))
_EMPTY_ELEMENT = re.compile(rb"[{,](?=\s*,)")
_COUNTING = re.compile(rb"\b(?:sizeof|s?size|extent\w*|[1-9]\d*)\b")
_INDEXED = re.compile(rb"\s*(?:[\[+]|,\s*(?:\d|k[A-Z]))")


def odd_comma(text: Text, table: Table) -> str | None:
    """One comma follows each entry, unless the table ends there, or in each later branch of the entry's #if."""
    fault = f"`{show(table.name)}` has a comma too many or too few"
    for entry in table.entries:
        following = text.next_code(entry.end)
        sign = text.code[following : following + 1]
        ends_a_branch = any(item.name in (b"else", b"elif") for item in text.directives_in(entry.end, following))
        if (sign == b",") == entry.has_comma and sign != b"}" and not ends_a_branch:
            return f"{fault}, in line {text.line(entry.start)}"
    return fault if _EMPTY_ELEMENT.search(text.code, *table.initializer) else None


def included_entries(place: Place) -> str | None:
    return f"`{place.names[0]}` includes {place.includes[0]}, whose entries were not read" if place.includes else None


def fixed_size(index: Index, place: Place) -> str | None:
    """Code that indexes a table must take its size from the table, and nothing may assert or declare that size."""
    table, code, name = place.table, place.source.text.code, place.table.name
    if table.bound:
        return f"`{show(name)}` has the fixed size {show(table.bound)}"
    takes_size = re.search(rb"\b(?:sizeof|s?size|c?end|extent\w*)[\s(<]*(?:decltype\()?%b\b" % name, code)
    is_indexed = any(_INDEXED.match(code, use.end) for use in place.source.uses(table).found if not use.asserted)
    assertions = [text for text in re.findall(rb"static_assert[^;]*", code) if takes_size or name in text]
    headers = index.includes.naming(index.includes.reachable(place.path), name)
    is_declared = any(re.search(rb"\b%b\s*\[\s*\w" % name, index.includes.text_of(path)) for path in headers)
    if is_declared or (is_indexed and not takes_size) or any(map(_COUNTING.search, assertions)):
        return f"other code fixes the size of `{show(name)}`"
    return None


def mentions(index: Index, kernels: Collection[Signature]) -> Iterator[tuple[Signature, Unknown]]:
    """The places that may name these kernels, apart from the entries, declarations and definitions that `sync` reads.

    Submodules and ignored folders count too, since the build may compile them.
    """
    paths = index.definitions.paths + index.tree.outside_files
    for path in index.sources.namesakes.files_naming(paths, {item.operator for item in kernels}) if kernels else ():
        try:
            source = index.source(path)
        except Unreadable as problem:
            position = position_in(index.includes.text_of(path), problem.offset)
            unread = Unknown(path, position, problem.code, f"may be named here, but {problem.cause}")
            yield from ((kernel, unread) for kernel in kernels if index.may_name(path, kernel))
            continue
        known: list[Reference | Declaration | Entry] = [item for item in source.references if can_hold(item.guards)]
        if not source.tables or path not in index.paths:
            known += source.declarations
            known += source.entries
        named = [(item.start, item.kernel.signature) for item in known if item.kernel]
        defining = {item.position for item in index.definitions.in_text_of(path)}
        for suspect in index.sources.namesakes.unread_in(path, source):
            if source.text.position(suspect.offset) not in defining:
                named += [(suspect.offset, kernel) for kernel in kernels if suspect.may_name(kernel)]
        where = f", and {source.unread[0].cause}" if source.unread else ", outside the tables that kregmod can edit"
        for offset, kernel in named:
            if kernel in kernels and (position := source.text.position(offset)) not in defining:
                yield kernel, Unknown(path, position, "named", f"may be named here{where}")


def registry_after(index: Index, plan: Plan) -> Registry:
    """Such a plan changes no list of types, so the builders of the other files are not read again."""
    after = index.reusing(tree_after(plan))
    changed = after.tree.differing(index.tree)
    after.kernel_defs.known |= {key: item for key, item in index.kernel_defs.known.items() if key[0] not in changed}
    return Registry(after)


def new_warnings(before: Registry, after: Registry) -> list[Observation]:
    """What `audit` would newly warn of. Both sides are judged at one opset, which the plan may have raised."""
    opset = Support(after).newest("kOnnxDomain")

    def warnings(registry: Registry) -> list[Observation]:
        found = [*observe_tables(registry.index), *observe_kernels(registry, opset)]
        return [item for item in found if item.message.severity != "note"]

    found = warnings(after)
    earlier = warnings(before) if found else []
    inherited = (*OF_DEFINITIONS, DEFINITION_OFF)  # such a mistake is not new in the copies of a kernel
    old = {(item.message, item.subject, item.path) for item in earlier if item.message in inherited}
    return [item for item in not_among(found, earlier) if (item.message, item.subject, item.path) not in old]


def as_objection(warning: Observation) -> str:
    return f"`audit` would warn of {warning.message.code}: {warning.cause}: {warning.detail}".removesuffix(": ")
