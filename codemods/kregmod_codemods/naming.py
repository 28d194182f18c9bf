"""The names that the codemods give to what they write."""

from __future__ import annotations

import re

from kregmod.cpp.syntax import Function

CHECK = "IsKernelRegistrationTableValid"
_WORDS = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+")


def words_of(name: bytes, *, without: str = "") -> list[str]:
    """The words of an identifier in lower case, less a leading `without` if others follow."""
    words = [word.lower() for word in _WORDS.findall(name.decode(errors="replace"))]
    return words[1:] if words[:1] == [without] and words[1:] and not words[1].isdigit() else words


def table_name(template: str, function: Function, owner: tuple[bytes, ...], table: bytes) -> bytes:
    """`owner` holds the classes that the function is a member of."""
    words = [word for name in owner for word in words_of(name)] + words_of(function.name, without="register")
    words = words if words and not words[0][0].isdigit() else ["kernels", *words]
    values = {
        "stem": "_".join(words),
        "Stem": "".join(word.capitalize() for word in words),
        "function": b"_".join((*owner, function.name)).decode(),
        "table": table.decode(errors="replace"),
    }
    return template.format(**values).encode()
