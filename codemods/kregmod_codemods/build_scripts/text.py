"""What a script's text shows without a parser: its strings, the spellings of an entry in them, and its paths."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from kregmod.cpp.text import position_in
from kregmod.messages import Position
from kregmod.workspace.search import searchable
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import CPP_FILES

# What stands before a string that is looked for.
SOUGHT = re.compile(r"(?:\b(?:if|and|or|not)|==|\b(?:startswith|r?find|index|count|re\.\w+)\(+)\s*\Z")
_OPTIONAL_CLASS = r"(?:class\s+)?"
_GAP = r"(?:\\{1,2}s[*+?]?|\[[ ]\]\*|[ ][*?]?)*"  # white space, as text or as a pattern
_LESS = r"(?:\\{0,2}<|\[<\])"
_CLOSING_GROUPS = r"(?:\)(?![*+?{]))*"
_GROUP = r"\((?:\?:|\?P<\w+>)?"
_INSIDE_AN_ENTRY = rf"[\w,.*+?) ]|\\[wd(]|\\s[*+]|\[\^,?\),?\]|\(\?:\w+(?:\|\w+)+\)|{_GROUP}(?!\?)"
_REGEX_SIGNS = re.compile(r"\\[swdS(]|\(\?")
_VARIANTS = re.compile(r"(?:VERSIONED|TYPED|TWO|THREE)_?")
_TABLE_NAME = "function_table"  # what nearly every provider calls its table
# `# kregmod: skip` and `REM kregmod: skip-file`, in any language's comment
_MARK = re.compile(r"(?://|/\*|#|::|\b(?i:rem))\s*kregmod:\s*skip\b(-file\b)?")
_COMMENT_LINE = re.compile(r"\s*(?:$|#|//|/\*|\*\s|::|@?(?i:rem)\s)")
# `echo "Reading the tables"`, with no other command on its line
_MESSAGE_LINE = re.compile(r"\s*(?:@?echo|printf|message|Write-\w+|console\.\w+)\b(?!.*(?:\||\$\(|`|&&|;.))")
_PYTHON_STRING = re.compile(
    rb"""\#.*
       | [rRbBfFuU]{0,2} (?P<quote> "{3} | '{3} | " | ' ) (?P<text> (?s: [^\\"']++ | \\. | ["'] )*? ) (?P=quote)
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


def spelling_of(config: Config) -> Spelling:
    return _spelling(config.entry_template, config.table_type, config.class_name_macros)


@cache
def _spelling(template: str, table_type: str, macros: tuple[str, ...]) -> Spelling:
    return Spelling(template, table_type, macros)


class Spelling:
    """An entry starts with the template and `<`; a script may also look for just `<` and the macro's first word."""

    def __init__(self, template: str, table_type: str, macros: Sequence[str]) -> None:
        self.template = template
        self._table_type = table_type
        self._macros = macros
        heads = [head for pattern in macros if (head := pattern.partition("*")[0].rstrip("_"))]
        tails = [tail for pattern in macros if (tail := pattern.rpartition("*")[2].lstrip("_"))]
        self._parts = heads + ["_".join(tail.split("_")[-2:]) for tail in tails]  # ONNX_OPERATOR and CLASS_NAME
        first_words = [head.lstrip("_").partition("_")[0] for head in heads]  # ONNX
        # Without its first word the template still finds entries, unless little is left of it.
        self._template_end = re.sub(r"^[A-Z][a-z]+(?=\w{12})", "", template)
        any_head, any_word = ("|".join(words) or "(?!)" for words in (heads, first_words))
        self._macro = rf"(?:{any_head}|(?:{any_word})_?(?![\w >-]))"
        # A script that names entries, declarations or tables holds one of these.
        needles = {self._template_end, table_type, _TABLE_NAME, *self._parts, *("<" + word for word in first_words)}
        self.needles = tuple(map(str.encode, sorted(needles)))
        self._plain = re.compile(rf"{template}\s*<\s*(?!\s|void\b|class\b)|<(?={self._macro})")

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(
            rf"""
            {self.template}{_GAP}{_LESS}(?![*+?])             # BuildKernelCreateInfo<
            (?=({_GAP}{_CLOSING_GROUPS}{_GAP}))\1             # all the space after it
            (?!void\b|[(?:]*class(?!\w))
            | (?<!\?P){_LESS}{_GAP}(?=[(?:]*{self._macro})  # or the < of <ONNX
            """,
            re.VERBOSE,
        )

    @cached_property
    def _new(self) -> re.Pattern[str]:
        return re.compile(
            rf"""
            {self.template}{_GAP}{_LESS}{_GAP}{_CLOSING_GROUPS}{_GAP}     # BuildKernelCreateInfo<
            [(?:]*class(?!\w)                                             # class
            | {_LESS}{_GAP}[(?:]*class(?:\\{{1,2}}s\+|[ ])(?:\)\?)?       # or <(?:class\s+)?
            [(?:]*{self._macro}                                           # ONNX
            """,
            re.VERBOSE,
        )

    def is_telling(self, text: str) -> bool:
        """Whether the text names entries, declarations or tables."""
        if not any(needle.decode() in text for needle in self.needles):
            return False
        if self.template in text or self._table_type in text or self._template_end + "<" in text:
            return True
        if self._plain.search(text) or re.search(rf"(?<![a-z_]){_TABLE_NAME}\b", text):
            return True
        words = filter(self.is_macro_part, re.findall(r"[A-Z_]{8,}", text))
        return any(part in word for word in words for part in self._parts)

    def is_macro_part(self, word: str) -> bool:
        """Whether the word can be part of a class-name macro's name."""
        for pattern in self._macros:
            head, _, tail = pattern.partition("*")
            if fnmatchcase(word, pattern) or word in head + tail or (tail and word.endswith(tail)):
                return True
            if word.startswith(head) and _VARIANTS.sub("", word[len(head) :]) in tail:
                return True
        return False

    def is_sample(self, text: str, before: str) -> bool:
        """Whether a string is C++ that a script generates or tests with. `before` is the code before it."""
        return bool(re.search(r"\)>,|\);", text)) and not _REGEX_SIGNS.search(text) and not SOUGHT.search(before)

    def is_entry_start(self, text: str) -> bool:
        return text.startswith((self.template + "<", "<")) and (not self.is_neutral(text) or self.is_new(text))

    def is_old(self, text: str) -> bool:
        """Whether plain text holds the start of an old-style entry, or its `<` as a place to cut."""
        return self._plain.search(text) is not None

    def is_neutral(self, text: str) -> bool:
        """Whether a test for this text gives the same answer for both spellings."""
        return all(match.end() == len(text) for match in self._plain.finditer(text))

    def is_new(self, text: str) -> bool:
        return self._new.search(text) is not None

    def has_optional_class(self, pattern: str) -> bool:
        return re.search(r"class(?:\\s[+*]|[ ][+*]?)?\)\?", pattern) is not None

    def is_old_pattern(self, text: str) -> bool:
        """Not if it looks behind: that needs a fixed width, and leaves `class` in the match."""
        return self._pattern.search(text) is not None and not re.search(r"\(\?<[=!][^)]*<", text)

    def is_plain_pattern(self, text: str) -> bool:
        """Whether a regular expression matches within one entry, and has groups only after the place of `class`."""
        plain = rf"""
            \^? (?: \\s\* )? (?: {self.template} (?: \\s\* )? )? \\?< (?: \\s\* )?     # BuildKernelCreateInfo<
            (?: \(\?:class (?: \\s\+ | [ ] ) \)\? )?                                  # (?:class\s+)?
            (?= (?: {_GROUP} )* {self._macro} ) (?: {_INSIDE_AN_ENTRY} )*             # (ONNX\w+)\((.*)
            (?: \\\) [)>,?]* )?                                                       # \)>,
        """
        return re.fullmatch(plain, text, re.VERBOSE) is not None

    def new(self, text: str) -> str:
        return self._plain.sub(lambda match: match[0] + "class ", text)

    def widened(self, pattern: str, *, raw: bool = True) -> str:
        """The pattern with an optional `class`. Its groups keep their numbers."""
        addition = _OPTIONAL_CLASS if raw else _OPTIONAL_CLASS.replace("\\", "\\\\")
        return self._pattern.sub(lambda match: match[0] + addition, pattern)


class Piece(NamedTuple):
    """A string of a Python script, or a line of a script in another language."""

    text: str
    position: Position
    before: str = ""  # the code since the string before it


def skipped_lines(data: bytes) -> set[int]:
    """Those that a mark vouches for: its own, or the next; all, if it stands above the first statement."""
    lines = _lines(data)
    skipped = set()
    for number, line in enumerate(lines, 1):
        if mark := "kregmod:" in line and _MARK.search(line):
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


@lru_cache(maxsize=8)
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
