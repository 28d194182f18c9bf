"""What a script's text shows without a parser: its strings, its skip marks and the paths that it names."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.spans import position_in
from kregmod.workspace.search import searchable
from kregmod.workspace.tree import CPP_FILES

# `# kregmod: skip` and `REM kregmod: skip-file`, in any language's comment
_MARK = re.compile(r"(?://|/\*|#|::|\b(?i:rem))\s*kregmod:\s*skip\b(-file\b)?")
_COMMENT_LINE = re.compile(r"\s*(?:$|#|//|/\*|\*\s|::|@?(?i:rem)\s)")
# `echo "Reading the tables"`, with no other command on its line
_MESSAGE_LINE = re.compile(r"\s*(?:@?echo|printf|message|Write-\w+|console\.\w+)\b(?!.*(?:\||\$\(|`|&&|;.))")
_PYTHON_STRING = re.compile(
    rb"""\#.*
       | [rRbBfFuU]{0,2} (?P<quote> "{3} | '{3} | " | ' ) (?P<text> (?s: \\. | [^\\] )*? ) (?P=quote)
    """,
    re.VERBOSE,
)
# What stands before a message for people, and before a docstring.
_TELLING_PEOPLE = re.compile(
    r"\b(?:print|debug|info|warn(?:ing)?|error|exit|add_argument|\w*Error|\w*Exception)\(\s*\Z|\b(?:help|description)=\Z"
)
_STARTS_A_BLOCK = re.compile(r"(?:\A|:[ \t\r]*(?:#.*)?\n)(?:\s|#.*\n)*\Z")
_PLACEHOLDER = re.compile(r"\$?\{\w*\}|\$\w+|%s|%\w+%")
_LOOK_BACK = 400


class Piece(NamedTuple):
    """A string of a Python script, or a line of a script in another language."""

    text: str
    position: tuple[int, int]
    before: str = ""  # the code since the string before it


def skipped_lines(data: bytes) -> set[int]:
    """Those that a mark vouches for: its own, or the next; all, if it stands above the first statement."""
    lines = _lines(data)
    skipped = set()
    for number, line in enumerate(lines, 1):
        if mark := _MARK.search(line):
            above = _PYTHON_STRING.sub(b"", "\n".join(lines[: number - 1]).encode()).decode().splitlines()
            if mark[1] or all(map(_COMMENT_LINE.match, [*above, line])):
                return set(range(1, len(lines) + 1))
            skipped.add(number + bool(_COMMENT_LINE.match(line)))
    return skipped


def _lines(data: bytes) -> list[str]:
    return searchable(data).decode("latin-1").lstrip("\xef\xbb\xbf\xff\xfe").split("\n")


def command_lines(data: bytes) -> list[Piece]:
    """Of a script in another language, without comments and messages."""
    lines = enumerate(_lines(data), 1)
    return [
        Piece(text, (line, 1)) for line, text in lines if not (_COMMENT_LINE.match(text) or _MESSAGE_LINE.match(text))
    ]


def python_strings(data: bytes) -> list[Piece]:
    """As they are written, without docstrings and messages."""
    data = searchable(data)
    found = []
    end = 0
    is_prose = False
    for string in _PYTHON_STRING.finditer(data):
        if string["quote"]:
            before = data[end : string.start()].decode("latin-1")
            is_docstring = len(string["quote"]) == 3 and _STARTS_A_BLOCK.search(before.lstrip("\xef\xbb\xbf"))
            is_continued = is_prose and before.isspace()
            is_operand = re.match(rb"\s*(?:in\b|not\b|[=!]=)", data[string.end() : string.end() + 20])
            is_prose = bool(is_docstring or is_continued or _TELLING_PEOPLE.search(before[-_LOOK_BACK:]))
            is_prose = is_prose and not is_operand
            text = string["text"].decode("latin-1")
            if is_prose and b"f" in string[0][:2].lower().partition(string["quote"][:1])[0]:
                text = " ".join(re.findall(r"\{.*?\}", text))  # that is code
            if text and (not is_prose or text.startswith("{")):
                found.append(Piece(text, position_in(data, string.start()), before))
            end = string.end()
    return found


def named_paths(pieces: Sequence[Piece]) -> list[str]:
    """As patterns, with `*` for what only a run would tell. `ROOT / "gpu" / "a.cc"` does not name all of `gpu`.

    A bare word stays one. It may be a folder, but it does not show that the script reads nothing else.
    """
    paths: list[str] = []
    is_joining = False
    for text, _, before in pieces:
        is_joining = is_joining and before.strip() == ","
        if paths and (is_joining or before.strip() == "/"):
            paths[-1] += f"/{text}"
        else:
            paths += re.findall(r"[\w./\\*${}%+-]+", text)
        is_joining = is_joining or re.search(r"\bjoin\([^()]*\Z", before) is not None
    patterns = set()
    walked = {"."}.intersection(item.text for item in pieces)
    for path in {re.sub(r"\\+", "/", _PLACEHOLDER.sub("*", path)) for path in paths}:
        if re.fullmatch(r"(?:\*/)*\./[*/]*(?:\.\w+)?", path) or path in walked:  # a search of the whole tree
            patterns.add("*")
        name = re.sub(r"^(?:[*.]*/)+", "", posixpath.normpath(path))
        if re.search(r"\w", posixpath.splitext(name)[0]) and not name.startswith("."):
            is_folder = name.isidentifier() and "/" in path
            patterns.add(re.sub(r"\*\*[*/]*|^(?=_.*\.)", "*", name) + ("/" if is_folder else ""))
    return sorted(patterns)


def filled_in(patterns: list[str]) -> Iterator[str]:
    """For a known script: its sources, where a `*`, as in `{ep}/{ep}_kernels.cc`, is a word that it quotes."""
    words = [pattern for pattern in patterns if pattern.isidentifier()]
    for pattern in patterns:
        if pattern.endswith(CPP_FILES):
            yield from {pattern.replace("*", word) for word in words} if "*" in pattern else [pattern]
