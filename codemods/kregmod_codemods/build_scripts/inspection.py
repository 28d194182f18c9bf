"""Judges a script: it is one of ONNX Runtime's, or it is plain, or it holds back the files that it can reach."""

from __future__ import annotations

import ast
import platform
import re
from collections.abc import Iterator

from kregmod.engine.codemod import ScriptFiles
from kregmod.engine.scripts.known import READER, KnownScript, known_script
from kregmod.engine.scripts.script import ScriptReport
from kregmod.messages import Finding
from kregmod.messages.engine import SCRIPT_UNPATCHABLE, message_for
from kregmod.workspace.settings import Config
from kregmod_codemods.build_scripts import foreign
from kregmod_codemods.build_scripts.matchers import Matchers, find_matchers
from kregmod_codemods.build_scripts.paths import Paths, filled_in, widened
from kregmod_codemods.build_scripts.plain import PlainCheck
from kregmod_codemods.build_scripts.script import UNPARSABLE, PythonScript
from kregmod_codemods.build_scripts.searches import (
    added_search,
    searches,
    strings,
    use_of_raw_lines,
    uses_of_constants,
)
from kregmod_codemods.build_scripts.spelling import spelling_of

_UNRELATED = ScriptReport(0, 0, ())
_CONFLICT = re.compile(rb"(?m)^<{7} ")


def inspect_python(
    path: str, data: bytes, config: Config, files: ScriptFiles | None, *, is_telling: bool
) -> ScriptReport:
    try:
        script = PythonScript(path, data)
        return _inspect(script, config, files)
    except UNPARSABLE as error:
        return _unparsable(path, data, error) if is_telling else _UNRELATED


def _inspect(script: PythonScript, config: Config, files: ScriptFiles | None) -> ScriptReport:
    spelling = spelling_of(config)
    if not searches(script, spelling) and not _names_a_provider(script, files):
        return _UNRELATED
    matchers = find_matchers(script, spelling)
    names = Paths(script).named()
    report = ScriptReport(len(matchers.fixes), matchers.patched, tuple(_of_importers(script, config, files)))

    known = known_script(script.path, config.registration_reader)
    if known is None:
        return _as_plain(script, matchers, config, report._replace(names=tuple(widened(names))))
    report = report._replace(starts_at=tuple(_starts(script, known)))
    added = added_search(script, known, matchers, spelling)
    if added is None:
        return report._replace(names=(*known.inputs, *filled_in(names)), by_line=not known.gathers_lines)

    report = report._replace(names=(*known.inputs, *widened(names)), by_line=True)
    as_plain = _as_plain(script, matchers, config, report)
    if as_plain.findings == report.findings:
        return as_plain
    cause = "this looks for entries in a way that ONNX Runtime's version of the script does not"
    return report._replace(findings=(*report.findings, _finding(script, added, cause)))


def _names_a_provider(script: PythonScript, files: ScriptFiles | None) -> bool:
    return files is not None and any(
        files.providers_named_in(f"{text}\n".encode(errors="replace")) for _, text in strings(script)
    )


def _as_plain(script: PythonScript, matchers: Matchers, config: Config, report: ScriptReport) -> ScriptReport:
    check = PlainCheck(script, matchers, spelling_of(config))
    by_line: dict[int, Finding] = {}  # one finding for a line is enough
    for node, cause in check.problems.items():
        finding = _finding(script, node, cause)
        by_line.setdefault(finding.line, finding)
    findings = (*report.findings, *sorted(by_line.values()))
    looks_at_entries = bool(findings or searches(script, spelling_of(config)))
    needs_unwrapped = check.needs_unwrapped and not script.is_left_out
    return report._replace(findings=findings, by_line=looks_at_entries, needs_unwrapped=needs_unwrapped)


def _starts(script: PythonScript, known: KnownScript) -> Iterator[bytes]:
    for _, text in strings(script):
        if re.fullmatch(known.starts_at, text, re.ASCII):
            yield text.encode()


def _of_importers(script: PythonScript, config: Config, files: ScriptFiles | None) -> Iterator[Finding]:
    """What other scripts do with the lines that the reader hands them, or with a script's constants."""
    is_reader = known_script(script.path, config.registration_reader) is READER
    exported = _exported_searches(script, config)
    if files is None or script.is_left_out or not (is_reader or exported):
        return
    for path in files.importers(script.path):
        try:
            importer = PythonScript(path, files.read(path))
        except (*UNPARSABLE, OSError):
            yield SCRIPT_UNPATCHABLE.at(path, (1, 1), f"this imports {script.path} and cannot be parsed")
            continue
        known = known_script(path, config.registration_reader)
        if known:
            use = added_search(importer, known, Matchers(), spelling_of(config))
        else:
            use = _use_of_names(importer, exported) or use_of_raw_lines(importer)
        if use:
            yield _finding(importer, use, f"this looks at provider files in its own way, through {script.path}")


def _exported_searches(script: PythonScript, config: Config) -> set[str]:
    """The module's constants that name entries, declarations or tables."""
    names = set()
    for literal in searches(script, spelling_of(config)):
        for place in (literal, *uses_of_constants(script, literal)):
            match script.statement_of(place):
                case ast.Assign(targets=[ast.Name(id=name)]) as statement if statement in script.tree.body:
                    names.add(name)
    return names


def _use_of_names(importer: PythonScript, names: set[str]) -> ast.expr | None:
    for node in importer.nodes:
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) if name in names and not importer.is_skipped(node):
                return node
    return None


def _finding(script: PythonScript, node: ast.AST, cause: str) -> Finding:
    position = getattr(node, "lineno", 1), getattr(node, "col_offset", 0) + 1
    return SCRIPT_UNPATCHABLE.at(script.path, position, cause)


def _unparsable(path: str, data: bytes, error: Exception) -> ScriptReport:
    report = ScriptReport(0, 0, (), by_line=True, names=tuple(widened(foreign.named_paths(data))))
    if b"kregmod: skip" in data:
        return report
    python = f"Python {platform.python_version()}, which runs kregmod,"
    code, cause = "unparsable", f"{python} cannot parse this script: {getattr(error, 'msg', error)}"
    if data.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")):
        code, cause = "unsupported-encoding", "the script is UTF-16 or UTF-32"
    elif _CONFLICT.search(data):
        code, cause = "conflict-markers", "the script holds an unresolved merge conflict"
    line = getattr(error, "lineno", 1) or 1
    return report._replace(findings=(message_for(code).at(path, (line, 1), cause),))


def inspect_other_language(path: str, data: bytes, config: Config, files: ScriptFiles | None) -> ScriptReport:
    spelling = spelling_of(config)
    line = foreign.first_search(data, spelling)
    is_vouched_for = b"kregmod:" in data and spelling.is_telling(data.decode("latin-1"))
    if (line is None and not is_vouched_for) or foreign.reads_only_scraped_files(path, data, config, files):
        return _UNRELATED
    # A mark vouches for the new spelling, which says nothing of new line breaks.
    report = ScriptReport(0, 0, (), by_line=True, names=tuple(widened(foreign.named_paths(data))))
    if line is None:
        return report
    cause = "this names entries, declarations or tables, and only Python scripts can be checked"
    return report._replace(findings=(SCRIPT_UNPATCHABLE.at(path, (line, 1), cause),))
