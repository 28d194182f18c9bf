"""What one `#define` or `#undef` says, and the text that a call of the macro is replaced with."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import (
    MAX_EXPANSION_BYTES,
    MAX_EXPANSION_DEPTH,
    PLAIN_STRING,
    WORD,
    Directive,
    Span,
    Unreadable,
    masked_macro,
    one_line,
    squeeze,
)
from kregmod.cpp.tokens import TOKEN, level_end
from kregmod.workspace.closure import closure
from kregmod.workspace.grouping import by_key
from kregmod.workspace.memo import remembered

PAINT = b"\x01"  # ends a name that was met inside its own expansion, and must never expand again
_NOTHING = b"\x02"  # a token that `##` can paste, and that leaves no text
# The `ADD(a, b)` of `#define ADD(a, b) a + b`. Only a bracket with no space before it opens parameters.
_HEAD = re.compile(rb"\s* (?P<name>\w+) (?: \( (?P<parameters>[^()]*) \) )?", re.VERBOSE)
_AROUND_OPERATOR = re.compile(rb" ?(##) ?|(#) ")
_ONE_PASTE = re.compile(rb"\s*\w+(?:\s*##\s*\w+)+\s*")
_OPTION = re.compile(rb"\b__VA_OPT__\s*\(")
_POPPED = re.compile(rb'\s*pop_macro\s*\(\s*"(\w+)"')
_COST_OF_A_CALL = 128  # in bytes, so that many tiny expansions use up a budget too


class _Part(NamedTuple):
    """Of a body. `comma` is that of `, ## __VA_ARGS__`, which goes if there are no such arguments."""

    kind: Literal["text", "expanded", "pasted", "quoted", "comma"]
    text: bytes = b""
    argument: int = 0


@dataclass(frozen=True, eq=False)
class Macro:
    name: bytes
    parameters: tuple[bytes, ...] | None  # None for an object-like macro
    body: bytes | None  # masked, at its own length; None for #undef
    span: Span  # of the body; negative for a macro that a file has from a header
    guards: Guards = ()
    is_variadic: bool = False
    is_restored: bool = False  # by `#pragma pop_macro`, to a meaning that is not known

    @property
    def is_inherited(self) -> bool:
        return self.span.start < 0

    @cached_property
    def words(self) -> frozenset[bytes]:
        return frozenset(WORD.findall(PLAIN_STRING.sub(b"", self.body or b"")))

    @cached_property
    def free_words(self) -> frozenset[bytes]:
        """Those that are not parameters."""
        return self.words.difference(self.parameters or ())

    @cached_property
    def is_one_paste(self) -> bool:
        """Whether it only pastes one word together, as in `a##_##b`."""
        return self.parameters is not None and _ONE_PASTE.fullmatch(self.body or b"") is not None

    @property
    def directive(self) -> bytes:
        """A #define on one line that says the same."""
        names = list(self.parameters or ())
        if self.is_variadic:
            names[-1] = names[-1].removesuffix(b"__VA_ARGS__") + b"..."
        head = self.name if self.parameters is None else b"%b(%b)" % (self.name, b",".join(names))
        return b" ".join([b"#define", head, *(self.body or b"").split()])

    def accepts(self, arguments: Sequence[bytes]) -> bool:
        count = len(self.parameters or ())
        if self.is_variadic:
            return len(arguments) >= count - 1
        return len(arguments) == count or (count == 0 and list(arguments) == [b""])

    def substitute(self, arguments: list[bytes], expand: Callable[[bytes], bytes]) -> list[bytes]:
        """The pieces of the body with the arguments in it. One that is not pasted goes through `expand` first."""
        comma = b","
        if self.is_variadic:
            named = len(self.parameters or ()) - 1
            if len(arguments) == named or arguments == [b""]:
                comma = b""
            arguments = [*arguments[:named], b",".join(arguments[named:])]
        has_options = self.is_variadic and b"__VA_OPT__" in self.words and bool(expand(arguments[-1]).strip())
        pieces = []
        expanded: dict[int, bytes] = {}
        for kind, text, index in self._parts(has_options):
            if kind == "text":
                pieces.append(text)
            elif kind == "expanded":
                if index not in expanded:
                    expanded[index] = expand(arguments[index])
                pieces.append(expanded[index])
            elif kind == "pasted":
                pieces.append(arguments[index].replace(PAINT, b""))
            else:
                pieces.append(comma if kind == "comma" else _quoted(arguments[index]))
        return pieces

    @remembered
    def _parts(self, has_options: bool) -> list[_Part]:
        body = _with_options(self.body or b"", are_on=has_options)
        parameters = self.parameters or ()
        rest = parameters[-1] if self.is_variadic else None
        tokens = [b"", *TOKEN.findall(_AROUND_OPERATOR.sub(rb"\1\2", one_line(body))), b"", b""]
        parts: list[_Part] = []
        text = b""
        for before, token, after, second in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False):
            if (token, after, second) == (b",", b"##", rest):
                part = _Part("comma")
            elif token in parameters and before == b"#":
                part = _Part("quoted", argument=parameters.index(token))
            elif token in parameters:
                part = _Part("pasted" if b"##" in (before, after) else "expanded", argument=parameters.index(token))
            else:
                is_operator = token == b"##" or (token == b"#" and after in parameters)
                text += b"" if is_operator or token == _NOTHING else token
                continue
            parts += (_Part("text", text), part)
            text = b""
        return [*parts, _Part("text", text)]


def _with_options(body: bytes, *, are_on: bool) -> bytes:
    """With each `__VA_OPT__(...)` replaced by what is in it, or by nothing."""
    while option := _OPTION.search(body):
        end = level_end(body, option.end())
        inside = body[option.end() : end].strip() if are_on else b""
        body = b" ".join((body[: option.start()], inside or _NOTHING, body[end + 1 :]))
    return body


def _quoted(argument: bytes) -> bytes:
    string = b'"%b"' % argument.replace(PAINT, b"")
    return string if PLAIN_STRING.fullmatch(string) else b'""'


def cost_of(pieces: Sequence[bytes]) -> int:
    """What an expansion takes from a budget. It is known before a large argument is copied many times."""
    return sum(map(len, pieces)) + _COST_OF_A_CALL


def read_macro(directive: Directive, guards: Guards = ()) -> Macro | None:
    """None for a directive that sets no macro."""
    if directive.name == b"pragma" and (popped := _POPPED.match(directive.body)):
        return Macro(popped[1], None, popped[1], Span(directive.body_start, directive.end), guards, is_restored=True)
    if directive.name not in (b"define", b"undef"):
        return None
    text = masked_macro(directive.body)
    head = _HEAD.match(text)
    if head is None:
        return None
    span = Span(directive.body_start + head.end(), directive.end)
    body = text[head.end() :] if directive.name == b"define" else None
    if head["parameters"] is None:
        return Macro(head["name"], None, body, span, guards)
    names = squeeze(head["parameters"])
    parameters = names.split(b",") if names else []
    is_variadic = names.endswith(b"...")
    if is_variadic:
        parameters[-1] = parameters[-1].removesuffix(b"...") or b"__VA_ARGS__"
    return Macro(head["name"], tuple(parameters), body, span, guards, is_variadic)


def read_macros(file: Preprocessor) -> list[Macro]:
    macros = (read_macro(directive, file.build_guards_at(directive.start)) for directive in file.text.directives)
    return list(filter(None, macros))


class KnownMacros:
    """Some macros, whatever their order and guards. A name may have several definitions."""

    def __init__(self, macros: Iterable[Macro]) -> None:
        self.by_name = dict(by_key((macro.name, macro) for macro in macros if macro.body is not None))

    def __contains__(self, name: bytes) -> bool:
        return name in self.by_name

    def bodies(self, name: bytes) -> list[bytes]:
        return [macro.body or b"" for macro in self.by_name.get(name, ())]

    def words(self, written: Iterable[bytes]) -> set[bytes]:
        """The identifiers that the macros among these may expand to."""
        return closure(chain(*map(self._free_words, self.by_name.keys() & written)), self._free_words)

    def _free_words(self, name: bytes) -> list[bytes]:
        return [word for macro in self.by_name.get(name, ()) for word in macro.free_words]

    @cached_property
    def users(self) -> dict[bytes, list[bytes]]:
        """For each identifier, the macros whose bodies hold it."""
        return dict(by_key((word, macro.name) for macro in chain(*self.by_name.values()) for word in macro.free_words))

    def leading_to(self, is_wanted: Callable[[bytes], bool]) -> set[bytes]:
        """The macros that may expand to an identifier of some kind."""
        direct = [name for word in filter(is_wanted, self.users) for name in self.users[word]]
        return closure(direct, lambda name: self.users.get(name, ()))

    def are_among(self, code: bytes) -> bool:
        """Whether some word of the code is one of them."""
        return any(map(self.__contains__, WORD.findall(code)))


class MacroTable(KnownMacros):
    """The macros of one file, after those that it inherits from headers, and which of them is in force at a place."""

    def __init__(self, preprocessor: Preprocessor, inherited: Sequence[Macro] = ()) -> None:
        self._preprocessor = preprocessor
        self._budget = MAX_EXPANSION_BYTES
        self.own = read_macros(preprocessor)
        self._history = by_key((macro.name, macro) for macro in (*inherited, *self.own))
        super().__init__((*inherited, *self.own))

    def candidates(self, name: bytes, offset: int) -> list[Macro]:
        """Each #define and #undef that may be in force at `offset`, latest first."""
        macros, guards = self._history[name], self._preprocessor.guards_at(offset)
        found = []
        for macro in reversed(macros[: bisect_left(macros, offset, key=lambda macro: macro.span.start)]):
            found.append(macro)
            if not macro.is_inherited and covers(macro.guards, guards):
                break
        return found

    def definition(self, name: bytes, offset: int) -> Macro | None:
        """The one definition in force at `offset` in every configuration."""
        candidates = self.candidates(name, offset)
        if not candidates or candidates[0].body is None:
            return None
        if candidates[0].is_inherited:
            is_certain = len({(macro.parameters, macro.body) for macro in candidates}) == 1
        else:
            is_certain = covers(candidates[0].guards, self._preprocessor.guards_at(offset))
        return candidates[0] if is_certain else None

    def expand(self, macro: Macro, arguments: list[bytes], offset: int, depth: int) -> bytes | None:
        """One step of expansion; None if the arguments do not fit."""
        if not macro.accepts(arguments):
            return None
        pieces = macro.substitute(arguments, bytes)
        self._budget -= cost_of(pieces)
        if depth > MAX_EXPANSION_DEPTH or self._budget < 0:
            limits = f"{MAX_EXPANSION_DEPTH} levels or {MAX_EXPANSION_BYTES >> 20} MB"
            raise Unreadable("limit-exceeded", offset, f"macros expand past {limits}")
        return b"".join(pieces)
