"""Splits a command line into words, by the rules of a POSIX shell or by those of Windows."""

from __future__ import annotations

import re
import shlex

from kregmod.messages.errors import KregmodError

_PART = re.compile(r'(\\*)"|\s|\\+|[^\s"\\]+')  # a quote with its backslashes, a space, or other text


def split_command(command: str, *, windows: bool) -> list[str]:
    if windows:
        return _split_as_windows_does(command)
    try:
        return shlex.split(command)
    except ValueError as error:
        raise KregmodError(f"cannot read the command '{command}': {error}") from None


def _split_as_windows_does(command: str) -> list[str]:
    """Backslashes are plain text, except that before a quote each pair is one, and an odd one makes the quote text."""
    words = []
    word: str | None = None
    quoted = False
    just_closed = False
    for part in _PART.finditer(command):
        backslashes = part[1]
        follows_quote, just_closed = just_closed, False
        if backslashes is not None:
            word = (word or "") + "\\" * (len(backslashes) // 2)
            if len(backslashes) % 2:
                word += '"'
            elif follows_quote and not backslashes:  # "" inside quotes
                word += '"'
                quoted = True
            else:
                just_closed = quoted
                quoted = not quoted
        elif quoted or not part[0].isspace():
            word = (word or "") + part[0]
        elif word is not None:
            words.append(word)
            word = None
    return words if word is None else [*words, word]
