"""Scripts in other languages cannot be followed, so one that looks for entries or declarations is reported."""

from __future__ import annotations

import re

from kregmod.engine.codemod import ScriptFiles
from kregmod.engine.scripts.finding import listed_inputs
from kregmod.workspace.patterns import matches
from kregmod.workspace.settings import Config
from kregmod_codemods.build_scripts.paths import as_patterns
from kregmod_codemods.build_scripts.spelling import SKIP, Spelling

# The start of `# text`, ` * text` or `@REM text`.
_COMMENT = re.compile(r"\s* (?: \# | // | /\* | \*\s | :: | @?(?i:rem)\s )", re.VERBOSE)
# `echo "Reading the tables"`
_MESSAGE = re.compile(
    r"""
    \s* (?: @?echo | printf | message | Write-\w+ | console\.\w+ ) \b
    (?! .* (?: \| | \$\( | ` | && | ;. ) )      # with no other command on its line
    """,
    re.VERBOSE,
)


def first_search(data: bytes, spelling: Spelling) -> int | None:
    """The number of the first line that names entries, declarations or tables, other than in a comment or message."""
    found = None
    skip_next = False
    seen_code = False
    for number, line in enumerate(_lines(data), 1):
        mark = SKIP.search(line.encode()) if "kregmod:" in line else None
        is_comment = bool(_COMMENT.match(line)) or not line.strip()
        if mark and (mark[1] or (is_comment and not seen_code)):
            return None
        if not (found or is_comment or mark or skip_next) and spelling.is_telling(line) and not _MESSAGE.match(line):
            found = number
        skip_next = bool(mark) and is_comment
        seen_code = seen_code or not is_comment
    return found


def named_paths(data: bytes) -> list[str]:
    words = []
    for line in _lines(data):
        if not _COMMENT.match(line) and not _MESSAGE.match(line):
            words += re.findall(r"[\w./\\*${}%+-]+", line)
    return as_patterns(words)


def _lines(data: bytes) -> list[str]:
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "latin-1"
    return data.decode(encoding, "replace").split("\n")


def reads_only_scraped_files(path: str, data: bytes, config: Config, files: ScriptFiles | None) -> bool:
    inputs = listed_inputs(config, path)
    if inputs is None and files:
        inputs = tuple(files.providers_named_in(data)) or None
    return inputs is not None and all(matches(name, config.scraped_files) for name in inputs)
