"""The `#if` structure of a file: which conditions guard each place."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.text import CONDITIONAL, MAX_NESTING, OPENING, WORD, Directive, Span, Text, Unreadable, show
from kregmod.cpp.tokens import Token, split_tokens, texts, tokens_at

# `defined ( A )`, `defined A`
_DEFINED = re.compile(
    r"""
    \bdefined\b \s*
    (?: \( \s* (?P<bracketed>\w+) \s* \) | (?P<bare>\w+) )
    """,
    re.VERBOSE,
)
Branch = tuple[Directive, ...]  # the #if, and each #elif or #else up to the one that is taken
_FUNCTION_LIKE = re.compile(rb"\s*\w+\(")


class Conditional(NamedTuple):
    directives: tuple[Directive, ...]  # from #if to #endif

    @property
    def span(self) -> Span:
        return Span(self.directives[0].start, self.directives[-1].end)

    def branches(self) -> Iterator[tuple[Directive, Span]]:
        for head, following in pairwise(self.directives):
            yield head, Span(head.end, following.start)


def condition_of(directive: Directive) -> str:
    """What one `#if`-like line tests, in one spelling."""
    test = show(directive.body)
    if directive.name.endswith(b"ndef"):
        return f"!defined({test})"
    if directive.name.endswith(b"def"):
        return f"defined({test})"
    return _DEFINED.sub(lambda match: f"defined({match['bracketed'] or match['bare']})", test)


def _guard(branch: Branch) -> str:
    """The condition under which the last of these directives is the one taken."""
    *earlier, taken = branch
    if not earlier:
        return condition_of(taken)
    terms = [f"!({condition_of(directive)})" for directive in earlier]
    if taken.name != b"else":
        terms.append(f"({condition_of(taken)})")
    return " && ".join(terms)


class Preprocessor:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.conditionals: list[Conditional] = []  # inner ones first
        # From each of the offsets on, the branches and the guards with the same index hold.
        self._offsets = [0]
        self._branches: list[tuple[Branch, ...]] = [()]
        self._guards: list[Guards] = [()]
        for directive in text.directives:
            if directive.name in CONDITIONAL:
                self._follow(directive)
        if unclosed := self._branches[-1]:
            raise Unreadable("unparsable", unclosed[-1][0].start, "this #if has no #endif")

    def _follow(self, directive: Directive) -> None:
        stack = list(self._branches[-1])
        if directive.name in OPENING:
            branch: Branch = (directive,)
        elif stack:
            branch = (*stack.pop(), directive)
        else:
            raise Unreadable("unparsable", directive.start, f"#{show(directive.name)} has no #if")
        if directive.name == b"endif":
            self.conditionals.append(Conditional(branch))
        elif len(stack) >= MAX_NESTING or len(branch) > MAX_NESTING:
            raise Unreadable("limit-exceeded", directive.start, f"more than {MAX_NESTING} #if levels or branches")
        else:
            stack.append(branch)
        self._offsets.append(directive.end)
        self._branches.append(tuple(stack))
        self._guards.append(tuple(map(_guard, stack)))

    def guards_at(self, offset: int) -> Guards:
        return self._guards[bisect_right(self._offsets, offset) - 1]

    def branches_at(self, offset: int) -> tuple[Branch, ...]:
        return self._branches[bisect_right(self._offsets, offset) - 1]

    @cached_property
    def include_guard(self) -> Conditional | None:
        """The `#ifndef X` that `#define X` follows, if it encloses the whole file."""
        text = self.text
        match [directive for directive in text.directives if directive.name != b"pragma"]:
            case [first, second, *_, last] if second.name == b"define" and self.conditionals:
                outer, tested = self.conditionals[-1], f"!defined({second.macro.decode()})"
                is_whole = text.next_code(0) >= first.start and text.next_code(last.end) == len(text.data)
                if is_whole and outer.directives == (first, last) and condition_of(first) == tested:
                    return outer
        return None

    def build_guards_at(self, offset: int) -> Guards:
        """The guards that depend on the build: all but an include guard."""
        guards = self.guards_at(offset)
        return guards[1:] if self.include_guard else guards

    def second_test(self) -> Directive | None:
        """An #if that tests a macro again, which the file has changed since a test that decided something else."""
        tested: set[bytes] = set()
        changed: set[bytes] = set()
        defaults = {
            item.directives[0] for item in self.conditionals if item == self.include_guard or self._sets_only(item)
        }
        for directive in self.text.directives:
            changed |= tested & {directive.macro}
            words = WORD.findall(directive.body) if directive.name in CONDITIONAL else []
            if changed.intersection(words):
                return directive
            if directive not in defaults:
                tested.update(words)
        return None

    def _sets_only(self, conditional: Conditional) -> bool:
        """As in `#ifndef A`, `#define A 1`, `#endif`."""
        head, *others = self.text.directives_in(*conditional.span)
        is_default = {item.macro for item in others} <= {b"", *WORD.findall(head.body)}
        return is_default and self.text.next_code(head.start) >= conditional.span.end


def directive_token(text: Text, directive: Directive) -> Token:
    """A whole directive as one token. `#ifdef A` and `#if defined(A)` give the same."""
    if directive.name in (b"else", b"endif"):
        return Token(b"#" + directive.name, directive.start)
    if directive.name in CONDITIONAL:
        keyword = b"#if" if directive.name in OPENING else b"#elif"
        condition = split_tokens(condition_of(directive).encode())
        return Token(b" ".join([keyword, *condition]), directive.start)
    parts = texts(tokens_at(text, directive.body, directive.body_start))
    if directive.name == b"define" and _FUNCTION_LIKE.match(directive.body):
        parts[:2] = [parts[0] + b"("]
    return Token(b" ".join([b"#" + directive.name, *parts]), directive.start)
