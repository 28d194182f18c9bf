"""Mistakes that one file with tables shows by itself, also to ONNX Runtime's line-based reader, which is not run."""

from collections.abc import Iterator

from kregmod.audit.observation import EXAMPLE_DECLARATION, Observation, about, as_note, example_entry, spelled
from kregmod.cpp.conditions import all_of, any_of, may_hold
from kregmod.cpp.text import show
from kregmod.engine.readers import find_scripts
from kregmod.engine.script import Script
from kregmod.kernels.index import Index, Place, ProviderFile, Registration
from kregmod.kernels.names.lookup import LOCAL
from kregmod.kernels.source import Source
from kregmod.messages import Message
from kregmod.workspace.grouping import by_key
from kregmod.workspace.tree import matches

_SENTINEL = "BuildKernelCreateInfo<void>,"
_LINE_ENDS = (b");", b")>", b")>,", b")>,};", b")>};")  # where the reader takes an entry to end
_MOST_TYPES = 2


def observe_tables(index: Index) -> Iterator[Observation]:
    name = index.tree.config.registration_reader  # with which the tree's reduced builds read provider files
    providers = [file for file in index.providers if not index.focus or file.path in index.focus.changed]
    scripts = find_scripts(index.tree, ()) if providers and name else []
    readers = [script for script in scripts if matches(script.path, [name])]
    for provider in providers:
        reader = next((script for script in readers if script.reads(provider.path)), None)
        yield from _declaration_guards(provider)
        for place in provider.places:
            yield from _sentinel(place, is_reduced=reader is not None)
            yield from _local_classes(place)
            yield from unknown_entries(place)
        for item in provider.registrations:
            if reader and (problem := _reader_problem(provider.source, item, reader)):
                yield about(problem[0], item, f"{reader.path} {problem[1]}")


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


def _sentinel(place: Place, *, is_reduced: bool) -> Iterator[Observation]:
    """`is_reduced`: whether the reduced-build script edits the file."""
    table, name = place.table, place.names[0]
    if table.has_sentinel:
        return
    if misplaced := [entry.start for entry in table.entries if entry.kind == "sentinel"]:
        cause = f"in the table of {name}, the sentinel is not always first"
        yield Observation(MISPLACED_SENTINEL, place.path, place.source.text.position(misplaced[0]), cause, name)
        return
    message, cause = MISSING_SENTINEL, f"the table of {name} has no sentinel"
    if is_reduced:
        cause += ", and a reduced build may remove every entry"
    elif may_hold(f"{all_of(table.guards)} && !({any_of(entry.guards for entry in table.entries)})"):
        cause += ", and is empty in some configuration"
    else:
        message = as_note(message)
    yield Observation(message, place.path, place.position, cause, name)


GUARD_MISMATCH = Message(
    "guard-mismatch",
    "warning",
    "An entry can be on where its declaration is off. The other way round is harmless, and only a note.",
    "Give both the same guards; after `kregmod apply` only the entry's remain.",
    f"#ifdef HALF\n{EXAMPLE_DECLARATION}\n#endif\n...\n{example_entry('13', '')}",
    f"#ifdef HALF\n{example_entry('13')}\n#endif",
)


def _declaration_guards(provider: ProviderFile) -> Iterator[Observation]:
    entries = by_key((item.kernel.key, item) for item in provider.registrations)
    declarations = by_key(((item.kernel.key, item.namespace), item.guards) for item in provider.source.declarations)
    for (key, namespace), declared in declarations.items():
        own = [item for item in entries[key] if namespace in item.homes or not item.homes]
        registered = {item.guards for item in own}
        if not own or set(declared) == registered:
            continue
        cause = f"declared under {spelled(declared)}, but registered under {spelled(registered)}"
        if may_hold(f"({any_of(registered)}) && !({any_of(declared)})"):
            yield about(GUARD_MISMATCH, own[0], cause)
        elif may_hold(f"({any_of(declared)}) && !({any_of(registered)})"):
            yield about(as_note(GUARD_MISMATCH), own[0], cause)


LOCAL_CLASS = Message(
    "local-class",
    "warning",
    "`class` in a table inside a function declares a local class, which no kernel defines.",
    "Run `kregmod apply` to hoist the table.",
    f"void Register() {{\n  static const BuildKernelCreateInfoFn table[] = {{\n      {example_entry('13')}",
    f"static const BuildKernelCreateInfoFn table[] = {{\n    {example_entry('13')}",
)


def _local_classes(place: Place) -> Iterator[Observation]:
    for item in place.registrations:
        if LOCAL in item.homes:
            yield about(LOCAL_CLASS, item, "these name local classes")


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


def _reader_problem(source: Source, item: Registration, reader: Script) -> tuple[Message, str] | None:
    text, entry, macro = source.text, item.entry, item.kernel.macro
    if entry.wrapper or entry.alias:
        return READER_BLIND, f"cannot see entries behind {'wrapper' if entry.wrapper else 'alias'} macros"
    opening = b"%b<%b%b" % (source.template, b"class " if entry.keyword else b"", macro)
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


UNKNOWN_ENTRIES = Message(
    "entries-not-read",
    "note",
    "Some entries name no kernel class that kregmod knows, so they are neither listed nor audited.",
    "Add their macro to `class-name-macros`, if they have one.",
    "# kregmod.toml",
    '# kregmod.toml\nclass-name-macros = ["ONNX_OPERATOR_*KERNEL_CLASS_NAME", "MY_CLASS_NAME"]',
)


def unknown_entries(place: Place) -> Iterator[Observation]:
    for entry in place.unknown:
        position = place.source.text.position(entry.start)
        yield Observation(UNKNOWN_ENTRIES, place.path, position, "not read", place.names[0], show(entry.spelling))
