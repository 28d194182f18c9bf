"""Tells the brackets that fill a container with entries from those of an ordinary call."""

import re
from collections.abc import Sequence
from functools import cached_property

# The `push_back` of `table.push_back(`.
_APPENDS = re.compile(
    rb"""
    \b (?: push\w* | \w*emplace\w* | insert\w* | append | assign | to_array | make_(?:array|tuple|pair) )
    \s* (?: <[^;(){}]*> \s* )? \Z
    """,
    re.VERBOSE,
)
# What stands before the `(` of a constructor, where that shows without knowing any class.
_CONSTRUCTS = re.compile(
    rb"""
    (?: (?: \b (?! (?: \w*return | else | do | throw | not | and | or ) \b ) \w+ \s | (?<!-) > )
        \s* \w+                                                        # `Box<Fn> box`
      | \b new \s+ [\w:]+ \s* (?: <[^;(){}]*> )?                       # `new Box<Fn>`
      | \b make_(?: unique | shared | optional | any ) \s* (?: <[^;(){}]*> )?
      | \b std \s* :: \s* (?: vector | deque | list | tuple | optional | any | function ) \s* (?: <[^;(){}]*> )?
      | \) \s* : \s* (?: \w+ \s* [({] [^;{}]* [)}] \s* , \s* )* \w+    # `Provider() : size_(1), box_`
    ) \s* \Z
    """,
    re.VERBOSE,
)
_CALLEE = re.compile(rb"\b (?P<name> \w+ ) \s* (?: <[^;(){}]*> \s* )? \Z", re.VERBOSE)  # `Box<Fn>`
_VARIABLE = re.compile(rb"\b (?P<type> \w+ ) [\s&]+ \w+ \s* \Z", re.VERBOSE)  # `auto info`
_KEYWORDS = (b"class", b"struct", b"using")
# `class Box`. One pattern for each keyword, because a fixed first word is searched for much faster.
_CLASSES = [re.compile(rb"%b (?<! \w%b ) \s+ (\w+)" % (word, word), re.VERBOSE) for word in _KEYWORDS]
_LOOK_BACK = 120


class Containers:
    def __init__(self, code: bytes, headers: Sequence[bytes], template: bytes) -> None:
        self._code = code
        self._headers = headers
        self._template = template

    def opens_at(self, opening: int, *, is_called: bool) -> bool:
        """Whether the bracket around a single entry is a container's."""
        if self._code[opening] == ord("{"):
            return not (is_called and self._is_plain_variable(opening))
        if follows(_APPENDS, self._code, opening):
            return True
        if self._is_plain_variable(opening):
            return False
        return follows(_CONSTRUCTS, self._code, opening) or self._names_a_class(opening)

    def _is_plain_variable(self, opening: int) -> bool:
        """Whether it has the type of an entry or of its result, whose names ORT builds on the template's."""
        variable = _VARIABLE.search(self._code, max(opening - _LOOK_BACK, 0), opening)
        if variable is None:
            return False
        written = variable["type"]
        return written == b"auto" or written.startswith(self._template) or self._template.endswith(written)

    def _names_a_class(self, opening: int) -> bool:
        callee = _CALLEE.search(self._code, max(opening - _LOOK_BACK, 0), opening)
        if callee is None or self._template.endswith(callee["name"]):
            return False
        return callee["name"] in self._classes

    @cached_property
    def _classes(self) -> set[bytes]:
        names = set()
        for code in (self._code, *self._headers):
            for pattern in _CLASSES:
                names.update(pattern.findall(code))
        return names


def follows(pattern: re.Pattern[bytes], code: bytes, offset: int) -> bool:
    return pattern.search(code, max(offset - _LOOK_BACK, 0), offset) is not None
