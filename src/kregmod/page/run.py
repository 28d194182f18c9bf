"""Plans `docs`: gives each row of the page the kernels of the documented build, or leaves it and says why."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence

from kregmod.cpp.conditions import spelled
from kregmod.engine.edits import Change, Stage, line_edits
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.plan import Plan, combine
from kregmod.kernels.opsets import onnx_of
from kregmod.kernels.registry import RegisteredKernel, Registry
from kregmod.kernels.signature import Signature
from kregmod.kernels.support import Operator, Support
from kregmod.messages import Finding, KregmodError, Message, Tally
from kregmod.page.build import DocumentedBuild
from kregmod.page.messages import PAGE_STALE, ROW_MISSING, ROW_NOT_DERIVED
from kregmod.page.rows import (
    OPEN,
    OperatorRows,
    Range,
    Section,
    parameters_text,
    range_text,
    read_sections,
    section_lines,
    types_text,
)
from kregmod.workspace.tree import folder_of

TALLIES = (
    Tally("rows_added", "row", "rows", "added"),
    Tally("rows_rewritten", "row", "rows", "rewritten"),
    Tally("rows_removed", "row", "rows", "removed"),
)
_DOMAINS = {"kOnnxDomain": "ai.onnx", "kMLDomain": "ai.onnx.ml", "kMSDomain": "com.microsoft"}
_CONSTANT = re.compile(r'\b(k\w+Domain) = "([^"]+)"')
_CONTRIB_PAGE = "ContribOperators.md"
_CONTRIB_PARAMETER = re.compile(r"<dt><tt>(\w+)</tt>[^:]*: (.*)</dt>")


def plan_page(registry: Registry, only: Collection[tuple[str, str, str]] | None = None) -> Plan:
    """`only` has the providers, domains and operators whose rows may change."""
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
        is_in_order = not section.domains or [line.strip() for line in lines[section.lines]] == list(
            section_lines(section)
        )
        if only is not None and not is_in_order:  # writing it would change other rows too
            update.findings.append(PAGE_STALE.at(path, (section.lines.start, 1), "this section has rows out of order"))
        elif update.rewrite(section):
            lines[section.lines.start - 1] = lines[section.lines.start - 1].rstrip("\r\n") + ending
            lines[section.lines] = [line + ending for line in section_lines(section)]
    after = "".join(lines).encode(errors="surrogateescape")
    changes = (
        (Change(path, before, line_edits(before, after), dict(update.counts), Stage.NEW_SOURCE),)
        if after != before
        else ()
    )
    return combine(tree, [FilePlan(path, changes, tuple(update.findings), len(registry.index.places))], TALLIES)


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
        self._domains = dict(_CONSTANT.findall(constants.decode(errors="replace"))) | _DOMAINS

    def _note(self, line: int, cause: str, message: Message = ROW_NOT_DERIVED) -> None:
        self.findings.append(message.at(self._tree.config.kernel_page, (line, 1), cause))

    def rewrite(self, section: Section) -> bool:
        """Whether anything changed."""
        name = f"k{section.provider}".lower()
        offers = [offer for offer in self._registry.offers if offer.provider.lower() == name]
        unread = [item for item in self._registry.unread if item.provider.lower() == name]
        hidden = next((item for item in unread if item.operators is None), None)
        if not offers and not hidden:
            self._note(section.lines.start, f"all rows of {section.provider}: no kernel of it was found")
            return False
        if hidden:
            cause = f"{hidden.path}:{hidden.position[0]} registers kernels that were not read"
            self._note(section.lines.start, f"all rows of {section.provider}: {cause}")
        kernels = self._by_operator(section, offers)
        known, definitions = self.counts.total(), self._registry.index.definitions
        unnamed = {operator for domain, operator in kernels if domain.endswith("Domain")}
        for (domain, operator), ranges in kernels.items():
            rows = section.domains.get(domain, {}).get(operator) or OperatorRows("", line=section.lines.start)
            kernel = next((offer.signature for group in ranges.values() for offer in group), None)
            if self._only is not None and not (kernel and kernel[:3] in self._only):
                continue
            is_outside = rows.types and not ranges and offers and definitions.outside(offers[0].provider, operator)
            self.counts["rows_removed"] += rows.doubled
            if not hidden and (
                is_outside or operator in unnamed or any(operator in (item.operators or ()) for item in unread)
            ):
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
        self, section: Section, offers: list[RegisteredKernel]
    ) -> dict[tuple[str, str], dict[Range, list[RegisteredKernel]]]:
        """For each domain and operator that has rows or may be built, its kernels by their ranges."""
        kernels: dict[tuple[str, str], dict[Range, list[RegisteredKernel]]] = {
            (domain, operator): {} for domain, operators in section.domains.items() for operator in operators
        }
        for offer in offers:
            _, domain, operator, since, until, _ = offer.signature
            if self._is_built(offer) is not False:
                ranges = kernels.setdefault((self._domains.get(domain, domain), operator), {})
                ranges.setdefault((since or 0, until or OPEN), []).append(offer)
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
        for versions, offers in ranges.items():
            kernel_defs = [self._registry.kernel_def(offer) for offer in offers]
            cause = next((f"kregmod cannot read {item.unknown}" for item in kernel_defs if item.unknown), "")
            for offer in offers:
                if not self._is_built(offer):
                    cause = (
                        f"`documented-macros` does not settle `{spelled(offer.guards) or 'the call of its function'}`"
                    )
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
        self.counts["rows_added"] += len(types.keys() - rows.types.keys())
        self.counts["rows_removed"] += len(rows.types.keys() - types.keys())
        self.counts["rows_rewritten"] += sum(rows.types.get(versions, text) != text for versions, text in types.items())
        rows.types = types
        section.domains.setdefault(domain, {})[operator] = rows

    def _former_row(
        self, rows: OperatorRows, ranges: dict[Range, list[RegisteredKernel]], versions: Range
    ) -> dict[Range, str]:
        """The row of a range that was closed or divided serves each part whose builders are written alike."""
        builders = {
            since: {(offer.guards, self._registry.kernel_def(offer).trace) for offer in offers}
            for (since, _), offers in ranges.items()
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
        page = self._tree.read(folder_of(self._tree.config.kernel_page) + _CONTRIB_PAGE) or b""
        text = page.decode(errors="replace").partition(f'### <a name="{domain}.{operator}">')[2].partition("\n### ")[0]
        inputs, outputs = (
            _CONTRIB_PARAMETER.findall(text.partition(f"#### {side}")[2].partition("####")[0])
            for side in ("Inputs", "Outputs")
        )
        return parameters_text([(inputs, outputs)]) if inputs or outputs else None
