"""Scripts in other languages cannot be followed, so one that looks for entries or declarations is reported."""

from __future__ import annotations

import posixpath
import re

from kregmod.plugin import Config, ScriptFiles, matches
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
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "latin-1"
    lines = data.decode(encoding, "replace").split("\n")
    found = None
    skip_next = False
    seen_code = False
    for number, line in enumerate(lines, 1):
        mark = SKIP.search(line.encode()) if "kregmod:" in line else None
        is_comment = bool(_COMMENT.match(line)) or not line.strip()
        if mark and (mark[1] or (is_comment and not seen_code)):
            return None
        if not (found or is_comment or mark or skip_next) and spelling.is_telling(line) and not _MESSAGE.match(line):
            found = number
        skip_next = bool(mark) and is_comment
        seen_code = seen_code or not is_comment
    return found


def is_accounted_for(path: str, data: bytes, config: Config, neighbours: ScriptFiles | None) -> bool:
    """Whether the settings keep what it reads, or have `verify` compare its output."""
    for command in config.reader_commands:
        if posixpath.basename(path) in re.split(r"""[\s/\\"']""", command):
            return True
    inputs = neighbours.providers_named_in(data) if neighbours else []
    listed = False
    for script, named in config.script_inputs.items():
        if matches(path, [script]):
            listed = True
            inputs = [*inputs, *named]
    if not listed and not inputs:
        return False
    return all(matches(name, config.scraped_files) for name in inputs)
