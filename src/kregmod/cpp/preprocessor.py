"""The `#if` structure of a file: which conditions guard each place."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from kregmod.cpp.limits import MAX_NESTING, Unreadable
from kregmod.cpp.text import Directive, Span, Text, show

Guards = tuple[str, ...]  # one C expression for each enclosing branch, outermost first

OPENING = frozenset({b"if", b"ifdef", b"ifndef"})
CONTINUING = frozenset({b"elif", b"elifdef", b"elifndef", b"else"})
CONDITIONAL = OPENING | CONTINUING | {b"endif"}

_DEFINED = re.compile(r"\bdefined\b\s*(?:\(\s*(\w+)\s*\)|(\w+))")


class Conditional(NamedTuple):
    directives: tuple[Directive, ...]  # from #if to #endif

    @property
    def span(self) -> Span:
        return Span(self.directives[0].start, self.directives[-1].end)

    def branches(self) -> Iterator[tuple[Directive, Span]]:
        for head, following in pairwise(self.directives):
            yield head, Span(head.end, following.start)


Branch = tuple[Directive, ...]  # the #if, and each #elif or #else up to the one that is taken


def condition_of(directive: Directive) -> str:
    """What one `#if`-like line tests, in one spelling."""
    test = show(directive.body)
    if directive.name.endswith(b"ndef"):
        return f"!defined({test})"
    if directive.name.endswith(b"def"):
        return f"defined({test})"
    return _DEFINED.sub(lambda match: f"defined({match[1] or match[2]})", test)


def _guard(branch: Branch) -> str:
    terms = [f"!({condition_of(earlier)})" for earlier in branch[:-1]]
    if branch[-1].name != b"else":
        terms.append(f"({condition_of(branch[-1])})" if terms else condition_of(branch[-1]))
    return " && ".join(terms)


def covers(outer: Guards, inner: Guards) -> bool:
    """Whether `outer` plainly holds wherever `inner` does."""
    return not outer or all(guard in inner for guard in outer)


def shared_guards(stacks: Sequence[Guards]) -> Guards:
    return tuple(guard for guard in stacks[0] if all(guard in other for other in stacks))


class Preprocessor:
    def __init__(self, text: Text) -> None:
        self.conditionals: list[Conditional] = []  # inner ones first
        self._offsets = [0]
        self._branches: list[tuple[Branch, ...]] = [()]
        self._guards: list[Guards] = [()]
        stack: tuple[Branch, ...] = ()
        guards: Guards = ()
        for directive in text.directives:
            if directive.name not in CONDITIONAL:
                continue
            branch: Branch = (directive,)
            if directive.name not in OPENING:
                if not stack:
                    raise Unreadable("unparsable", directive.start, f"#{show(directive.name)} has no #if")
                branch, stack, guards = (*stack[-1], directive), stack[:-1], guards[:-1]
            if directive.name == b"endif":
                self.conditionals.append(Conditional(branch))
            elif max(len(stack) + 1, len(branch)) > MAX_NESTING:
                raise Unreadable("limit-exceeded", directive.start, f"more than {MAX_NESTING} #if levels or branches")
            else:
                stack, guards = (*stack, branch), (*guards, _guard(branch))
            self._offsets.append(directive.end)
            self._branches.append(stack)
            self._guards.append(guards)
        if stack:
            raise Unreadable("unparsable", stack[-1][0].start, "this #if has no #endif")

    def guards_at(self, offset: int) -> Guards:
        return self._guards[bisect_right(self._offsets, offset) - 1]

    def branches_at(self, offset: int) -> tuple[Branch, ...]:
        return self._branches[bisect_right(self._offsets, offset) - 1]
