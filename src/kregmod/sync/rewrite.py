"""Turns the steps into a checked plan for each file, less those that a table's shape rules out."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import partial

from kregmod.cpp.conditions import Guards, beyond, equivalent
from kregmod.cpp.text import Span, Text, show
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft, Project
from kregmod.engine.file_plan import FilePlan, finish
from kregmod.engine.rows import RowText
from kregmod.kernels.definitions.files import Definitions
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index, Place, Registration
from kregmod.kernels.model import Declaration, Entry, Table, title
from kregmod.kernels.names.lookup import Lookup
from kregmod.kernels.source import Source
from kregmod.messages import Finding
from kregmod.sync.declarations import Declarations, Speller, entry_text, may_declare, model_entry
from kregmod.sync.lines import Gap, Lines, NewRow, entry_indent, realign_comments, reindent_comments, tidied
from kregmod.sync.listing import (
    Anchor,
    DefinitionOrder,
    Listing,
    OrderInFile,
    Row,
    commented_row,
    heading_lines,
    laid_out,
    listing_of,
    nearest,
    order_of,
    replace_row,
)
from kregmod.sync.steps import NOT_SYNCED, Addition, Refused, Step, without_halves
from kregmod.workspace.tree import matches

_EMPTY_ELEMENT = re.compile(rb"[{,](?=\s*,)")
_COUNTING = re.compile(rb"\b(?:sizeof|s?size|extent\w*|[1-9]\d*)\b")
_INDEXED = re.compile(rb"\s*(?:[\[+]|,\s*(?:\d|k[A-Z]))")
Refusals = list[tuple[Step, str]]  # each with its reason


class Rewrite(Codemod):
    """A codemod for one file and one run, so that the engine checks it like any other."""

    name = "sync"
    summary = "Makes a file's entries follow the definitions."

    def __init__(self, draft: Draft, steps: list[Step], order: OrderInFile) -> None:
        self._draft = draft
        self._text = draft.text
        self._steps = steps
        self._order = order
        self._lines = Lines(draft)
        self._declarations = Declarations(draft, self._lines)
        self._speller = Speller(draft.source)
        self._listings: dict[Table, Listing] = {}
        self._deleted: set[Entry] = set()
        self._handed_over: set[int] = set()  # the starts of the entries whose comments a new one has
        self.refused: tuple[Step, str] | None = None  # the draft is then of no use

    def plan(self, draft: Draft) -> None:
        malformed = {table: fault for table in draft.source.tables if (fault := _odd_comma(self._text, table))}
        for step, former in zip(self._steps, self._release_declarations(), strict=True):
            try:
                for table in step.tables & malformed.keys():
                    raise Refused(malformed[table])
                self._carry_out(step, former)
            except Refused as refusal:
                self.refused = step, str(refusal)
                return
        spans = {Span(entry.start, entry.end) for entry in self._deleted}  # the entries of one macro share theirs
        for start, end in spans:
            self._lines.remove(start, end, keeps_comments=start not in self._handed_over)
        self._add_missing_commas()
        self._lines.write()
        reindent_comments(draft, draft.source.tables)
        realign_comments(draft)

    def _release_declarations(self) -> list[list[Declaration]]:
        """For each step, the declarations of a kernel whose last entry it removes."""
        staying: Counter[bytes] = Counter()
        for table in self._draft.source.tables:
            for entry in table.entries:
                if entry.kernel:
                    staying[entry.kernel.key] += 1
        released = []
        for step in self._steps:
            former: list[Declaration] = []
            removal, _ = step.part_in(self._draft.path)
            if removal:
                staying[removal.kernel.key] -= 1
                if not staying[removal.kernel.key]:
                    former = self._declarations.release(removal.kernel)
            released.append(former)
        return released

    def check(self, draft: Draft, result: Source) -> str | None:
        additions = []
        for step in self._steps:
            _, addition = step.part_in(draft.path)
            if addition:
                additions.append(addition)
        return misnamed_class(result, additions) or _new_odd_comma(draft.source, result)

    def _carry_out(self, step: Step, former: list[Declaration]) -> None:
        draft = self._draft
        removal, addition = step.part_in(draft.path)
        if removal:
            draft.will_remove(removal.table, removal.entry)
            self._deleted.add(removal.entry)
        if addition:
            self._add(addition, removal, former)
        self._declarations.remove(former)
        if removal and addition:
            draft.counts["entries_replaced"] += 1
        else:
            draft.counts["entries_added" if addition else "entries_removed"] += 1

    def _add(self, addition: Addition, removal: Registration | None, former: list[Declaration]) -> None:
        table = addition.place.table
        listing = self._listing(addition.place)
        guards = table.guards + addition.guards
        old = removal.entry if removal and removal.table is table else None
        commented = commented_row(self._text, addition.commented) if addition.commented else None
        if removal and old:
            anchor: Anchor | None = Anchor(Row(old.start, old.end, old.guards, removal.kernel, removal.signature))
        elif commented:
            anchor = Anchor(commented, is_before=True)
            self._lines.remove(commented.start, commented.end, keeps_comments=False)
        else:
            anchor = listing.anchor(addition.kernel.signature, guards, self._order(addition.definition))
        call = entry_text(addition, old or model_entry(listing, addition, anchor))
        entry = self._speller.read_back(call, anchor.row.start if anchor else table.initializer.start)
        if entry is None:
            raise Refused("the entry would not be understood")
        comma = b"" if entry.has_comma else b","
        if old and _stands_alone(old, table) and equivalent(old.guards, guards) and old.has_comma == entry.has_comma:
            self._deleted.remove(old)
            replace_row(self._draft, Span(old.start, old.end), call, listing, kept_tail=comma)
            guards = old.guards
        else:
            comments = self._lines.comments_of(old.start, old.end) if old and old.start not in self._handed_over else []
            self._handed_over.update([old.start] if old else [])
            guards = self._insert(addition, call.between(b"", comma), anchor, self._gap(addition, anchor), comments)
        self._draft.will_add(table, str(addition.kernel).encode(), guards)
        self._declare(addition, entry, anchor, former)

    def _declare(self, addition: Addition, entry: Entry, anchor: Anchor | None, former: list[Declaration]) -> None:
        # A tool reads the kernels of a scraped file from its text, and cannot see through a macro.
        is_scraped = matches(self._draft.path, self._draft.config.scraped_files)
        is_hidden = is_scraped and bool(entry.wrapper or entry.alias)
        declares_itself = bool(entry.keyword) and may_declare(addition)
        if declares_itself and not is_hidden and not self._declarations.is_shadowed(addition):
            former += self._declarations.release(addition.kernel)
        elif not self._declarations.is_declared(addition):
            self._declarations.add(addition, anchor, former, self._order(addition.definition))

    def _gap(self, addition: Addition, anchor: Anchor | None) -> Gap:
        table = addition.place.table
        guards = table.guards + addition.guards
        if anchor:
            return self._lines.gap_at(anchor, guards, table.start)
        end = table.initializer.start + 1
        for entry in table.entries:
            if entry.kind == "sentinel":
                end = max(end, entry.end)
        return self._lines.gap_after(end, guards, table.start)

    def _insert(
        self, addition: Addition, call: RowText, anchor: Anchor | None, gap: Gap, comments: list[bytes]
    ) -> Guards:
        """Gives the guards that the entry will have."""
        table = addition.place.table
        neighbours = self._listing(addition.place).around(gap.offset)
        indent = entry_indent(self._text, table, gap.offset)
        lines = laid_out(self._draft, call, indent, neighbours)
        lines = [indent + comment for comment in comments] + lines
        missing = tidied(beyond(addition.guards, gap.guards))
        heading = heading_lines(self._text, anchor, addition, indent)
        self._lines.add(
            gap, NewRow(order_of(addition, anchor), lines, missing, heading, self._text.indent(table.start))
        )
        return gap.guards + missing

    def _add_missing_commas(self) -> None:
        """The last entry may lack one."""
        for table in self._listings:
            last_gap = max(filter(table.initializer.holds, self._lines.gaps), default=0)
            ends = set()
            for entry in table.entries:
                if entry not in self._deleted and entry.end <= last_gap and not entry.has_comma:
                    ends.add(entry.end)
            for end in sorted(ends):
                if not self._text.code.startswith(b",", self._text.next_code(end)):
                    self._draft.insert(end, b",")

    def _listing(self, place: Place) -> Listing:
        if place.table not in self._listings:
            self._listings[place.table] = listing_of(place)
        return self._listings[place.table]


def _stands_alone(entry: Entry, table: Table) -> bool:
    """Whether its text is its own, and not that of a macro which stands for several entries."""
    if not entry.wrapper:
        return True
    return [other.start for other in nearest(table.entries, entry.start)].count(entry.start) == 1


def misnamed_class(result: Source, additions: list[Addition]) -> str | None:
    """A new entry must name the class in the namespace of its definition."""
    found = set()
    for table, all_homes in Lookup(result).homes.items():
        for entry, homes in zip(table.entries, all_homes, strict=True):
            if entry.kernel:
                found.add((entry.kernel.key, homes))
    for addition in additions:
        if (addition.kernel.key, frozenset([addition.definition.namespace])) not in found:
            return f"the entry for {title(addition.kernel.signature)} would not name the defined class"
    return None


def _new_odd_comma(before: Source, after: Source) -> str | None:
    for old, new in zip(before.tables, after.tables, strict=True):
        if not _odd_comma(before.text, old) and (fault := _odd_comma(after.text, new)):
            return fault
    return None


def _odd_comma(text: Text, table: Table) -> str | None:
    """One comma follows each entry, unless the table ends there, or in each later branch of the entry's #if."""
    fault = f"`{show(table.name)}` has a comma too many or too few"
    for entry in table.entries:
        following = text.next_code(entry.end)
        sign = text.code[following : following + 1]
        ends_a_branch = any(item.name in (b"else", b"elif") for item in text.directives_in(entry.end, following))
        if (sign == b",") == entry.has_comma and sign != b"}" and not ends_a_branch:
            return f"{fault}, in line {text.position(entry.start)[0]}"
    return fault if _EMPTY_ELEMENT.search(text.code, *table.initializer) else None


def plan_files(project: Project, index: Index, steps: list[Step]) -> tuple[list[FilePlan], list[Step]]:
    """Drops the steps that cannot be taken until the rest can, so that no step is ever half done."""
    sources = {place.path: place.source for place in index.places.values()}
    stopped: list[FilePlan] = []
    while True:
        refused = ruled_out(steps, index)
        plans: list[FilePlan] = []
        if not refused:
            plans, refused = _rewrite_files(project, index.definitions, sources, steps)
        if refused:
            stopped.append(_plan_of_refusals(refused))
            steps = _without(steps, [step for step, _ in refused])
            continue
        failed = []
        for plan in plans:
            if not plan.changes:
                failed.append(plan)
        if not failed:
            return [*stopped, *plans], steps
        stopped += failed
        paths = {plan.path for plan in failed}
        steps = _without(steps, [step for step in steps if not step.paths.isdisjoint(paths)])


def _rewrite_files(
    project: Project, definitions: Definitions, sources: dict[str, Source], steps: list[Step]
) -> tuple[list[FilePlan], Refusals]:
    by_path = defaultdict(list)
    for step in steps:
        for path in step.paths:
            by_path[path].append(step)
    plans = []
    refused = []
    for path in sorted(by_path):
        draft = Draft(project, path, sources[path])
        rewrite = Rewrite(draft, by_path[path], partial(_order_in_file, definitions))
        plans.append(finish(draft, [rewrite]))
        if rewrite.refused:
            refused.append(rewrite.refused)
    return plans, refused


def _without(steps: list[Step], refused: list[Step]) -> list[Step]:
    dropped = set(map(id, refused))
    blocked = {(step.signature.provider, step.signature.operator) for step in refused if step.removal}
    kept = [step for step in steps if (step.signature.provider, step.signature.operator) not in blocked]
    return without_halves([step for step in kept if id(step) not in dropped], [step.signature for step in refused])


def _order_in_file(definitions: Definitions, definition: Definition) -> DefinitionOrder:
    keys = [other.kernel.key for other in definitions.of_file(definition.path).definitions]
    number = keys.index(definition.kernel.key) if definition.kernel.key in keys else len(keys)
    return DefinitionOrder(keys[:number], keys[number + 1 :])


def _plan_of_refusals(refused: Refusals) -> FilePlan:
    findings = []
    for step, reason in refused:
        findings.append(_refusal(step, reason))
    return FilePlan("", (), tuple(findings))


def _refusal(step: Step, reason: str) -> Finding:
    cause = f"{title(step.signature)}: {reason}"
    if step.removal:
        return NOT_SYNCED.at(step.removal.path, step.removal.position, cause)
    assert step.addition
    return NOT_SYNCED.at(step.addition.place.path, step.addition.place.position, cause)


def ruled_out(steps: list[Step], index: Index) -> list[tuple[Step, str]]:
    """The steps that cannot be taken together with the others, each with the reason."""
    removed: dict[Table, set[Entry]] = defaultdict(set)
    growing: set[Table] = set()
    for removal, addition in steps:
        if removal:
            removed[removal.table].add(removal.entry)
        if addition:
            growing.add(addition.place.table)
    found = []
    for step in steps:
        reason = _fixed_size(step, index) or _included_entries(step)
        if step.removal and not reason:
            table = step.removal.table
            reason = _shared_macro(step.removal.entry, table, removed[table])
            if table not in growing and len(removed[table]) >= len(table.entries):
                reason = f"`{show(table.name)}` would be empty, which C++ does not allow"
        if reason:
            found.append((step, reason))
    return found


def _fixed_size(step: Step, index: Index) -> str | None:
    """Only a replacement in place keeps the number of entries in every configuration."""
    removal, addition = step
    guards = addition.place.table.guards + addition.guards if addition else ()
    if removal and addition and len(step.tables) == 1 and equivalent(removal.entry.guards, guards):
        return None
    for table in sorted(step.tables, key=lambda table: table.start):
        if table.bound:
            return f"`{show(table.name)}` has the fixed size {show(table.bound)}"
        if cause := _counted_elsewhere(index, index.places[table]):
            return cause
    return None


def _counted_elsewhere(index: Index, place: Place) -> str | None:
    """Code that indexes a table must take its size from the table, and nothing may assert or declare that size."""
    code, name = place.source.text.code, place.table.name
    uses = place.source.uses(place.table).found
    takes_size = re.search(rb"\b(?:sizeof|s?size|c?end|extent\w*)[\s(<]*(?:decltype\()?%b\b" % name, code)
    is_indexed = any(_INDEXED.match(code, use.end) for use in uses if not use.asserted)
    assertions = [found[0] for found in re.finditer(rb"static_assert[^;]*", code) if takes_size or name in found[0]]
    headers = index.includes.naming(index.includes.reachable(place.path), name)
    is_declared = any(re.search(rb"\b%b\s*\[\s*\w" % name, index.includes.text_of(path)) for path in headers)
    if is_declared or (is_indexed and not takes_size) or any(map(_COUNTING.search, assertions)):
        return f"other code fixes the size of `{show(name)}`"
    return None


def _included_entries(step: Step) -> str | None:
    if step.addition is None or step.removal:
        return None
    place = step.addition.place
    for directive in place.source.text.directives_in(*place.table.initializer):
        if directive.name == b"include":
            return f"{place} includes {show(directive.body)}, which may hold its entry"
    return None


def _shared_macro(entry: Entry, table: Table, removed: set[Entry]) -> str | None:
    if not entry.wrapper:
        return None
    for other in table.entries:
        if other.start == entry.start and other not in removed:
            return f"`{show(entry.wrapper)}` stands for other entries too, which stay"
    return None
