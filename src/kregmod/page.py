"""Keeps the kernel page true to the kernels that the documented build registers, and the JS page to its provider."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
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
from kregmod.kernels.opsets import DOMAIN_NAMES, Revision, onnx_of
from kregmod.kernels.registry import Operator, RegisteredKernel, Registry, Support
from kregmod.kernels.schemas import OwnSchemas
from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.messages import Finding, KregmodError, Message, Tally
from kregmod.workspace.grouping import by_key
from kregmod.workspace.memo import remembered
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree, in_folder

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
_LONGEST_CHAIN = 4  # of calls that are followed
Range = tuple[int, int]
OPEN = 2**31 - 1
Only = Set[tuple[str, str, str]]  # the providers, domains and operators whose rows may change; all, if empty
_CERTAINTY = (False, None, True).index  # by this key, `min` is "all" and `max` is "any"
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
    "",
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
_JS_ROW = re.compile(r"(\| (\w+) \|[^|]*\| ?(.*?) ?\|)(?![^\n]*\|)")  # the row, its operator and its comment


class DocumentedBuild:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._holds = index.kernel_defs.configuration.holds
        self._source = cache(index.source)

    def has(self, kernel: RegisteredKernel, *, of_tests: bool = False) -> bool | None:
        """None if that depends on an unknown macro. With `of_tests`, a provider that only tests have counts too."""
        if kernel.is_in_test and (kernel.signature.provider or not of_tests):
            return False
        function, guards = self._functions.get((kernel.path, kernel.position), (b"", ()))
        is_called = not function or self._is_called(function, kernel.path, kernel.provider, _LONGEST_CHAIN)
        return min(self._holds(kernel.guards + granted_by_folder(kernel.path) + guards), is_called, key=_CERTAINTY)

    @cached_property
    def _functions(self) -> dict[object, tuple[bytes, Guards]]:
        """The function that registers each entry and each call, by its place, with the guards of the table's use."""
        found: dict[object, tuple[bytes, Guards]] = {}
        for table, place in self._index.places.items():
            source = place.source
            if owner := source.owner(table):
                uses = [use.start for use in source.uses(table).found if not use.asserted]
                guards = (any_of(map(source.preprocessor.build_guards_at, uses)),) if uses else ()
                found |= {(item.path, item.position): (owner.name, guards) for item in place.registrations}
        for call in self._index.calls.read:
            if caller := self._source(call.path).function_at(call.span.start):
                found[call.path, call.position] = caller.name, ()
        return found

    @cached_property
    def _callers(self) -> list[str]:
        paths = self._index.tree.sources_with({name for name, _ in self._functions.values()})
        return [path for path in paths if not in_folder(path, "test")]

    @remembered
    def _is_called(self, function: bytes, home: str, provider: str, steps: int) -> bool | None:
        """Calls count in its own file and in those that name its provider. With none there, it is the entry point."""
        verdicts = []
        for path in self._index.includes.naming(self._callers, function) if steps else ():
            with suppress(Unreadable):
                source = self._source(path)
                is_of_provider = path == home or provider.encode() in source.text.data
                for offset in source.mentions(function):
                    if is_of_provider and (caller := source.function_at(offset)):
                        is_on = self._holds(source.preprocessor.build_guards_at(offset))
                        is_called = self._is_called(caller.name, path, provider, steps - 1)
                        verdicts.append(min(is_on, is_called, key=_CERTAINTY))
        return max(verdicts, key=_CERTAINTY, default=True)


class OperatorRows:
    """What the page says of one operator of a provider, and the kernels that it is to show."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.parameters = ""
        self.types: dict[Range, str] = {}
        self.doubled = 0  # how many more rows repeat one of the ranges
        self.kernels: dict[Range, list[RegisteredKernel]] = defaultdict(list)


class Section:
    """One provider's part of the page. Its domains take up the lines from `start` to `stop`."""

    def __init__(self, provider: str, line: int) -> None:
        self.provider = provider
        self.start = self.stop = line
        self.head: Sequence[str] = _TABLE_HEAD  # if it has none yet
        self.domains: set[str] = set()
        self.operators: dict[tuple[str, str], OperatorRows] = {}  # by domain and name

    def lines(self) -> Iterator[str]:
        yield from self.head
        for domain in sorted(self.domains):
            yield f"|**Operator Domain:** *{domain}*||||"
            for (own_domain, name), rows in sorted(self.operators.items()):
                start = f"|{name}|{rows.parameters}|"
                for versions in sorted(rows.types, reverse=True) if own_domain == domain else ():
                    yield f"{start}{range_text(versions)}|{rows.types[versions]}|"
                    start = "|||"
            yield from (_END_OF_DOMAIN, _END_OF_DOMAIN)


def read_sections(lines: list[str], path: str) -> list[Section]:
    sections = []
    section = domain = rows = None
    for number, line in enumerate(lines, start=1):
        if heading := _SECTION.match(line):
            section, domain, rows = Section(heading[1], number), None, None
            sections.append(section)
        elif section and line.startswith(("| Op Name", "|---")):
            section.start = section.stop = number
            section.head = ()
        elif section and line.startswith("|"):
            section.stop += 1
            row = _ROW.fullmatch(line)
            if heading := _DOMAIN.match(line):
                domain, rows = heading[1], None
                section.domains.add(domain)
            elif domain and row and row["operator"]:
                rows = section.operators.setdefault((domain, row["operator"]), OperatorRows(number))
                rows.parameters = row["parameters"]
            if row and rows:
                versions = int(row["since"]), OPEN if row["open"] else int(row["until"] or row["since"])
                rows.doubled += versions in rows.types
                rows.types[versions] = row["types"]
            if number != section.stop or not ((row and rows) or heading or line.strip() == _END_OF_DOMAIN):
                raise KregmodError(
                    f"{path}:{number}: text that the page's generator does not write stands among the rows"
                )
    if not sections or len(sections) > len({item.provider for item in sections}):
        raise KregmodError(f"{path} must have one section `## Operators implemented by ...` for each of its providers")
    return sections


def range_text(versions: Range) -> str:
    since, until = versions
    if until == OPEN:
        return f"{since}+"
    return str(since) if since == until else f"[{since}, {until}]"


def types_text(kernel_defs: Iterable[KernelDef]) -> str:
    types = by_key(
        (variable, name)
        for item in kernel_defs
        for variable, listed in item.constraints.items()
        for name in listed or ()
    )
    return "<br/> ".join(f"**{variable}** = {', '.join(sorted(set(types[variable])))}" for variable in sorted(types))


def parameters_text(revisions: Iterable[Revision]) -> str:
    forms = set()
    for revision in revisions:
        sides = (("in", revision.inputs), ("out", revision.outputs))
        forms.add("<br> ".join(f"*{side}* {name}:**{types}**" for side, items in sides for name, types in items))
    return "<br><br>or<br><br>".join(sorted(forms))


def plan_page(registry: Registry, only: Only = frozenset()) -> Plan:
    """For the kernel page and the JS page."""
    tree = registry.tree
    paths = list(filter(tree.exists, [tree.config.kernel_page, JS_PAGE]))
    if only:
        paths = list(filter(Project(tree).may_edit, paths))
    elif not paths:
        raise KregmodError(
            f"{tree.display(tree.config.kernel_page)} is not there; `kernel-page` names the page to keep"
        )
    plans = [FilePlan("", tables=len(registry.index.places))]
    if tree.config.kernel_page in paths:
        plans.append(_KernelPage(registry, only).plan())
    of_js = {operator for provider, _, operator in only if provider == JS_PROVIDER}
    if JS_PAGE in paths and (of_js or not only) and not tree.is_excluded(JS_PAGE):
        plans.append(_plan_js_page(tree, of_js))
    return combine(tree, plans, TALLIES)


def _rewritten(path: str, before: bytes, text: str, counts: Mapping[str, int], *findings: Finding) -> FilePlan:
    after = text.encode(errors="surrogateescape")
    change = Change(path, before, line_edits(before, after), counts, Stage.NEW_SOURCE)
    return FilePlan(path, (change,) if after.rstrip() != before.rstrip() else (), findings)


def _row_counts(old: Mapping[Any, str], new: Mapping[Any, str]) -> dict[str, int]:
    return {
        "rows_added": len(new.keys() - old),
        "rows_rewritten": sum(old.get(key, text) != text for key, text in new.items()),
        "rows_removed": len(old.keys() - new),
    }


class _KernelPage:
    def __init__(self, registry: Registry, only: Only) -> None:
        tree = registry.tree
        self._registry = registry
        self._only = only
        self._path = tree.config.kernel_page
        self._before = tree.read(self._path) or b""
        self._lines = [line.decode(errors="surrogateescape") for line in self._before.splitlines(keepends=True)]
        self._sections = read_sections(self._lines, tree.display(self._path))
        self._counts: Counter[str] = Counter()
        self._findings: list[Finding] = []
        self._is_built = DocumentedBuild(registry.index).has
        constants = "".join(map(tree.text, tree.ending_in("/constants.h")))
        self._domains = dict(_CONSTANT.findall(constants)) | DOMAIN_NAMES

    def plan(self) -> FilePlan:
        lines = self._lines
        ending = lines[0].removeprefix(lines[0].rstrip("\r\n")) or "\n"
        for section in reversed(self._sections):
            own, known = slice(section.start, section.stop), self._counts.total()
            if self._only and section.domains and list(map(str.strip, lines[own])) != list(section.lines()):
                # Writing it would change other rows too.
                self._note(section.start, "this section has rows out of order", PAGE_STALE)
            else:
                self._update(section)
            if self._counts.total() > known:
                lines[section.start - 1] = lines[section.start - 1].rstrip("\r\n") + ending
                lines[own] = [line + ending for line in section.lines()]
        return _rewritten(self._path, self._before, "".join(lines), self._counts, *self._findings)

    def _note(self, line: int, cause: str, message: Message = ROW_NOT_DERIVED) -> None:
        self._findings.append(message.at(self._path, (line, 1), cause))

    def _update(self, section: Section) -> None:
        registry, provider = self._registry, f"k{section.provider}".lower()
        kernels = [item for item in registry.kernels if item.provider.lower() == provider]
        unread = [item for item in registry.unread if item.provider.lower() == provider]
        hidden = [f"{item.path}:{item.position[0]}" for item in unread if item.operators is None]
        if hidden or not kernels:
            cause = f"{hidden[0]} registers kernels that were not read" if hidden else "no kernel of it was found"
            self._note(section.start, f"all rows of {section.provider}: {cause}")
        for kernel in kernels:
            _, domain, operator, since, until, _ = kernel.signature
            if self._is_built(kernel) is not False:
                key = self._domains.get(domain, domain), operator
                rows = section.operators.setdefault(key, OperatorRows(section.start))
                rows.kernels[since or 0, until or OPEN].append(kernel)

        unnamed = {operator for domain, operator in section.operators if domain.endswith("Domain")}
        for (domain, operator), rows in section.operators.items() if kernels else ():
            name = f"{section.provider} {operator}"
            if self._only and self._only.isdisjoint(group[0].signature[:3] for group in rows.kernels.values()):
                continue
            self._counts["rows_removed"] += rows.doubled
            is_outside = not rows.kernels and registry.index.definitions.outside(kernels[0].provider, operator)
            is_unread = operator in unnamed or any(operator in (item.operators or ()) for item in unread)
            if not hidden and (is_outside or is_unread):
                self._note(rows.line, f"{name}: its domain or some of its kernels were not read")
            elif not hidden:
                self._rewrite(name, domain, rows)
                section.domains.add(domain)
            for versions in rows.kernels.keys() - rows.types if operator not in unnamed else ():
                built = map(registry.kernel_def, filter(self._is_built, rows.kernels[versions]))
                if any(item.constraints or (item.unknown and rows.types) for item in built):
                    self._note(rows.line, f"{name} {range_text(versions)} has no row", ROW_MISSING)
        section.domains &= {domain for (domain, _), rows in section.operators.items() if rows.types or rows.kernels}

    def _rewrite(self, name: str, domain: str, rows: OperatorRows) -> None:
        types = {}
        for versions, kernels in rows.kernels.items():
            if cause := next(self._doubts(kernels), None):
                self._note(rows.line, f"{name} {range_text(versions)}: {cause}")
                types[versions] = rows.types.get(versions) or self._former_row(rows, versions)
            else:
                types[versions] = types_text(map(self._registry.kernel_def, kernels))
        types = {versions: text for versions, text in types.items() if text}
        if types and not rows.types:
            rows.parameters = self._parameters(domain, kernels[0].signature)
            if not rows.parameters:
                self._note(rows.line, f"{name} gets no row, since its inputs are not known")
                return
        self._counts.update(_row_counts(rows.types, types))
        rows.types = types

    def _doubts(self, kernels: list[RegisteredKernel]) -> Iterator[str]:
        for kernel in kernels:
            kernel_def = self._registry.kernel_def(kernel)
            if not self._is_built(kernel):
                yield f"`documented-macros` does not settle `{spelled(kernel.guards) or 'the call of its function'}`"
            if kernel_def.unknown:
                yield f"kregmod cannot read {kernel_def.unknown}"
            if kernel_def.flagged:
                yield "a run-time flag decides some of its types"

    def _former_row(self, rows: OperatorRows, versions: Range) -> str:
        """The row of a range that was closed or divided serves each part whose builders are written alike."""
        builders = {
            since: {(kernel.guards, self._registry.kernel_def(kernel).trace) for kernel in kernels}
            for (since, _), kernels in rows.kernels.items()
        }
        since = versions[0]
        for (first, last), text in rows.types.items():
            if (first, last) not in rows.kernels and first <= since <= last and builders.get(first) == builders[since]:
                return text
        return ""

    def _parameters(self, domain: str, kernel: Signature) -> str:
        """From another provider's row, else from ONNX's schemas, else from the page of ONNX Runtime's own operators."""
        for section in self._sections:
            if (rows := section.operators.get((domain, kernel.operator))) and rows.types:
                return rows.parameters
        tree, support, operator = self._registry.tree, Support(self._registry), Operator(*kernel[1:3])
        newest, schemas = onnx_of(tree)[1] or support.newest(kernel.domain), support.schemas(operator)
        revisions = [
            item
            for item in support.history(operator)
            if item.version <= newest and (schemas is None or item.version in schemas)
        ]
        if revisions and all(item.is_onnx for item in revisions):
            return parameters_text(revisions)
        own = OwnSchemas(tree).documented(Operator(domain, kernel.operator))
        return parameters_text([own]) if own else ""


def _plan_js_page(tree: Tree, only: Set[str]) -> FilePlan:
    """As ONNX Runtime's generator, which reads no tables, but each `class NAME(...)` of two files, comments included.

    `only` has the operators whose rows may change; all, if it is empty.
    """
    before = tree.read(JS_PAGE) or b""
    head, rule, table = before.decode(errors="surrogateescape").partition("|-----|")
    source = "".join(map(tree.text, Config.scraped_files))
    if not rule or not source:
        raise KregmodError(f"{tree.display(JS_PAGE)} has no table of operators, or the JS provider is not there")
    found = _JS_ROW.findall(table)
    old = {name: row for row, name, _ in found}
    comments = {name: comment for _, name, comment in found}
    rows = {name: f"| {name} | {opsets} | {comments.get(name, '')} |" for name, opsets in _js_opsets(source).items()}
    if only:
        rows = old | {name: rows[name] for name in only if name in rows}
    ending = "\r\n" if table.startswith("\r\n") else "\n"
    text = ending.join([head + rule, *(rows[name] for name in sorted(rows)), ""])
    return _rewritten(JS_PAGE, before, text, _row_counts(old, rows))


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
