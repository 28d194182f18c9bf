"""build-scripts: teaches the Python scripts that read provider files to accept both spellings of an entry.

A script is one of ONNX Runtime's, or it is plain, or it holds back the files that it can reach. LibCST is slow to load,
so only a script that is neither unrelated nor known is parsed.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from kregmod.engine.codemod import ScriptCodemod, ScriptFiles
from kregmod.engine.readers import listed_inputs
from kregmod.engine.script import READER, KnownScript, ScriptReport, known_script
from kregmod.messages import Finding, Tally
from kregmod.messages.engine import SCRIPT_UNCHECKED, SCRIPT_UNPATCHABLE, message_for
from kregmod.workspace.search import is_wide
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import matches
from kregmod_codemods.build_scripts.text import (
    SOUGHT,
    Piece,
    Spelling,
    command_lines,
    filled_in,
    named_paths,
    python_strings,
    skipped_lines,
    spelling_of,
)


class BuildScripts(ScriptCodemod):
    name = "build-scripts"
    summary = "Makes the Python scripts that read provider files accept both spellings of an entry."
    before = 'if line.startswith("BuildKernelCreateInfo<ONNX"):\n    count += 1\n'
    after = 'if line.startswith(("BuildKernelCreateInfo<ONNX", "BuildKernelCreateInfo<class ONNX")):\n    count += 1\n'
    messages = (SCRIPT_UNPATCHABLE, SCRIPT_UNCHECKED)
    tallies = (Tally("matchers_patched", "matcher", "matchers", "patched"),)
    order = 70

    def __init__(self, files: ScriptFiles | None = None) -> None:
        self._files = files

    def among(self, files: ScriptFiles) -> BuildScripts:
        """The codemod for one tree, in which it knows the provider files and who imports a script."""
        return BuildScripts(files)

    def needles(self, config: Config) -> Iterable[bytes]:
        return spelling_of(config).needles

    def inspect(self, path: str, data: bytes, config: Config) -> ScriptReport:
        return inspect_python(path, data, config, self._files)

    def inspect_foreign(self, path: str, data: bytes, config: Config) -> ScriptReport:
        return inspect_other_language(path, data, config, self._files)

    def patch(self, data: bytes, config: Config) -> bytes:
        from kregmod_codemods.build_scripts.matchers import PythonScript  # LibCST is slow to load

        return PythonScript(data, spelling_of(config)).patched()


_UNRELATED = ScriptReport(0, 0, ())
_WORD_THAT_MOVES = re.compile(r"\W*(?:class|struct|static|static_assert|constexpr|include)\b")
_ENTRY_TEST = re.compile(r"(?:\b(?:startswith|match|search|compile)\([\s(]*|\A\s*,\s*)\Z")  # before its string
_TAKES_LINES = re.compile(rb"def process_(?:registration|other_line)\(\s*self,\s*(\w+)")


def inspect_python(path: str, data: bytes, config: Config, files: ScriptFiles | None) -> ScriptReport:
    spelling = spelling_of(config)
    strings = python_strings(data)
    searches = _searches(strings, spelling)
    if not searches and not (
        files and files.providers_named_in("\n".join([*(item.text for item in strings), ""]).encode())
    ):
        return _UNRELATED
    known = known_script(path, config.registration_reader)
    findings = tuple(_of_importers(path, known, config, files)) if files and searches else ()
    report = ScriptReport(0, 0, findings, by_line=bool(searches), names=tuple(named_paths(strings)))
    if known is None:
        return _as_plain(path, data, spelling, searches, report)
    starts = tuple(item.text.encode() for item in strings if re.fullmatch(known.starts_at, item.text, re.ASCII))
    report = report._replace(starts_at=starts)
    if added := _added_search(data, known, spelling):
        cause = "this looks for entries in a way that ONNX Runtime's version of the script does not"
        plain = _as_plain(path, data, spelling, searches, report._replace(names=(*known.inputs, *report.names)))
        finding = SCRIPT_UNPATCHABLE.at(path, added.position, cause)
        return plain if plain.findings == findings else plain._replace(findings=(*findings, finding))
    patched = sum(spelling.is_new(item.text) for item in searches)
    patches = 0 if patched else sum(not spelling.is_neutral(item.text) for item in searches)
    names = (*known.inputs, *filled_in(list(report.names)))
    return report._replace(patches=patches, patched=patched, names=names, by_line=not known.gathers_lines)


def _searches(strings: list[Piece], spelling: Spelling) -> list[Piece]:
    """The strings that name entries, declarations or tables, other than C++ that the script writes."""
    return [
        item for item in strings if spelling.is_telling(item.text) and not spelling.is_sample(item.text, item.before)
    ]


def _added_search(data: bytes, known: KnownScript, spelling: Spelling) -> Piece | None:
    """A way to look for entries that ONNX Runtime's version of the script does not have."""
    skipped = skipped_lines(data)
    strings = [item for item in python_strings(data) if item.position[0] not in skipped]
    tests: list[bool] = []  # for each string that finds the start of an entry, whether it has the new spelling
    for item in _searches(strings, spelling):
        is_new = spelling.is_new(item.text)
        is_entry_test = known is READER and _ENTRY_TEST.search(item.before) and (is_new or spelling.is_old(item.text))
        if is_entry_test and is_new not in tests:
            tests.append(is_new)
        elif not (re.match(r"\w+_NAME\b", item.text) and re.search(known.macro_use, item.before)):
            return item
    return next((item for item in strings if _WORD_THAT_MOVES.match(item.text) and SOUGHT.search(item.before)), None)


def _of_importers(path: str, known: KnownScript | None, config: Config, files: ScriptFiles) -> Iterator[Finding]:
    """Only the reader may have users, and they may take only what it found, and not the lines themselves."""
    for importer in files.importers(path) if known in (None, READER) else ():
        data = files.read(importer)
        if user := known_script(importer, config.registration_reader):
            is_plain = _added_search(data, user, spelling_of(config)) is None
        else:
            names = _TAKES_LINES.findall(data)
            is_plain = known is READER and all(len(re.findall(rb"\b%b\b" % name, data)) == 1 for name in names)
        if not is_plain and 1 not in skipped_lines(data) | skipped_lines(files.read(path)):
            yield SCRIPT_UNPATCHABLE.in_file(importer, f"this looks at provider files in its own way, through {path}")


def _as_plain(path: str, data: bytes, spelling: Spelling, searches: list[Piece], report: ScriptReport) -> ScriptReport:
    import libcst

    from kregmod_codemods.build_scripts.matchers import PythonScript
    from kregmod_codemods.build_scripts.plain import PlainCheck

    skipped = skipped_lines(data)
    try:
        script = PythonScript(data, spelling)
        check = PlainCheck(script)
    except (libcst.ParserSyntaxError, SyntaxError, ValueError, RecursionError) as error:
        if skipped or not searches:
            return report
        code, cause = "unparsable", f"LibCST cannot parse this script: {getattr(error, 'message', error)}"
        if is_wide(data):
            code, cause = "unsupported-encoding", "the script is UTF-16 or UTF-32"
        elif re.search(rb"(?m)^<{7} ", data):
            code, cause = "conflict-markers", "the script holds an unresolved merge conflict"
        return report._replace(findings=(message_for(code).at(path, (getattr(error, "raw_line", 1), 1), cause),))
    problems = {script.positions[node].start.line: cause for node, cause in check.problems.items()}
    cleared = check.cleared_strings()
    for text, (line, _), _ in searches:
        if not cleared[line, text]:
            problems.setdefault(line, "this looks for entries, declarations or tables outside a plain loop")
        cleared[line, text] -= 1
    findings = [SCRIPT_UNPATCHABLE.at(path, (line, 1), problems[line]) for line in sorted(problems.keys() - skipped)]
    return report._replace(
        patches=len(script.fixes),
        patched=sum(spelling.is_new(item.text) for item in searches),
        findings=(*report.findings, *findings),
        by_line=bool(findings or searches),
        needs_unwrapped=check.needs_unwrapped and 1 not in skipped,
    )


def inspect_other_language(path: str, data: bytes, config: Config, files: ScriptFiles | None) -> ScriptReport:
    """Such a script cannot be followed. A mark vouches for the new spelling, which says nothing of new line breaks."""
    lines = command_lines(data)
    searches = [line for line in lines if spelling_of(config).is_telling(line.text)]
    inputs = listed_inputs(config, path)
    if inputs is None and files and searches:
        inputs = tuple(files.providers_named_in(data)) or None
    if not searches or (inputs is not None and all(matches(name, config.scraped_files) for name in inputs)):
        return _UNRELATED
    skipped = skipped_lines(data)
    cause = "this names entries, declarations or tables, and only Python scripts can be checked"
    findings = [
        SCRIPT_UNPATCHABLE.at(path, item.position, cause) for item in searches if item.position[0] not in skipped
    ]
    return ScriptReport(0, 0, tuple(findings[:1]), by_line=True, names=tuple(named_paths(lines)))
