"""The two spellings of an entry, as they appear in strings and regular expressions."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kregmod.config import Config

_OPTIONAL_CLASS = r"(?:class\s+)?"
_GAP = r"(?:\\{1,2}s[*+?]?|\[ \]\*| [*?]?)*"  # white space, as text or as a pattern
_LESS = r"(?:\\{0,2}<|\[<\])"
_CLOSING_GROUPS = r"(?:\)(?![*+?{]))*"
_REGEX_SIGNS = re.compile(r"\\[swdS(]|\(\?")


def macro_heads(config: Config) -> list[str]:
    """How the names of the class-name macros start: `ONNX_OPERATOR`."""
    return [head for pattern in config.class_name_macros if (head := pattern.partition("*")[0].rstrip("_"))]


def first_words(heads: Sequence[str]) -> list[str]:
    """The least that a script may look for after the `<`: `ONNX`."""
    return [head.lstrip("_").partition("_")[0] for head in heads]


class Spelling:
    """An entry starts with the template and `<`; a script may also look for just `<` and the macro's first word."""

    def __init__(self, template: str, macros: Sequence[str]) -> None:
        self.template = template
        heads, words = ("|".join(names) or "(?!)" for names in (macros, first_words(macros)))
        macro = rf"(?:{heads}|(?:{words})_?(?![\w >-]))"
        self._word = re.compile(words)
        self._plain = re.compile(rf"{template}\s*<\s*+(?!void\b|class\b)|<(?={macro})")
        self._pattern = re.compile(
            rf"{template}{_GAP}{_LESS}(?![*+?])(?=({_GAP}{_CLOSING_GROUPS}{_GAP}))\1(?!void\b|[(?:]*class(?!\w))"
            rf"|(?<!\?P){_LESS}{_GAP}(?=[(?:]*{macro})"
        )
        self._template_word = re.compile(rf"{template}(?!\w)")
        self._new = re.compile(
            rf"{template}{_GAP}{_LESS}{_GAP}{_CLOSING_GROUPS}{_GAP}[(?:]*class(?!\w)"
            rf"|{_LESS}{_GAP}[(?:]*class(?:\\{{1,2}}s\+| )(?:\)\?)?[(?:]*{macro}"
        )
        self._declaration = re.compile(rf"(?<![<:\w])class(?:\\s[*+]?| \+?)+[(?:]*(?:P<\w+>)?(?:{heads})")

    def matters(self, text: str) -> bool:
        """Whether a string depends on the old style, whatever is done with it."""
        if not (self.template in text or self._word.search(text)) or self.is_new(text):
            return False
        if text.count("\n") > 1 and not _REGEX_SIGNS.search(text):  # sample C++
            return False
        return any(
            test(text) for test in (self.is_old, self.is_old_pattern, self.is_obscure_pattern, self.is_declaration)
        )

    def is_old(self, text: str) -> bool:
        """Whether plain text holds the start of an old-style entry, or its `<` as a place to cut."""
        return self._plain.search(text) is not None

    def is_neutral(self, text: str) -> bool:
        """Whether a test for this text gives the same answer for both spellings."""
        return all(match.end() == len(text) for match in self._plain.finditer(text))

    def is_new(self, text: str) -> bool:
        return self._new.search(text) is not None

    def is_declaration(self, text: str) -> bool:
        return self.template not in text and self._declaration.search(text) is not None

    def is_old_pattern(self, text: str) -> bool:
        return self._pattern.search(text) is not None

    def is_obscure_pattern(self, text: str) -> bool:
        """Whether a pattern goes on after the template in a way that is not understood."""
        return any(
            ("<" in text[match.end() :] or self._word.search(text, match.end())) and "void" not in text
            for match in self._template_word.finditer(text)
            if not self._pattern.match(text, match.start()) and not self._new.match(text, match.start())
        )

    def new(self, text: str) -> str:
        return self._plain.sub(lambda match: match[0] + "class ", text)

    def widened(self, pattern: str, *, raw: bool = True) -> str:
        """The pattern with an optional `class`. Its groups keep their numbers."""
        addition = _OPTIONAL_CLASS if raw else _OPTIONAL_CLASS.replace("\\", "\\\\")
        return self._pattern.sub(lambda match: match[0] + addition, pattern)
