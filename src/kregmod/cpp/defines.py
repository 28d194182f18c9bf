"""What one `#define` or `#undef` says, and the text that a call of the macro is replaced with."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from kregmod.cpp.preprocessor import Guards
from kregmod.cpp.text import STRING, Directive, squeeze

PAINT = b"\x01"  # ends a name that was met inside its own expansion, and must never expand again

_HEAD = re.compile(rb"\s*(\w+)(?:\(([^()]*)\))?")
_STRING = re.compile(STRING)
_PASTE = re.compile(rb" ?## ?")
_ONE_PASTE = re.compile(rb"\w+(?: ?## ?\w+)+")
_TOKEN = re.compile(rb"##|# ?\w+|\w+|[^#\w]+|#")
_OPTIONAL = re.compile(
    rb"""__VA_OPT__ \s* \(                 # __VA_OPT__(, f(x))
         ( (?: [^()] | \( [^()]* \) )* )
         \)""",
    re.VERBOSE,
)


class _Part(NamedTuple):
    kind: Literal["text", "expanded", "pasted"]
    text: bytes = b""
    argument: int = 0


@dataclass(frozen=True, eq=False)
class Define:
    name: bytes
    parameters: tuple[bytes, ...] | None  # None for an object-like macro
    body: bytes | None  # None for #undef; strings are empty
    guards: Guards = ()
    is_variadic: bool = False

    @cached_property
    def is_one_paste(self) -> bool:
        """Whether it only pastes one word together, as in `a##_##b`."""
        return self.parameters is not None and _ONE_PASTE.fullmatch(self.body or b"") is not None

    def accepts(self, arguments: Sequence[bytes]) -> bool:
        count = len(self.parameters or ())
        if self.is_variadic:
            return len(arguments) >= count - 1
        return len(arguments) == count or (count == 0 and list(arguments) == [b""])

    def replacement(self, arguments: list[bytes], expand: Callable[[bytes], bytes]) -> list[bytes]:
        """The pieces of the body with the arguments in it. One that is not pasted goes through `expand` first."""
        parts = self._parts
        if self.is_variadic:
            named = len(self.parameters or ()) - 1
            arguments = [*arguments[:named], b",".join(arguments[named:])]
            if not arguments[-1]:
                parts = self._parts_without_rest
        pieces = []
        expanded: dict[int, bytes] = {}
        for kind, text, index in parts:
            if kind == "text":
                pieces.append(text)
            elif kind == "pasted":
                pieces.append(arguments[index].replace(PAINT, b""))
            else:
                if index not in expanded:
                    expanded[index] = expand(arguments[index])
                pieces.append(expanded[index])
        return pieces

    @cached_property
    def _parts(self) -> list[_Part]:
        return _split(_OPTIONAL.sub(rb"\1", self.body or b""), self.parameters or ())

    @cached_property
    def _parts_without_rest(self) -> list[_Part]:
        parameters = self.parameters or ()
        body = _OPTIONAL.sub(b"", self.body or b"")
        body = re.sub(rb",\s*##\s*%b\b" % re.escape(parameters[-1]), b"", body)  # GNU: the comma goes too
        return _split(body, parameters)


def _split(body: bytes, parameters: tuple[bytes, ...]) -> list[_Part]:
    tokens = [b"", *_TOKEN.findall(_PASTE.sub(b"##", body)), b""]
    parts = []
    text = b""
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token == b"##":
            continue
        if token in parameters:
            parts.append(_Part("text", text))
            text = b""
            is_pasted = b"##" in (before, after)
            parts.append(_Part("pasted" if is_pasted else "expanded", argument=parameters.index(token)))
        elif token.startswith(b"#"):
            text += b'""'
        else:
            text += token
    parts.append(_Part("text", text))
    return parts


def read_define(directive: Directive, guards: Guards) -> Define | None:
    """None for any other directive."""
    if directive.name not in (b"define", b"undef"):
        return None
    head = _HEAD.match(directive.body)
    if not head:
        return None
    if directive.name == b"undef":
        return Define(head[1], None, None, guards)
    body = _STRING.sub(b'""', directive.body[head.end() :])
    body = b" ".join(body.split())
    if head[2] is None:
        return Define(head[1], None, body, guards)
    names = squeeze(head[2])
    parameters = names.split(b",") if names else []
    is_variadic = names.endswith(b"...")
    if is_variadic:
        parameters[-1] = parameters[-1].removesuffix(b"...") or b"__VA_ARGS__"
    return Define(head[1], tuple(parameters), body, guards, is_variadic)
