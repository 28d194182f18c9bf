"""Expands macros as the C preprocessor does, in text whose comments and strings are blank."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from operator import itemgetter
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, all_of, can_hold, joined
from kregmod.cpp.includes import Includes
from kregmod.cpp.macros import PAINT, Macro, cost_of
from kregmod.cpp.preprocessor import Conditional, Preprocessor
from kregmod.cpp.text import WORD, Span, Unreadable, blanked, one_line
from kregmod.cpp.tokens import call_arguments

_NAME = re.compile(rb'"[\w.]*"|\w+%b?' % PAINT)
_ENDING = re.compile(rb"\s*\Z")
_MOST_NESTED_ARGUMENTS = 100
_MOST_VARIANTS = 256
_WORD_OR_CALL = re.compile(rb"(?P<name>\w+)(?P<opening>\s*\()?")
_MOST_BRANCH_CHOICES = 64
LIMIT_EXCEEDED = "limit-exceeded"


class ExpansionError(Unreadable):
    """A compiler would reject the text, or it needs more of the preprocessor than is here."""

    def __init__(self, cause: str, code: str = "unparsable") -> None:
        super().__init__(code, 0, cause)


@dataclass
class _Context:
    """Text that is being scanned: what was given, or the replacement of one macro."""

    text: bytes
    macro: bytes = b""
    position: int = 0


class Expander:
    """`budget` bounds the bytes of all its expansions together.

    An argument for which `is_inert` holds is passed on unexpanded, which saves the work if it is dropped later.
    After an expansion, `calls` has the arguments of each outermost call of a `watched` macro.
    """

    def __init__(
        self, budget: int, is_inert: Callable[[bytes], bool] | None = None, watched: Set[bytes] = frozenset()
    ) -> None:
        self._watched = watched
        self.budget = budget
        self._is_inert = is_inert

    def expand(self, text: bytes, find: Callable[[bytes], Macro | None]) -> bytes:
        """`find` gives the macro of a name, if there is one."""
        self._find = find
        self._active: set[bytes] = set()
        self._nesting = 0
        self.calls: list[list[bytes]] = []
        return self._scan(text).replace(PAINT, b"")

    def _scan(self, text: bytes) -> bytes:
        output: list[bytes] = []
        stack = [_Context(text)]
        while stack:
            macro = self._next_macro(stack[-1], output)
            if macro is None:
                self._active.discard(stack.pop().macro)
                output.append(b" ")  # what follows is another token
                continue
            if macro.is_restored:
                raise ExpansionError(f"`#pragma pop_macro` decides what {macro.name.decode()} means")
            arguments = [] if macro.parameters is None else self._take_arguments(macro, stack)
            if arguments is None:
                output.append(macro.name + b" ")
                continue
            if macro.name in self._watched and self._active.isdisjoint(self._watched):
                self.calls.append(arguments)
            pieces = macro.substitute(arguments, self._expand_argument)
            self._spend(cost_of(pieces))
            self._active.add(macro.name)
            stack.append(_Context(b"".join(pieces), macro.name))
        return b"".join(output)

    def _next_macro(self, context: _Context, output: list[bytes]) -> Macro | None:
        """Moves past the next name that can expand, and puts what lies before it in the output."""
        text = context.text
        for word in _NAME.finditer(text, context.position):
            macro = self._find(word[0])
            if macro is None:
                continue
            output.append(text[context.position : word.start()])
            context.position = word.end()
            if macro.name not in self._active:
                return macro
            output.append(macro.name + PAINT)
        output.append(text[context.position :])
        return None

    def _take_arguments(self, macro: Macro, stack: list[_Context]) -> list[bytes] | None:
        # A name at the end of a replacement takes its arguments from the text that follows that call.
        while len(stack) > 1 and _ENDING.match(stack[-1].text, stack[-1].position):
            self._active.discard(stack.pop().macro)
        context = stack[-1]
        call = call_arguments(context.text, context.position)
        if call is None:
            return None
        arguments, context.position = call
        if not macro.accepts(arguments):
            raise ExpansionError(f"{macro.name.decode()} does not take {len(arguments)} arguments")
        return arguments

    def _expand_argument(self, argument: bytes) -> bytes:
        if argument.replace(b"_", b"").isalnum():
            if self._find(argument) is None:
                return argument
        elif self._is_inert and self._is_inert(argument):
            return argument
        self._nesting += 1
        if self._nesting > _MOST_NESTED_ARGUMENTS:
            raise ExpansionError(
                f"macro calls nest more than {_MOST_NESTED_ARGUMENTS} deep in arguments", LIMIT_EXCEEDED
            )
        expanded = self._scan(argument).strip()
        self._nesting -= 1
        return expanded

    def _spend(self, cost: int) -> None:
        self.budget -= cost
        if self.budget < 0:
            raise ExpansionError("macros expand without bounds", LIMIT_EXCEEDED)


class Variant(NamedTuple):
    """An expansion, and what must hold for it besides the guards of the call."""

    text: bytes
    guards: Guards
    calls: Sequence[list[bytes]] = ()  # as the expander watched them


class _Option(NamedTuple):
    define: Macro | None
    guards: Guards


@dataclass
class _Fork(Exception):
    """The meaning of a name depends on the configuration."""

    name: bytes
    options: list[_Option]


class Variants:
    """Expands text under some guards, once for each way in which its macros can be defined there."""

    def __init__(self, expander: Expander, history: Callable[[bytes], list[Macro]], guards: Guards) -> None:
        self._expander = expander
        self._history = history
        self._guards = guards
        self._certain: dict[bytes, Macro | None] = {}
        self._chosen: dict[bytes, Macro | None] = {}

    def expand(self, text: bytes) -> list[Variant]:
        variants = []
        pending: list[tuple[dict[bytes, Macro | None], Guards]] = [({}, ())]
        while pending:
            self._chosen, guards = pending.pop()
            try:
                variants.append(Variant(self._expander.expand(text, self._find), guards, self._expander.calls))
            except _Fork as fork:
                for define, needed in fork.options:
                    if can_hold(self._guards + guards + needed):
                        pending.append((self._chosen | {fork.name: define}, joined(guards, needed)))
            if len(variants) + len(pending) > _MOST_VARIANTS:
                raise ExpansionError(f"its macros can be defined in more than {_MOST_VARIANTS} ways", LIMIT_EXCEEDED)
        return variants

    def _find(self, name: bytes) -> Macro | None:
        if name in self._certain:
            return self._certain[name]
        if name in self._chosen:
            return self._chosen[name]
        options = self._options(name)
        if len(options) > 1:
            raise _Fork(name, options)
        self._certain[name] = options[0].define if options else None
        return self._certain[name]

    def _options(self, name: bytes) -> list[_Option]:
        options: list[_Option] = []
        later: list[Guards] = []
        given = (*self._guards, f"!defined({name.decode()})", f"defined({name.decode()})")  # these hold anyway
        for define in [*reversed(self._history(name)), None]:
            needed = tuple(guard for guard in define.guards if guard not in given) if define else ()
            guards = needed
            for overriding in later:
                if can_hold(self._guards + needed + overriding):
                    guards += (f"!({all_of(overriding)})",)
            if can_hold(self._guards + guards):
                options.append(_Option(define if define and define.body is not None else None, guards))
            if not needed:
                break
            later.append(needed)
        return options


def calls_with(code: bytes, bodies: Sequence[Span], names: Set[bytes]) -> Iterator[Span]:
    """Each of these names outside the bodies, with its arguments; or the call that has one among its arguments."""
    position = 0
    for body in (*bodies, Span(len(code), len(code))):
        stop = body.start
        if position < stop and _holds_a_name(code, position, stop, names):
            while word := _WORD_OR_CALL.search(code, position, stop):
                position = word.end()
                if word["opening"]:
                    position = _end_of_arguments(code, word.end("name"))
                if word["name"] in names or _holds_a_name(code, word.end(), position, names):
                    yield Span(word.start(), position)
        position = max(position, body.end)


def _holds_a_name(code: bytes, start: int, end: int, names: Set[bytes]) -> bool:
    return not names.isdisjoint(WORD.findall(one_line(code[start:end])))


def _end_of_arguments(code: bytes, offset: int) -> int:
    """In `PICK(a)(b)`, the second list may be that of the macro that the first picks."""
    try:
        while call := call_arguments(code, offset):
            offset = call.end
    except Unreadable:
        return len(code)
    return offset


def spellings(code: bytes, call: Span, preprocessor: Preprocessor) -> list[Variant]:
    """The text of a call, once for each choice among the branches of the #ifs in its arguments."""
    inside = preprocessor.conditionals if preprocessor.text.directives_in(*call) else []
    choices = [_branches(item, preprocessor) for item in sorted(inside) if all(map(call.holds, item.span))]
    if prod(map(len, choices)) > _MOST_BRANCH_CHOICES:
        raise ExpansionError("its arguments hold too many #ifs")
    found = []
    for choice in product(*choices):
        hidden = [(start - call.start, end - call.start) for _, spans in choice for start, end in spans]
        found.append(Variant(blanked(call.of(code), hidden), joined((), tuple(guard for guard, _ in choice))))
    return found


def _branches(conditional: Conditional, preprocessor: Preprocessor) -> list[tuple[str, list[Span]]]:
    """For each way through an #if, its guard and the branches that it leaves out."""
    bodies = [body for _, body in conditional.branches()]
    ways = [(preprocessor.guards_at(body.start)[-1], [other for other in bodies if other != body]) for body in bodies]
    if conditional.directives[-2].name != b"else":
        ways.append((all_of(tuple(f"!({guard})" for guard, _ in ways)), bodies))
    return ways


class _Included(NamedTuple):
    order: int
    path: str
    guards: Guards


def under_guards(define: Macro, outer: Guards) -> Macro:
    """The #define of a file that is included under these guards."""
    return replace(define, guards=joined(outer, define.guards)) if outer else define


class MacroScope:
    """Is told a file's directives in their order. A header is parsed only when one of its macros is asked for."""

    def __init__(self, includes: Includes) -> None:
        self._includes = includes
        self._order = 0
        self._own: dict[bytes, list[tuple[int, Macro]]] = defaultdict(list)
        self._included: list[_Included] = []
        self._inherited: dict[bytes, list[tuple[int, Macro]]] = {}

    def define(self, define: Macro) -> None:
        self._order += 1
        if not define.guards:  # it hides all before it
            self._own[define.name].clear()
        self._own[define.name].append((self._order, define))

    def include(self, path: str, guards: Guards) -> None:
        self._order += 1
        self._included.append(_Included(self._order, path, guards))
        self._inherited.clear()

    def history(self, name: bytes) -> list[Macro]:
        """Each #define and #undef of the name so far, the latest last."""
        if name not in self._own and name not in self._includes.definers:
            return []
        if name not in self._inherited:
            self._inherited[name] = self._from_headers(name)
        history: list[Macro] = []
        for _, define in sorted(self._inherited[name] + self._own[name], key=itemgetter(0)):
            is_default = f"!defined({name.decode()})" in define.guards
            is_defined_for_certain = bool(history) and history[-1].body is not None and not history[-1].guards
            if not (is_default and is_defined_for_certain):
                history.append(define)
        return history

    def _from_headers(self, name: bytes) -> list[tuple[int, Macro]]:
        visible = []
        for header in sorted(self._includes.definers.get(name, ())):
            for included in self._included:
                if header in self._includes.below(included.path):
                    visible.append(included._replace(path=header, guards=()))
                    break
        if len(visible) > 1:  # only then do the order and the guards of the includes decide anything
            visible = list(self._in_order({header.path for header in visible}))
        return [
            (order, under_guards(define, guards))
            for order, header, guards in visible
            for define in self._includes.macros_in(header)
            if define.name == name
        ]

    def _in_order(self, wanted: set[str]) -> Iterator[_Included]:
        """The wanted headers as the preprocessor finishes them, each with the guards of the way to it."""
        seen: dict[str, Guards] = {}
        pending = [(included, False) for included in reversed(self._included)]
        while pending:
            included, is_finished = pending.pop()
            if is_finished:
                yield included
            elif wanted.isdisjoint(self._includes.below(included.path)):
                continue
            elif included.path not in seen or set(included.guards) < set(seen[included.path]):
                seen[included.path] = included.guards
                if included.path in wanted:
                    pending.append((included, True))
                pending += [(inner, False) for inner in reversed(self._includes_of(included))]

    def _includes_of(self, header: _Included) -> list[_Included]:
        return [
            _Included(header.order, path, joined(header.guards, guards))
            for include, guards in self._includes.guarded_includes(header.path)
            for path in include.headers
        ]
