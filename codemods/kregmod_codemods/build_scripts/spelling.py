"""The two spellings of an entry, as they appear in strings and regular expressions."""

from __future__ import annotations

import re

from kregmod.config import Config

OPTIONAL_CLASS = r"(?:class\s+)?"
_GAP = r"(?:\\{1,2}s[*+?]?|\[ \]\*| [*?]?)*"  # white space, as text or as a pattern


class Spelling:
    def __init__(self, config: Config) -> None:
        template = re.escape(config.entry_template)
        self._plain = re.compile(rf"{template}\s*<\s*+(?!void\b|class\b)")
        self._pattern = re.compile(
            rf"{template}{_GAP}(?:\\{{0,2}}<|\[<\])(?![*+?])(?>{_GAP})(?!void\b|[(?:]*class(?!\w))"
        )
        self._any_pattern = re.compile(rf"{template}(?!\w)")
        self._new = re.compile(rf"{template}{_GAP}(?:\\?<|\[<\]){_GAP}[(?:]*class(?!\w)")
        heads = "|".join(re.escape(pattern.partition("*")[0].rstrip("_")) for pattern in config.class_name_macros)
        self._declaration = re.compile(rf"(?<![<:\w])class(?:\\s[*+]?| \+?)+[(?:]*(?:P<\w+>)?(?:{heads})")
        self._template = config.entry_template

    def is_mentioned(self, text: str) -> bool:
        return self._template in text or "class" in text

    def is_old(self, text: str) -> bool:
        """Whether plain text holds the start of an old-style entry, or its `<` as a place to cut."""
        return self._plain.search(text) is not None

    def is_neutral(self, text: str) -> bool:
        """Whether a test for this text gives the same answer for both spellings."""
        return all(match.end() == len(text) for match in self._plain.finditer(text))

    def is_new(self, text: str) -> bool:
        return self._new.search(text) is not None

    def is_declaration(self, text: str) -> bool:
        return self._template not in text and self._declaration.search(text) is not None

    def is_old_pattern(self, text: str) -> bool:
        return self._pattern.search(text) is not None

    def is_obscure_pattern(self, text: str) -> bool:
        """Whether a pattern goes on after the template in a way that is not understood."""
        return any(
            "<" in text[match.end() :] and not self._new.match(text, match.start()) and "void" not in text
            for match in self._any_pattern.finditer(text)
            if not self._pattern.match(text, match.start())
        )

    def new(self, text: str) -> str:
        return self._plain.sub(lambda match: match[0] + "class ", text)

    def widened(self, pattern: str, *, raw: bool = True) -> str:
        """The pattern with an optional `class`. Its groups keep their numbers and their contents."""
        addition = OPTIONAL_CLASS if raw else OPTIONAL_CLASS.replace("\\", "\\\\")
        return self._pattern.sub(lambda match: match[0] + addition, pattern)
