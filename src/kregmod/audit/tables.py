"""Mistakes that one file with tables shows by itself, also to ONNX Runtime's line-based reader, which is not run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kregmod.audit import messages
from kregmod.audit.observation import Observation, about, as_note, spelled
from kregmod.cpp.conditions import all_of, any_of, may_hold
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import Text, show
from kregmod.engine.scripts.finding import find_scripts
from kregmod.engine.scripts.script import Script
from kregmod.kernels.model import Declaration, Table
from kregmod.kernels.names.lookup import LOCAL
from kregmod.kernels.provider import ProviderFile, Registration
from kregmod.messages import Message
from kregmod.workspace.patterns import matches
from kregmod.workspace.tree import Tree

_LINE_ENDS = (b");", b")>", b")>,", b")>,};", b")>};")  # where the reader takes an entry to end
_MOST_TYPES = 2


def declaration_guards(provider: ProviderFile) -> Iterator[Observation]:
    entries: dict[bytes, list[Registration]] = defaultdict(list)
    for registration in provider.registrations:
        entries[registration.kernel.key].append(registration)
    declared: dict[tuple[bytes, Namespace], list[Declaration]] = defaultdict(list)
    for declaration in provider.source.declarations:
        declared[declaration.kernel.key, declaration.namespace].append(declaration)
    for (key, namespace), group in declared.items():
        own = []
        for item in entries[key]:
            if namespace in item.homes or not item.homes:
                own.append(item)
        if own:
            yield from _guards(group, own)


def _guards(group: list[Declaration], own: list[Registration]) -> Iterator[Observation]:
    declared = {item.guards for item in group}
    registered = {item.entry.guards for item in own}
    if declared == registered:
        return
    first = own[0]
    cause = f"declared under {spelled(declared)}, but registered under {spelled(registered)}"
    if may_hold(f"({any_of(registered)}) && !({any_of(declared)})"):
        yield about(messages.GUARD_MISMATCH, first.path, first.position, cause, first.signature)
    elif may_hold(f"({any_of(declared)}) && !({any_of(registered)})"):
        yield about(as_note(messages.GUARD_MISMATCH), first.path, first.position, cause, first.signature)


def table_shapes(provider: ProviderFile, *, reduced: bool) -> Iterator[Observation]:
    """`reduced`: whether the reduced-build script edits the file."""
    for table in provider.source.tables:
        function = provider.source.owner(table)
        name = show(function.name if function else table.name)
        yield from _sentinel(provider, table, name, reduced)
        for entry in table.entries:
            if entry.kind == "other":
                position = provider.source.text.position(entry.start)
                spelling = show(entry.spelling)
                yield Observation(messages.UNKNOWN_ENTRIES, provider.path, position, "not read", name, spelling)
    for item in provider.registrations:
        if LOCAL in item.homes:
            yield about(messages.LOCAL_CLASS, item.path, item.position, "these name local classes", item.signature)


def _sentinel(provider: ProviderFile, table: Table, name: str, reduced: bool) -> Iterator[Observation]:
    if table.has_sentinel:
        return
    text = provider.source.text
    for entry in table.entries:
        if entry.kind == "sentinel":
            cause = f"in the table of {name}, the sentinel is not always first"
            yield Observation(messages.MISPLACED_SENTINEL, provider.path, text.position(entry.start), cause, name)
            return
    message, cause = messages.MISSING_SENTINEL, f"the table of {name} has no sentinel"
    if reduced:
        cause += ", and a reduced build may remove every entry"
    elif _may_be_empty(table):
        cause += ", and is empty in some configuration"
    else:
        message = as_note(message)
    yield Observation(message, provider.path, text.position(table.start), cause, name)


def _may_be_empty(table: Table) -> bool:
    has_an_entry = any_of(entry.guards for entry in table.entries)
    return may_hold(f"{all_of(table.guards)} && !({has_an_entry})")


def registration_readers(tree: Tree) -> list[Script]:
    """The scripts with which the tree's reduced builds read provider files."""
    name = tree.config.registration_reader
    return [script for script in find_scripts(tree, ()) if name and matches(script.path, [name])]


def reader_problems(provider: ProviderFile, reader: Script) -> Iterator[Observation]:
    for item in provider.registrations:
        problem = _problem(provider.source.text, provider.source.template, item, reader)
        if problem:
            message, words = problem
            yield about(message, item.path, item.position, f"{reader.path} {words}", item.signature)


def _problem(text: Text, template: bytes, item: Registration, reader: Script) -> tuple[Message, str] | None:
    entry, macro = item.entry, item.kernel.macro
    if entry.wrapper or entry.alias:
        return messages.READER_BLIND, f"cannot see entries behind {'wrapper' if entry.wrapper else 'alias'} macros"
    opening = b"%b<%b%b" % (template, b"class " if entry.keyword else b"", macro)
    if not (text.starts_line(entry.start) and text.data.startswith(opening, entry.start)):
        return messages.READER_BLIND, "cannot see entries that do not start a line in the usual spelling"
    if entry.keyword and reader.report.patches:
        return messages.READER_BLIND, "has not been patched, and cannot see inlined entries"
    rest = text.data[entry.end : text.line_end(entry.end)].rstrip()
    if not (b")>" + rest).endswith(_LINE_ENDS) or rest.strip(b",};") or text.comments_in(entry.start, entry.end):
        return messages.READER_MISREADS, "misreads entries with a comment or more code on their line"
    if len(item.signature.types) > _MOST_TYPES and macro not in reader.data:
        return messages.READER_BLIND, f"does not know {macro.decode()}"
    return None
