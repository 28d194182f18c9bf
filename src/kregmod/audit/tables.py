"""Mistakes that one file with tables shows by itself, also to ONNX Runtime's line-based reader, which is not run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kregmod.audit.observation import EXAMPLE_DECLARATION, Observation, about, as_note, example_entry, spelled
from kregmod.cpp.conditions import all_of, any_of, may_hold
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import Text, show
from kregmod.engine.readers import find_scripts
from kregmod.engine.script import Script
from kregmod.kernels.index import ProviderFile, Registration
from kregmod.kernels.model import Declaration, Table
from kregmod.kernels.names.lookup import LOCAL
from kregmod.messages import Message
from kregmod.workspace.tree import Tree, matches

_SENTINEL = "BuildKernelCreateInfo<void>,"
MISSING_SENTINEL = Message(
    "missing-sentinel",
    "warning",
    "A table lacks the sentinel, and can become empty. It is only a note where nothing can empty it.",
    "Start the table with the sentinel, and make sure that its namespace defines that specialization.",
    example_entry("13"),
    f"{_SENTINEL}\n{example_entry('13')}",
)
MISPLACED_SENTINEL = Message(
    "misplaced-sentinel",
    "warning",
    "The sentinel is not the first entry in every configuration.",
    "Move it to the top of the table, outside any #if.",
    f"{example_entry('13')}\n{_SENTINEL}",
    f"{_SENTINEL}\n{example_entry('13')}",
)
GUARD_MISMATCH = Message(
    "guard-mismatch",
    "warning",
    "An entry can be on where its declaration is off. The other way round is harmless, and only a note.",
    "Give both the same guards; after `kregmod apply` only the entry's remain.",
    f"#ifdef HALF\n{EXAMPLE_DECLARATION}\n#endif\n...\n{example_entry('13', '')}",
    f"#ifdef HALF\n{example_entry('13')}\n#endif",
)
LOCAL_CLASS = Message(
    "local-class",
    "warning",
    "`class` in a table inside a function declares a local class, which no kernel defines.",
    "Run `kregmod apply` to hoist the table.",
    f"void Register() {{\n  static const BuildKernelCreateInfoFn table[] = {{\n      {example_entry('13')}",
    f"static const BuildKernelCreateInfoFn table[] = {{\n    {example_entry('13')}",
)
READER_BLIND = Message(
    "reader-blind",
    "warning",
    "The reduced-build script does not see these entries, so it neither removes nor validates them.",
    "Write each entry in full at the start of a line, or teach the script the form.",
    "BuildKernelCreateInfo<class MY_CLASS_NAME(13, Abs)>,",
    example_entry("13"),
)
READER_MISREADS = Message(
    "reader-misreads",
    "warning",
    "The reduced-build script runs on past the end of an entry, and takes it and what follows for one kernel.",
    "End the line with the entry's comma; put a comment on a line of its own.",
    example_entry("13") + "  // for old models",
    "// for old models\n" + example_entry("13"),
)
UNKNOWN_ENTRIES = Message(
    "entries-not-read",
    "note",
    "Some entries name no kernel class that kregmod knows, so they are neither listed nor audited.",
    "Add their macro to `class-name-macros`, if they have one.",
    "# kregmod.toml",
    '# kregmod.toml\nclass-name-macros = ["ONNX_OPERATOR_*KERNEL_CLASS_NAME", "MY_CLASS_NAME"]',
)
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
        yield about(GUARD_MISMATCH, first.path, first.position, cause, first.signature)
    elif may_hold(f"({any_of(declared)}) && !({any_of(registered)})"):
        yield about(as_note(GUARD_MISMATCH), first.path, first.position, cause, first.signature)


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
                yield Observation(UNKNOWN_ENTRIES, provider.path, position, "not read", name, spelling)
    for item in provider.registrations:
        if LOCAL in item.homes:
            yield about(LOCAL_CLASS, item.path, item.position, "these name local classes", item.signature)


def _sentinel(provider: ProviderFile, table: Table, name: str, reduced: bool) -> Iterator[Observation]:
    if table.has_sentinel:
        return
    text = provider.source.text
    for entry in table.entries:
        if entry.kind == "sentinel":
            cause = f"in the table of {name}, the sentinel is not always first"
            yield Observation(MISPLACED_SENTINEL, provider.path, text.position(entry.start), cause, name)
            return
    message, cause = MISSING_SENTINEL, f"the table of {name} has no sentinel"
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
        return READER_BLIND, f"cannot see entries behind {'wrapper' if entry.wrapper else 'alias'} macros"
    opening = b"%b<%b%b" % (template, b"class " if entry.keyword else b"", macro)
    if not (text.starts_line(entry.start) and text.data.startswith(opening, entry.start)):
        return READER_BLIND, "cannot see entries that do not start a line in the usual spelling"
    if entry.keyword and reader.report.patches:
        return READER_BLIND, "has not been patched, and cannot see inlined entries"
    rest = text.data[entry.end : text.line_end(entry.end)].rstrip()
    if not (b")>" + rest).endswith(_LINE_ENDS) or rest.strip(b",};") or text.comments_in(entry.start, entry.end):
        return READER_MISREADS, "misreads entries with a comment or more code on their line"
    if len(item.signature.types) > _MOST_TYPES and macro not in reader.data:
        return READER_BLIND, f"does not know {macro.decode()}"
    return None
