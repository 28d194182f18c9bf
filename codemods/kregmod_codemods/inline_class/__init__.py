"""inline-class: writes `class` in the entries, and removes the declarations that this makes redundant."""

from collections.abc import Collection, Iterable

from kregmod.cpp.text import show
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft, Project
from kregmod.engine.rows import LINE_LENGTH
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.source import Source
from kregmod.messages import Finding, Message, Tally
from kregmod.messages.engine import message_for
from kregmod.workspace.settings import Setting
from kregmod_codemods.inline_class.columns import insert_at_sites
from kregmod_codemods.inline_class.keywords import EXAMPLE_NAME, SCRAPED, declaration_needs, safe_keywords
from kregmod_codemods.inline_class.removal import STALE_COMMENT, remove_declarations, stale_pages
from kregmod_codemods.inline_class.undo import (
    DECLARATIONS_ADDED,
    ENTRIES_RESTORED,
    KEYWORD_NEEDED,
    restore_declarations,
)
from kregmod_codemods.shared import NEEDS_CODEMOD

UNREGISTERED = Message(
    "declaration-unregistered",
    "note",
    "A declaration has no entry. It may be a kernel that was never registered, so it stays.",
    "Add an entry or delete the declaration; `remove-unregistered = true` deletes them all.",
    f"class {EXAMPLE_NAME};",
    f"BuildKernelCreateInfo<class {EXAMPLE_NAME}>,",
)
DECLARATION_NEEDED = Message(
    "declaration-needed",
    "note",
    "Without the declaration, some code would not compile or would name another class.",
    "Nothing to do: it is safe as it is.",
    f"class {EXAMPLE_NAME};\nvoid Add() {{ Register(BuildKernelCreateInfo<{EXAMPLE_NAME}>()); }}",
    f"class {EXAMPLE_NAME};  // stays\nvoid Add() {{ Register(BuildKernelCreateInfo<{EXAMPLE_NAME}>()); }}",
)
DECLARATION_SCRAPED = Message(
    "declaration-scraped",
    "note",
    "A tool reads kernels from this file's text, and could not find this one behind its macro.",
    "Nothing to do. Once the tool reads entries, take the file out of `scraped-files`.",
    f"class {EXAMPLE_NAME};\n...\nKERNEL_CREATE_INFO(13, Abs),",
    f"BuildKernelCreateInfo<class {EXAMPLE_NAME}>,",
)
REMOVE_UNREGISTERED = Setting("remove-unregistered", False)
_SCRIPT_NOT_PATCHED = message_for("script-not-patched")


class InlineClass(Codemod):
    name = "inline-class"
    summary = "Writes `class` in the entries, and removes the forward declarations that this makes redundant."
    before = """\
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kDemoProvider, kOnnxDomain, 13, Abs);

static const BuildKernelCreateInfoFn table[] = {
    BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kDemoProvider, kOnnxDomain, 13, Abs)>,
};
"""
    after = """\
static const BuildKernelCreateInfoFn table[] = {
    BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kDemoProvider, kOnnxDomain, 13, Abs)>,
};
"""
    messages = (
        NEEDS_CODEMOD,
        _SCRIPT_NOT_PATCHED,
        UNREGISTERED,
        DECLARATION_NEEDED,
        DECLARATION_SCRAPED,
        STALE_COMMENT,
        KEYWORD_NEEDED,
    )
    settings = (REMOVE_UNREGISTERED, LINE_LENGTH)
    tallies = (
        Tally("entries_inlined", "entry", "entries", "inlined"),
        Tally("declarations_removed", "declaration", "declarations", "removed"),
    )
    undo_tallies = (ENTRIES_RESTORED, DECLARATIONS_ADDED)
    order = 20

    def plan(self, draft: Draft) -> None:
        tables = _eligible(draft)
        if not tables:
            return
        keywords = safe_keywords(draft, tables)
        insertions = {site: keyword + b" " for site, keyword in keywords.items()}
        insert_at_sites(draft, insertions, draft.config.get(LINE_LENGTH))
        inlined = [entry for table in tables for entry in table.entries if not entry.keyword and entry.site in keywords]
        draft.counts["entries_inlined"] += len(inlined)
        remove_declarations(draft, tables, _redundant(draft, tables, keywords))

    def review(self, project: Project) -> Iterable[Finding]:
        return stale_pages(project.tree)

    def undo(self, draft: Draft) -> None:
        restore_declarations(draft)

    def shown_by(self, source: Source, table: Table) -> bool:
        return not table.function and any(entry.keyword for entry in table.entries)


def _is_old_style(table: Table) -> bool:
    return any(entry.kernel and not entry.keyword for entry in table.entries)


def _eligible(draft: Draft) -> list[Table]:
    tables = []
    for table in draft.tables():
        if not draft.outcomes[table].local:
            tables.append(table)
        elif _is_old_style(table):
            cause = f"`{show(table.name)}` is inside a function, where `class` would declare local classes"
            draft.report(NEEDS_CODEMOD, table.start, cause + "; it needs hoist-tables")
    for script in draft.project.readers(draft.path):
        if script.obstacle:
            cause = f"{script.path} may read this file as text, and {script.obstacle}"
            if first := next(filter(_is_old_style, tables), None):
                draft.report(_SCRIPT_NOT_PATCHED, first.start, cause)
            return []
    return tables


def _redundant(draft: Draft, tables: list[Table], sites: Collection[int]) -> dict[int, Entry | None]:
    """Where each declaration starts that can go, and the entry that replaces it. Says why the others stay."""
    removes_unregistered = draft.config.get(REMOVE_UNREGISTERED) and not draft.is_scraped
    going: dict[int, Entry | None] = {}
    for need in declaration_needs(draft, tables, sites):
        declaration = need.declaration
        if need.cause:
            message, cause = DECLARATION_SCRAPED if need.cause == SCRAPED else DECLARATION_NEEDED, need.cause
        elif not need.entries and not removes_unregistered:
            message, cause = UNREGISTERED, "no table registers it"
        else:
            going[declaration.start] = need.entries[0] if need.entries else None
            continue
        if not draft.source.is_skipped(declaration.start):
            draft.report(message, declaration.start, f"{declaration.kernel} stays: {cause}")
    return going
