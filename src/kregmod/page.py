"""Keeps the kernel page true to the kernels that the documented build registers, and the JS page to its provider."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from kregmod.cpp.conditions import Guards, any_of, spelled
from kregmod.cpp.text import Unreadable
from kregmod.engine.draft import Project
from kregmod.engine.edits import Change, Stage, line_edits
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.planner import Plan, combine
from kregmod.kernels.definitions.model import granted_by_folder
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature
from kregmod.kernels.opsets import DOMAIN_NAMES, onnx_of
from kregmod.kernels.registry import Operator, RegisteredKernel, Registry, Support
from kregmod.kernels.schemas import OwnSchemas
from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.messages import Finding, KregmodError, Message, Tally
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree

ROW_NOT_DERIVED = Message(
    "row-not-derived",
    "note",
    "A row of the kernel page depends on something that kregmod cannot read, so it stays as it is.",
    "Keep that row by hand. If a macro decides it, name the macro in `documented-macros`.",
    "# kregmod.toml",
    '# kregmod.toml\ndocumented-macros = ["USE_CUDA", "!HAVE_NEON"]',
)
ROW_MISSING = Message(
    "row-missing",
    "refusal",
    "A kernel is registered and the kernel page has no row for its range, but kregmod cannot write that row.",
    "Write the row by hand. A new operator of your own gets one once it is in `ContribOperators.md`.",
    "|Abs|*in* X:**T**<br> *out* Y:**T**|6+|**T** = tensor(float)|",
    "|Abs|*in* X:**T**<br> *out* Y:**T**|13+|**T** = tensor(float)|\n|||[6, 12]|**T** = tensor(float)|",
)
PAGE_STALE = Message(
    "page-stale",
    "note",
    "The kernel page, or the JS provider's page, no longer says what the source registers.",
    "Run `kregmod docs`.",
    "|Abs|*in* X:**T**<br> *out* Y:**T**|13+|**T** = tensor(float)|",
    "|Abs|*in* X:**T**<br> *out* Y:**T**|13+|**T** = tensor(double), tensor(float)|",
)
PAGE_MESSAGES = (ROW_NOT_DERIVED, ROW_MISSING, PAGE_STALE)
_LONGEST_CHAIN = 4  # of calls that are followed
Range = tuple[int, int]
OPEN = 2**31 - 1
_SECTION = re.compile(r"## Operators implemented by (\w+)")
_DOMAIN = re.compile(r"\|\*\*Operator Domain:\*\* \*(.*)\*\|")
_ROW = re.compile(
    r"""\| (?P<operator> \w* ) \| (?P<parameters> [^|]* )
        \| \[? (?P<since> \d+ ) (?: (?P<open> \+ ) | ,[ ] (?P<until> \d+ ) \] )?    # 13, 13+ or [6, 12]
        \| (?P<types> [^|]* ) \| \s*
    """,
    re.VERBOSE,
)
_END_OF_DOMAIN = "| |"
_TABLE_HEAD = (
    "| Op Name | Parameters | OpSet Version | Types Supported |",
    "|---------|------------|---------------|-----------------|",
)
TALLIES = (
    Tally("rows_added", "row", "rows", "added"),
    Tally("rows_rewritten", "row", "rows", "rewritten"),
    Tally("rows_removed", "row", "rows", "removed"),
)
_CONSTANT = re.compile(r'\b(k\w+Domain) = "([^"]+)"')
JS_PAGE = "js/web/docs/webgpu-operators.md"
JS_PROVIDER = "kJsExecutionProvider"
# Each macro, with what follows its first version. Their order decides between ranges that start alike.
_JS_FORMS = {
    "VERSIONED_": r"(\d+),\s*",
    "": r"()",
    "VERSIONED_TYPED_": r"(\d+),\s*\w+,\s*",
    "TYPED_": r"()\w+,\s*",
    "TWO_TYPED_": r"()\w+,\s*\w+,\s*",
}
_JS_ROW = re.compile(r"\| (\w+) \|([^|]*)\| ?(.*?) ?\|(?![^\n]*\|)")


class DocumentedBuild:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._holds = index.kernel_defs.configuration.holds
        self._is_called = cache(self._is_called_in_build)
        self._source = cache(index.source)

    def has(self, kernel: RegisteredKernel, *, of_tests: bool = False) -> bool | None:
        """None if that depends on an unknown macro. With `of_tests`, a provider that only tests have counts too."""
        if kernel.is_in_test and not (of_tests and not kernel.signature.provider):
            return False
        verdicts = [self._holds(kernel.guards + granted_by_folder(kernel.path))]
        function, guards = self._functions.get((kernel.path, kernel.position), (b"", ()))
        if function:
            verdicts.append(self._holds(guards))
            verdicts.append(self._is_called(function, kernel.path, kernel.provider, _LONGEST_CHAIN))
        return _all(verdicts)

    @cached_property
    def _functions(self) -> dict[tuple[str, tuple[int, int]], tuple[bytes, Guards]]:
        """The function that registers each entry and each call, by its place, with the guards of the table's use."""
        found: dict[tuple[str, tuple[int, int]], tuple[bytes, Guards]] = {}
        for place in self._index.places.values():
            if owner := place.source.owner(place.table):
                uses = [use.start for use in place.source.uses(place.table).found if not use.asserted]
                guards = (any_of(list(map(place.source.preprocessor.build_guards_at, uses))),) if uses else ()
                found.update({(item.path, item.position): (owner.name, guards) for item in place.registrations})
        for call in self._index.calls.read:
            if caller := self._source(call.path).function_at(call.span.start):
                found[call.path, call.position] = caller.name, ()
        return found

    @cached_property
    def _callers(self) -> list[str]:
        paths = self._index.tree.sources_with({name for name, _ in self._functions.values()})
        return [path for path in paths if "test" not in path.split("/")]

    def _is_called_in_build(self, function: bytes, home: str, provider: str, steps: int) -> bool | None:
        """Calls count in its own file and in those that name its provider. With none there, it is the entry point."""
        verdicts = []
        for path in self._index.includes.naming(self._callers, function) if steps else ():
            with suppress(Unreadable):
                source = self._source(path)
                is_of_provider = path == home or provider.encode() in source.text.data
                for offset in source.mentions(function) if is_of_provider else ():
                    if caller := source.function_at(offset):
                        is_called = self._is_called(caller.name, path, provider, steps - 1)
                        verdicts.append(_all([self._holds(source.preprocessor.build_guards_at(offset)), is_called]))
        return True if True in verdicts or not verdicts else None if None in verdicts else False


def _all(verdicts: list[bool | None]) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True


@dataclass
class OperatorRows:
    parameters: str
    types: dict[Range, str] = field(default_factory=dict)
    line: int = 1
    doubled: int = 0  # how many more rows repeat one of the ranges


@dataclass
class Section:
    """One provider's part of the page. `lines` are those that its domains take up."""

    provider: str
    lines: slice
    domains: dict[str, dict[str, OperatorRows]] = field(default_factory=dict)
    has_head: bool = False


def read_sections(lines: Sequence[str], path: str) -> list[Section]:
    sections: list[Section] = []
    operators: dict[str, OperatorRows] | None = None
    name = ""
    for number, line in enumerate(lines):
        row = _ROW.fullmatch(line)
        if heading := _SECTION.match(line):
            sections.append(Section(heading[1], slice(number + 1, number + 1)))
            operators = None
        elif not sections or not line.startswith("|"):
            continue
        elif line.startswith(("| Op Name", "|---")):
            sections[-1].lines, sections[-1].has_head = slice(number + 1, number + 1), True
        elif number != sections[-1].lines.stop:
            raise KregmodError(f"{path}:{number}: other text stands among the rows")
        else:
            if domain := _DOMAIN.match(line):
                operators = sections[-1].domains.setdefault(domain[1], {})
            elif row and operators is not None and (row["operator"] or operators):
                name = row["operator"] or name
                until = OPEN if row["open"] else int(row["until"] or row["since"])
                rows = operators.setdefault(name, OperatorRows(row["parameters"], line=number + 1))
                rows.doubled += (int(row["since"]), until) in rows.types
                rows.types[int(row["since"]), until] = row["types"]
            elif line.strip() != _END_OF_DOMAIN:
                raise KregmodError(f"{path}:{number + 1}: this is no row that ONNX Runtime's generator writes")
            sections[-1].lines = slice(sections[-1].lines.start, number + 1)
    return sections


def section_lines(section: Section) -> Iterator[str]:
    if not section.has_head:
        yield from ("", *_TABLE_HEAD)
    for domain, operators in sorted(section.domains.items()):
        yield f"|**Operator Domain:** *{domain}*||||"
        for name, rows in sorted(operators.items()):
            start = f"|{name}|{rows.parameters}|"
            for versions, types in sorted(rows.types.items(), reverse=True):
                yield f"{start}{range_text(versions)}|{types}|"
                start = "|||"
        yield from (_END_OF_DOMAIN, _END_OF_DOMAIN)


def range_text(versions: Range) -> str:
    since, until = versions
    if until == OPEN:
        return f"{since}+"
    return str(since) if since == until else f"[{since}, {until}]"


def types_text(kernel_defs: Iterable[KernelDef]) -> str:
    types: dict[str, set[str]] = defaultdict(set)
    for kernel_def in kernel_defs:
        for name, listed in kernel_def.constraints.items():
            types[name].update(listed or ())
    return "<br/> ".join(
        f"**{name}** = {', '.join(sorted(listed))}" for name, listed in sorted(types.items()) if listed
    )


def parameters_text(schemas: Iterable[tuple[Sequence[tuple[str, str]], Sequence[tuple[str, str]]]]) -> str:
    """For the inputs and outputs of each revision."""
    forms = set()
    for inputs, outputs in schemas:
        sides = (("in", inputs), ("out", outputs))
        forms.add("<br> ".join(f"*{side}* {name}:**{types}**" for side, items in sides for name, types in items))
    return "<br><br>or<br><br>".join(sorted(forms))


def plan_page(registry: Registry, only: Collection[tuple[str, str, str]] | None = None) -> Plan:
    """For the kernel page and the JS page. `only` has the providers, domains and operators whose rows may change."""
    tree = registry.tree
    paths = [path for path in (tree.config.kernel_page, JS_PAGE) if tree.exists(path)]
    if only is not None:
        paths = list(filter(Project(tree).may_edit, paths))
    plans = [FilePlan("", tables=len(registry.index.places))]
    if tree.config.kernel_page in paths or (only is None and not paths):
        plans.append(_plan_kernel_page(registry, only))
    of_js = None if only is None else {operator for provider, _, operator in only if provider == JS_PROVIDER}
    if JS_PAGE in paths and of_js != set() and not tree.is_excluded(JS_PAGE):
        plans.append(_plan_js_page(tree, of_js))
    return combine(tree, plans, TALLIES)


def _plan_kernel_page(registry: Registry, only: Collection[tuple[str, str, str]] | None) -> FilePlan:
    tree = registry.tree
    path = tree.config.kernel_page
    before = tree.read(path)
    if before is None:
        raise KregmodError(f"{tree.display(path)} is not there; `kernel-page` names the page to keep")
    lines = [line.decode(errors="surrogateescape") for line in before.splitlines(keepends=True)]
    sections = read_sections(lines, tree.display(path))
    if not sections:
        raise KregmodError(f"{tree.display(path)} has no section `## Operators implemented by ...`")
    ending = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
    update = _Update(registry, sections, only)
    for section in reversed(sections):
        if [other.provider for other in sections].count(section.provider) > 1:
            raise KregmodError(f"{tree.display(path)} has two sections for {section.provider}")
        is_in_order = [line.strip() for line in lines[section.lines]] == list(section_lines(section))
        if only is not None and section.domains and not is_in_order:  # writing it would change other rows too
            update.findings.append(PAGE_STALE.at(path, (section.lines.start, 1), "this section has rows out of order"))
        elif update.rewrite(section):
            lines[section.lines.start - 1] = lines[section.lines.start - 1].rstrip("\r\n") + ending
            lines[section.lines] = [line + ending for line in section_lines(section)]
    after = "".join(lines).encode(errors="surrogateescape")
    change = Change(path, before, line_edits(before, after), dict(update.counts), Stage.NEW_SOURCE)
    return FilePlan(path, (change,) if after != before else (), tuple(update.findings))


def _row_counts(old: Mapping[Any, str], new: Mapping[Any, str]) -> dict[str, int]:
    return {
        "rows_added": len(new.keys() - old.keys()),
        "rows_rewritten": sum(old.get(key, text) != text for key, text in new.items()),
        "rows_removed": len(old.keys() - new.keys()),
    }


class _Update:
    def __init__(
        self, registry: Registry, sections: Sequence[Section], only: Collection[tuple[str, str, str]] | None
    ) -> None:
        self.counts: Counter[str] = Counter()
        self.findings: list[Finding] = []
        self._registry = registry
        self._tree = tree = registry.tree
        self._sections = sections
        self._only = only
        self._is_built = DocumentedBuild(registry.index).has
        constants = b"".join(tree.read(path) or b"" for path in tree.files if path.endswith("/constants.h"))
        self._domains = dict(_CONSTANT.findall(constants.decode(errors="replace"))) | DOMAIN_NAMES

    def _note(self, line: int, cause: str, message: Message = ROW_NOT_DERIVED) -> None:
        self.findings.append(message.at(self._tree.config.kernel_page, (line, 1), cause))

    def rewrite(self, section: Section) -> bool:
        """Whether anything changed."""
        name = f"k{section.provider}".lower()
        registrations = [registered for registered in self._registry.kernels if registered.provider.lower() == name]
        unread = [item for item in self._registry.unread if item.provider.lower() == name]
        hidden = next((item for item in unread if item.operators is None), None)
        if not registrations and not hidden:
            self._note(section.lines.start, f"all rows of {section.provider}: no kernel of it was found")
            return False
        if hidden:
            cause = f"{hidden.path}:{hidden.position[0]} registers kernels that were not read"
            self._note(section.lines.start, f"all rows of {section.provider}: {cause}")
        kernels = self._by_operator(section, registrations)
        known, definitions = self.counts.total(), self._registry.index.definitions
        unnamed = {operator for domain, operator in kernels if domain.endswith("Domain")}
        for (domain, operator), ranges in kernels.items():
            rows = section.domains.get(domain, {}).get(operator) or OperatorRows("", line=section.lines.start)
            kernel = next((registered.signature for group in ranges.values() for registered in group), None)
            if self._only is not None and not (kernel and kernel[:3] in self._only):
                continue
            is_gone = rows.types and not ranges and registrations
            is_outside = is_gone and definitions.outside(registrations[0].provider, operator)
            is_unread = operator in unnamed or any(operator in (item.operators or ()) for item in unread)
            self.counts["rows_removed"] += rows.doubled
            if not hidden and (is_outside or is_unread):
                self._note(rows.line, f"{section.provider} {operator}: its domain or some of its kernels were not read")
            elif not hidden:
                self._rewrite_operator(section, domain, operator, rows, ranges)
            if operator not in unnamed:
                self._require_rows(f"{section.provider} {operator}", rows, ranges)
        for domain in section.domains.keys() - {domain for (domain, _), ranges in kernels.items() if ranges}:
            if not any(rows.types for rows in section.domains[domain].values()):
                del section.domains[domain]
        return self.counts.total() > known

    def _by_operator(
        self, section: Section, registrations: list[RegisteredKernel]
    ) -> dict[tuple[str, str], dict[Range, list[RegisteredKernel]]]:
        """For each domain and operator that has rows or may be built, its kernels by their ranges."""
        kernels: dict[tuple[str, str], dict[Range, list[RegisteredKernel]]] = {
            (domain, operator): {} for domain, operators in section.domains.items() for operator in operators
        }
        for registered in registrations:
            _, domain, operator, since, until, _ = registered.signature
            if self._is_built(registered) is not False:
                ranges = kernels.setdefault((self._domains.get(domain, domain), operator), {})
                ranges.setdefault((since or 0, until or OPEN), []).append(registered)
        return kernels

    def _require_rows(self, name: str, rows: OperatorRows, ranges: dict[Range, list[RegisteredKernel]]) -> None:
        for versions in sorted(ranges.keys() - rows.types.keys()):
            built = map(self._registry.kernel_def, filter(self._is_built, ranges[versions]))
            if any(item.constraints or (item.unknown and rows.types) for item in built):
                self._note(rows.line, f"{name} {range_text(versions)} has no row", ROW_MISSING)

    def _rewrite_operator(
        self,
        section: Section,
        domain: str,
        operator: str,
        rows: OperatorRows,
        ranges: dict[Range, list[RegisteredKernel]],
    ) -> None:
        types = {}
        for versions, registrations in ranges.items():
            kernel_defs = [self._registry.kernel_def(registered) for registered in registrations]
            cause = next((f"kregmod cannot read {item.unknown}" for item in kernel_defs if item.unknown), "")
            cause = cause or "a run-time flag decides some of its types" * any(item.flagged for item in kernel_defs)
            for registered in registrations:
                if not self._is_built(registered):
                    subject = spelled(registered.guards) or "the call of its function"
                    cause = f"`documented-macros` does not settle `{subject}`"
            if cause:
                self._note(rows.line, f"{section.provider} {operator} {range_text(versions)}: {cause}")
            if cause and versions in rows.types:
                types[versions] = rows.types[versions]
            elif not cause and (text := types_text(kernel_defs)):
                types[versions] = text
            elif cause:
                types |= self._former_row(rows, ranges, versions)
        if types and not rows.types:
            parameters = self._parameters(domain, operator, next(iter(ranges.values()))[0].signature)
            if parameters is None:
                self._note(rows.line, f"{section.provider} {operator} gets no row, since its inputs are not known")
                return
            rows.parameters = parameters
        self.counts.update(_row_counts(rows.types, types))
        rows.types = types
        section.domains.setdefault(domain, {})[operator] = rows

    def _former_row(
        self, rows: OperatorRows, ranges: dict[Range, list[RegisteredKernel]], versions: Range
    ) -> dict[Range, str]:
        """The row of a range that was closed or divided serves each part whose builders are written alike."""
        builders = {
            since: {(registered.guards, self._registry.kernel_def(registered).trace) for registered in registrations}
            for (since, _), registrations in ranges.items()
        }
        for old, text in rows.types.items():
            if old not in ranges and old[0] <= versions[0] <= old[1] and builders.get(old[0]) == builders[versions[0]]:
                return {versions: text}
        return {}

    def _parameters(self, domain: str, operator: str, signature: Signature) -> str | None:
        """From another provider's row, else from ONNX's schemas, else from the page of ONNX Runtime's own operators."""
        for section in self._sections:
            if (rows := section.domains.get(domain, {}).get(operator)) and rows.types:
                return rows.parameters
        support = Support(self._registry)
        known = Operator(signature.domain, operator)
        newest = onnx_of(self._tree)[1] or support.newest(known.domain)
        schemas = support.schemas(known)
        revisions = [
            item
            for item in support.history(known)
            if item.version <= newest and (schemas is None or item.version in schemas)
        ]
        if revisions and all(item.is_onnx for item in revisions):
            return parameters_text((item.inputs, item.outputs) for item in revisions)
        own = OwnSchemas(self._tree).documented(Operator(domain, operator))
        return parameters_text([(own.inputs, own.outputs)]) if own else None


def _plan_js_page(tree: Tree, only: Collection[str] | None = None) -> FilePlan:
    """As ONNX Runtime's generator, which reads no tables, but each `class NAME(...)` of two files, comments included.

    `only` has the operators whose rows may change.
    """
    before = tree.read(JS_PAGE) or b""
    head, rule, table = before.decode(errors="surrogateescape").partition("|-----|")
    sources = list(filter(None, map(tree.read, Config.scraped_files)))
    if not rule or not sources:
        raise KregmodError(f"{tree.display(JS_PAGE)} has no table of operators, or the JS provider is not there")
    old = {row[1]: row for row in _JS_ROW.finditer(table)}
    rows = {name: row[0] for name, row in old.items() if only is not None and name not in only}
    for name, opsets in _js_opsets(b"".join(sources).decode(errors="replace")).items():
        if only is None or name in only:
            rows[name] = f"| {name} | {opsets} | {old[name][3] if name in old else ''} |"
    ending = "\r\n" if table.startswith("\r\n") else "\n"
    after = ending.join([head + rule, *(rows[name] for name in sorted(rows)), ""]).encode(errors="surrogateescape")
    counts = _row_counts({name: row[0] for name, row in old.items()}, rows)
    change = Change(JS_PAGE, before, line_edits(before, after), counts, Stage.NEW_SOURCE)
    return FilePlan(JS_PAGE, (change,) if after.rstrip() != before.rstrip() else ())


def _js_opsets(source: str) -> dict[str, str]:
    """For each operator, a text such as `ai.onnx(1-10,11+); com.microsoft(1+)`."""
    ranges: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for kind, rest in _JS_FORMS.items():
        pattern = rf"class ONNX_OPERATOR_{kind}KERNEL_CLASS_NAME\(\s*\w+,\s*(\w+),\s*(\d+),\s*{rest}(\w+)\)"
        for domain, since, until, operator in re.findall(pattern, source):
            text = since if since == until else f"{since}-{until}" if until else f"{since}+"
            ranges[operator][DOMAIN_NAMES.get(domain, domain)][text] = int(since)
    return {
        operator: "; ".join(
            f"{name}({','.join(sorted(own, key=own.__getitem__))})" for name, own in sorted(domains.items())
        )
        for operator, domains in ranges.items()
    }
