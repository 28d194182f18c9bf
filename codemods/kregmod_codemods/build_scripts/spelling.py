"""The two spellings of an entry, as they appear in strings and regular expressions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property

from kregmod.workspace.settings import Config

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
        self._heads: list[str] = []  # ONNX_OPERATOR
        self._first_words: list[str] = []  # ONNX
        self._tail_ends: list[str] = []  # CLASS_NAME
        for pattern in macros:
            head = pattern.partition("*")[0].rstrip("_")
            if head:
                self._heads.append(head)
                self._first_words.append(head.lstrip("_").partition("_")[0])
            tail = pattern.rpartition("*")[2].lstrip("_")
            if tail:
                self._tail_ends.append("_".join(tail.split("_")[-2:]))
        # Without its first word the template still finds entries, unless little is left of it.
        self._template_end = re.sub(r"^[A-Z][a-z]+(?=\w{12})", "", template)
        words = "|".join(self._first_words) or "(?!)"
        self._any_head = "|".join(self._heads) or "(?!)"
        self._macro = rf"(?:{self._any_head}|(?:{words})_?(?![\w >-]))"
        self._plain = re.compile(rf"{template}\s*<\s*(?!\s|void\b|class\b)|<(?={self._macro})")

    @cached_property
    def needles(self) -> tuple[bytes, ...]:
        """A script that names entries, declarations or tables holds one of these."""
        words = {self._template_end, _TABLE_NAME, *self._heads, *self._tail_ends}
        for word in self._first_words:
            words.add("<" + word)
        if self._template_end not in self._table_type:
            words.add(self._table_type)
        return tuple(word.encode() for word in sorted(words))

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
        for word in re.findall(r"[A-Z_]{8,}", text):
            if self.is_macro_part(word) and any(part in word for part in (*self._heads, *self._tail_ends)):
                return True
        return False

    def is_macro_part(self, text: str) -> bool:
        """Whether the text can be part of a class-name macro's name, with or without the `(` after it."""
        word = text.removesuffix("(")
        if len(word) < 4 or not word.isidentifier():
            return False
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
