"""inline-class: writes `class` in the entries, and removes the declarations that this makes redundant."""

from __future__ import annotations

from kregmod.cpp.text import show
from kregmod.engine.codemod import Codemod, Tally
from kregmod.engine.draft import Draft
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.workspace.patterns import matches
from kregmod_codemods import messages, settings
from kregmod_codemods.inline_class.declarations import redundant_declarations
from kregmod_codemods.inline_class.keywords import choose_keywords, write_keywords
from kregmod_codemods.inline_class.removal import remove_declarations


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
    messages = messages.INLINING
    settings = (settings.REMOVE_UNREGISTERED,)
    tallies = (
        Tally("entries_inlined", "entry", "entries", "inlined"),
        Tally("declarations_removed", "declaration", "declarations", "removed"),
    )
    order = 20

    def plan(self, draft: Draft) -> None:
        tables = _eligible(draft)
        if not tables:
            return
        scraped = matches(draft.path, draft.config.scraped_files)
        keywords = choose_keywords(draft, tables, scraped=scraped)
        commented = write_keywords(draft, tables, keywords, scraped=scraped)
        redundant = redundant_declarations(draft, tables, keywords, scraped=scraped)
        remove_declarations(draft, tables, redundant, commented, scraped=scraped)

    def shown_by(self, source: Source, table: Table) -> bool:
        return table.function is None and any(entry.keyword for entry in table.entries)


def _eligible(draft: Draft) -> list[Table]:
    tables = draft.tables()
    old = [table for table in tables if any(entry.kernel and not entry.keyword for entry in table.entries)]
    for table in old:
        if draft.outcomes[table].local:
            cause = f"`{show(table.name)}` is inside a function, where `class` would declare local classes"
            draft.report(messages.NEEDS_CODEMOD, table.start, cause + "; it needs hoist-tables")
    tables = [table for table in tables if not draft.outcomes[table].local]
    for script in draft.project.scripts:
        if script.obstacle and script.reads(draft.path):
            if pending := [table for table in old if table in tables]:
                cause = f"{script.path} may read this file as text, and {script.obstacle}"
                draft.report(messages.SCRIPT_NOT_PATCHED, pending[0].start, cause)
            return []
    return tables
