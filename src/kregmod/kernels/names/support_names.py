"""Finds where a file declares the entry template and the table type."""

import re
from typing import NamedTuple

from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.text import Words

_STATEMENT_END = re.compile(rb"[;{}]")
_LONGEST_HEAD = 400
_TYPE_HEAD = re.compile(rb"\busing\s+\Z|\btypedef\b")  # `using `
_TEMPLATE_HEAD = re.compile(rb"\btemplate\b.*[^:]\Z", re.DOTALL)  # `template <typename T> Info `
_TEMPLATE_FOLLOWS = re.compile(rb"\s*(?P<void><\s*void\s*>\s*)?\(")  # `(`, `<void>(`


class SupportName(NamedTuple):
    """A declaration of the entry template or the table type, or the sentinel's specialization."""

    name: bytes
    start: int
    namespace: Namespace
    specialization: bool = False


def find_support_names(code: bytes, outline: Outline, template: bytes, table_type: bytes) -> list[SupportName]:
    words = Words(code)
    found = []
    for start in words.offsets(template):
        follows = _TEMPLATE_FOLLOWS.match(code, start + len(template))
        if follows and not outline.body_at(start) and _TEMPLATE_HEAD.search(_head_before(code, start)):
            found.append(SupportName(template, start, outline.namespace_at(start), bool(follows["void"])))
    for start in words.offsets(table_type):
        if not outline.body_at(start) and _TYPE_HEAD.search(_head_before(code, start)):
            found.append(SupportName(table_type, start, outline.namespace_at(start)))
    return found


def _head_before(code: bytes, offset: int) -> bytes:
    """The statement at `offset`, up to there."""
    before = code[max(offset - _LONGEST_HEAD, 0) : offset]
    return _STATEMENT_END.split(before)[-1]
