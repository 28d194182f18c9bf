"""The words of identifiers, from which the codemods make new names."""

from __future__ import annotations

import re

# `RegisterCPUFp16Kernels` has the words Register, CPU, Fp16 and Kernels.
_WORDS = re.compile(
    r"""
    [A-Z]+ \d* (?![a-z])
    | [A-Z]? [a-z]+ \d*
    | \d+
    """,
    re.VERBOSE,
)


def words_of(name: bytes, *, without: str = "") -> list[str]:
    """The words of an identifier in lower case, less a leading `without` if others follow."""
    words = [word.lower() for word in _WORDS.findall(name.decode(errors="replace"))]
    if len(words) > 1 and words[0] == without and not words[1].isdigit():
        return words[1:]
    return words
