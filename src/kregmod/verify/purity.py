"""What the tokens of an expression tell about evaluating it more often, or less."""

from __future__ import annotations

from collections.abc import Collection
from itertools import pairwise

from kregmod.cpp.text import WORD
from kregmod.verify.items import MACRO_NAME
from kregmod.verify.versions import Version

_HARMLESS_SIGNS = frozenset(b". :: ( ) ! == != < > <= >= && ||".split())
_PURE_SIGNS = _HARMLESS_SIGNS.union(b"-> , * & + - / % [ ]".split())


def is_pure(version: Version, written: list[bytes], also: Collection[bytes] = ()) -> bool:
    """Whether an expression has no side effects. `also` names further functions without any."""
    calls = set(map(str.encode, version.source.config.pure_calls)).union(also)
    for text, following in pairwise([*written, b""]):
        if WORD.fullmatch(text):
            if text in version.macros or text in (b"new", b"delete", b"throw"):
                return False
            if following == b"(" and text not in calls:
                return False
            continue
        calls_a_value = following == b"(" and text in (b")", b"]", b">")
        if calls_a_value or not (_is_literal(text) or text in _PURE_SIGNS):
            return False
    return True


def may_fail(written: list[bytes]) -> bool:
    """Whether a pure expression may be safe only in some states: it does more than compare variables."""
    for text, following in pairwise([*written, b""]):
        if WORD.fullmatch(text):
            if following == b"(" or MACRO_NAME.fullmatch(text):
                return True
        elif not _is_literal(text) and text not in _HARMLESS_SIGNS:
            return True
    return False


def _is_literal(text: bytes) -> bool:
    return text[:1] in b"\"'0123456789"
