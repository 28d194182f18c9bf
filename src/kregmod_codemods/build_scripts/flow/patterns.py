"""What a regular expression finds in provider text, and which of its groups a migration leaves alone."""

from __future__ import annotations

import re
import warnings
from functools import lru_cache
from typing import NamedTuple

from kregmod_codemods.build_scripts.constants import UNKNOWN
from kregmod_codemods.build_scripts.flow.values import Control, Kind
from kregmod_codemods.build_scripts.spelling import Spelling

DOT_ALL = "(?s)"

_TOKEN = re.compile(
    r"""
    \\. | \[\^?\]?(?:\\.|[^\]\\])*\]    # \w or [^,]
    | \(\?P<\w+> | \(\?[a-z]+\)         # (?P<name> or (?s)
    | \(\?<?. | .                       # (?: or any other character
    """,
    re.VERBOSE | re.DOTALL,
)
# What may come before the first word, such as `^\s*(`.
_LEAD = r"""(?x:
    \(\?[ms]+\) | \^ | \\b                              # flags or an anchor
    | (?: \\s | \[[ ]\\t\] | \[[ ]\] | [ ] ) [*+]       # white space
    | \.\*\??                                           # any text
    | \( (?: \?: | \?P<\w+> | (?!\?) )                  # the start of a group
)*"""
# What may come before a bracket, a comma or a digit, such as `\b(\w+`.
_OPENING = r"""(?x:
    \(\?[ms]+\) | \\b | \\w[*+]                         # flags, an anchor or a word
    | \( (?: \?: | \?P<\w+> | (?!\?) )                  # the start of a group
)*"""
_OPTIONAL_CLASS = re.compile(r"\((?:\?:)?class(?:\\s[+*]?| \+?)\)\?")  # (?:class\s+)?
_PUNCTUATION = re.compile(_OPENING + r"(?:\\\(|\\\)|,|\\d)(?![*?{])")
_BEYOND_THE_ENTRY = re.compile(
    r"""
    (?<!\d)\} | [;\#/] | \\n | \n     # the table's end, a directive, a comment or another line
    | \\s\\S | \\[WDS][*+]           # any text at all
    | \\\)(?:\\s\*)?>(?!,?\??\)?$)   # more than a comma after `\)>`
    """,
    re.VERBOSE,
)
_STOP = re.compile(r"[*+?]*\)*(?:\\s\*)?(?:\\[()]|[,>])")  # the rest of `(.*?)\)` after the dot
_GREEDY = re.compile(r"\.[*+](?!\?)")


class Match(NamedTuple):
    control: Control  # ENTRY or MENTION
    groups: tuple[Kind, ...]  # from group 0
    names: tuple[tuple[str, int], ...]


@lru_cache(maxsize=256)
def understand(spelling: Spelling, pattern: str, subject: Kind, anchored: bool) -> Match | None:
    """None if a migration may change whether it matches. `subject` is TEXT, LINE or ENTRY."""
    compiled = _compiled(pattern)
    if compiled is None or compiled.flags & (re.VERBOSE | re.IGNORECASE):
        return None
    start = _stable_start(spelling, pattern, subject)
    if start is None:
        return None
    offset, control = start
    if control is Control.ENTRY and subject is not Kind.ENTRY:
        find = compiled.match if anchored else compiled.search
        if any(find(line) for line in spelling.other_lines):
            return None
    dot_all = bool(compiled.flags & re.DOTALL)
    rest = pattern[offset:]
    if subject is Kind.TEXT and (_BEYOND_THE_ENTRY.search(rest) or (dot_all and _GREEDY.search(rest))):
        return None
    if (subject is Kind.TEXT or control is Control.MENTION) and _runs_on(rest, control, dot_all):
        return None
    groups = _groups(pattern, offset, subject is Kind.TEXT, dot_all)
    if groups is None:
        return None
    return Match(control, groups, tuple(compiled.groupindex.items()))


def _runs_on(pattern: str, control: Control, dot_all: bool) -> bool:
    """Whether a wildcard may take in more than the macro's arguments."""
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        open_class = text.startswith("[^") and ")" not in text and "," not in text
        any_character = text in (".", r"\S") and (dot_all or control is Control.MENTION)
        if (open_class or any_character) and not _STOP.match(pattern, token.end()):
            return True
    return False


def _compiled(pattern: str) -> re.Pattern[str] | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return re.compile(pattern.replace(UNKNOWN, "X"))
        except (re.error, OverflowError):
            return None


def _stable_start(spelling: Spelling, pattern: str, subject: Kind) -> tuple[int, Control] | None:
    """Where the part of the pattern begins that sees the same text as before, and what it finds."""
    gap = r"(?:\\s\*| [*?]|\[ \]\*)?"
    opening = re.match(rf"{_LEAD}(?:{spelling.template}{gap})?(?:\\?<|\[<\]){gap}\)?{gap}", pattern)
    if opening:
        keyword = _OPTIONAL_CLASS.match(pattern, opening.end())
        return (keyword.end(), Control.ENTRY) if keyword else None
    word = re.match(_OPENING + r"([A-Z_]{4,})", pattern)
    if word and spelling.is_macro_part(word[1]):
        if subject is Kind.ENTRY:
            return 0, Control.ENTRY
        if spelling.is_telling(pattern) and not re.search(r"[;>]", re.sub(r"\?P<\w+>", "", pattern)):
            return 0, Control.MENTION
    if subject is Kind.ENTRY and _PUNCTUATION.match(pattern):
        return 0, Control.ENTRY
    return None


def _groups(pattern: str, stable: int, spans_lines: bool, dot_all: bool) -> tuple[Kind, ...] | None:
    """None if an alternative or an optional group lets the pattern match without its start."""
    kinds = [Kind.CHANGED if stable else Kind.PIECE]
    opened: list[tuple[int, int]] = []  # where each open group starts, and its number; 0 if it has none
    anchor = max(stable - 1, _opening_length(pattern))
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if text == "(" or text.startswith("(?P<"):
            opened.append((token.start(), len(kinds)))
            kinds.append(Kind.CHANGED if token.start() < stable else Kind.PIECE)
        elif text.startswith("(?") and not text.endswith(")"):
            opened.append((token.start(), 0))
        elif text == ")" and opened:
            start, _ = opened.pop()
            if start < _opening_length(pattern) and pattern[token.end() : token.end() + 1] in ("?", "*", "{"):
                return None
        elif text == "|" and (not opened or opened[-1][0] < anchor):
            return None
        elif spans_lines and (text == r"\s" or text.startswith("[^") or (dot_all and text == ".")):
            for _, number in [(0, 0), *opened]:
                if kinds[number] is Kind.PIECE:
                    kinds[number] = Kind.SPACED
    return tuple(kinds)


def _opening_length(pattern: str) -> int:
    lead = re.match(_LEAD, pattern)
    return lead.end() if lead else 0
