"""The kernel page as text: its sections, domains, operators and rows, in the format of ONNX Runtime's generator."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.messages import KregmodError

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
