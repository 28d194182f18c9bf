"""What the rest of the tree does to the meaning of one file: its headers' macros, and the files that include it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse

from kregmod.cpp.includes import Includes
from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import (
    Namespace,
    last_call,
    scope_macro,
    show_namespace,
    starts_a_head,
    words_outside_bodies,
)
from kregmod.cpp.text import CONDITIONAL, MAX_FILE_BYTES, WORD, Directive, Unreadable, matches_from, position_in, show
from kregmod.kernels.model import Kernel, Obstacle, Table
from kregmod.kernels.names.lookup import LOCAL, Lookup
from kregmod.kernels.names.namesakes import Namesakes, Suspect
from kregmod.kernels.names.references import fixed_part
from kregmod.kernels.source import Source, kernels_in, may_hold_tables
from kregmod.messages import Finding
from kregmod.messages.engine import READING, UNREADABLE
from kregmod.workspace.memo import remembered
from kregmod.workspace.search import Needles
from kregmod.workspace.tree import HEADERS, Tree

_KEYWORDS = (b"class", b"struct", b"const", b"constexpr", b"static", b"static_assert", b"namespace")
_POSITIONS = frozenset({b"__LINE__", b"__COUNTER__"})
_PRAGMAS = frozenset({b"_Pragma", b"__pragma"})
_INTRODUCERS = frozenset({b"using", b"typedef", b"class", b"struct", b"namespace"})
_STD = re.compile(rb"namespace(?<!using namespace)\s+(?P<outer>(?:\w+\s*::\s*)*)std\s*[{=:]")  # `namespace a::std {`
_CLASS_GOES_ON = re.compile(rb"\s*(?:\{|:(?!:)|final\b)")  # after the name in its definition
_NAMES_FROM_OUTSIDE = re.compile(rb"(?:[A-Z]+_)*(?:USE|USING|NAMESPACE|NS)(?:_[A-Z]+)*")  # `USING_ACME_NAMESPACE`


class Sources:
    """Conditions are ignored: a header that any configuration includes counts."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.includes = Includes(tree)
        self._needles = Needles([*tree.config.table_words, *map(fixed_part, tree.config.class_name_macros)])
        self.namesakes = Namesakes(self.includes)

    def read(self, path: str, data: bytes) -> Source:
        """The model of a file with this content. Raises `Unreadable`."""
        config = self.tree.config
        return Source(data, config, self._headers(path, data) if may_hold_tables(data, config) else ())

    def read_headers(self, paths: Iterable[str]) -> None:
        """Providers share most of theirs. Once they are read here, no worker has to."""
        headers = [path for path in self.includes.closure(paths) if path.endswith(HEADERS)]
        self.includes.skimmed_macros(headers)
        for header in headers:
            self._about_kernels(header)
            self.includes.may_change_scope(header)

    def _headers(self, path: str, data: bytes) -> list[Source]:
        return list(filter(None, map(self._about_kernels, self.includes.reachable(path, data))))

    @remembered
    def _about_kernels(self, header: str) -> Source | None:
        return self.alone(header) if self._needles.are_in(self.includes.text_of(header)) else None

    @remembered
    def alone(self, path: str) -> Source | None:
        """The model of a file without its headers; None if it is missing or cannot be read."""
        try:
            return Source(self.includes.read(path), self.tree.config) if self.tree.exists(path) else None
        except Unreadable:
            return None

    def readable(self, paths: Iterable[str]) -> dict[str, Source]:
        """The same, of those of the files that have one."""
        return {path: source for path in paths if (source := self.alone(path))}


def read_or_report(tree: Tree, path: str) -> bytes | Finding:
    """For a file that may be rewritten."""
    if tree.real(path) is None:
        return UNREADABLE.in_file(path, "this is a link to a file outside the tree")
    try:
        return tree.read(path, MAX_FILE_BYTES + 1) or b""
    except OSError as error:
        return UNREADABLE.in_file(path, error.strerror or str(error))


def finding_of(problem: Unreadable | Obstacle, path: str, data: bytes) -> Finding:
    return READING[problem.code].at(path, position_in(data, problem.offset), problem.cause)


class Surroundings:
    def __init__(self, sources: Sources, path: str, source: Source) -> None:
        self.sources = sources
        self._includes = sources.includes
        self._path = path
        self.source = source

    @cached_property
    def headers(self) -> list[str]:
        """The files of the tree that this one includes, directly or not."""
        return self._includes.reachable(self._path, self.source.text.data)

    def headers_naming(self, word: bytes) -> list[str]:
        """Those of the headers that hold an identifier."""
        return self._includes.naming(self.headers, word)

    def models_naming(self, word: bytes) -> dict[str, Source]:
        """The same, read."""
        return self.sources.readable(self.headers_naming(word))

    def reached_by(self, includes: Iterable[Directive]) -> set[str]:
        headers = [path for include in self._includes.among(includes, self._path) for path in include.headers]
        return self._includes.closure(headers) - {self._path}

    @cached_property
    def macros(self) -> KnownMacros:
        """The macros of the file and of all its headers."""
        return self._includes.macros(self._path, self.source.text.data)

    @cached_property
    def _outer_words(self) -> list[re.Match[bytes]]:
        return list(words_outside_bodies(self.source.rest, self.source.outline))

    def macro_with_namespace(self) -> bytes | None:
        """A macro, called at namespace scope, that may open or use a namespace."""
        names = {word[0] for word in self._outer_words}
        return next(
            (name for name in sorted(self.macros.by_name.keys() & names) if b"namespace" in self.macros.words([name])),
            None,
        )

    def obstacle(self, edited: Sequence[int]) -> Obstacle | None:
        """Why the file may not mean what it seems to, or may not once it is edited at these places."""
        source = self.source
        if keyword := next(filter(source.macros.__contains__, _KEYWORDS), None):
            place = source.macros.by_name[keyword][0].span.start
            return Obstacle("hidden-scope", max(place, 0), f"`{show(keyword)}` is a macro here")
        if word := scope_macro(source.text, self._outer_words, self.macros):
            return Obstacle("hidden-scope", word.start(), f"the macro `{show(word[0])}` opens or closes a scope")
        if header := next(filter(self._includes.may_change_scope, self.headers), None):
            return Obstacle("hidden-scope", 0, f"{header}, which it includes, opens or closes a scope")
        if cause := self._includes.enclosing(self._path):
            return Obstacle("hidden-scope", min(edited, default=0), cause)
        return self.unknown_directive() or self._divided_head(edited)

    def unknown_directive(self) -> Obstacle | None:
        """An #if that an edit may turn by moving lines."""
        for directive in self.source.text.directives:
            words = WORD.findall(directive.body) if directive.name in CONDITIONAL else []
            if not _POSITIONS.isdisjoint([*words, *self.macros.words(words)]):
                return Obstacle("hidden-scope", directive.start, "this #if depends on its place in the file")
        return None

    def namesake(self, lookup: Lookup, kernel: Kernel, namespace: Namespace) -> str | None:
        """Why `class X` in a namespace may find another class, unless a declaration there comes first."""
        for place in lookup.declared.get(kernel.key, ()):
            if place.namespace not in (namespace, LOCAL):
                return f"without it, `class` might find the class of that name in {show_namespace(place.namespace)}"
        return self.unseen_namesake(kernel, namespace)

    def unseen_namesake(self, kernel: Kernel, namespace: Namespace) -> str | None:
        """The same, apart from the declarations that this file plainly has."""
        if self._unknown_names:
            return self._unknown_names
        for suspect in self._suspects:
            if suspect.namespace != namespace and suspect.may_name(kernel.signature):
                return f"{suspect.place} may have a class of that name in another namespace"
        return None

    @cached_property
    def _suspects(self) -> list[Suspect]:
        return self.sources.namesakes.suspects(self._path, self.source)

    @cached_property
    def _unknown_names(self) -> str | None:
        """Why any kernel class may be declared where it is not seen."""
        for path in (self._path, *self.headers):
            if self._includes.skim(path, self.source.text.data if path == self._path else None).has_computed_include:
                return f"a macro says which file {path} includes"
        for file in (self.source, *self.source.headers):
            arguments = b",".join({kernel.arguments for kernel in kernels_in(file)}).split(b",")
            for word in sorted(self.macros.by_name.keys() & arguments):
                if any(macro.parameters is None for macro in self.macros.by_name[word]):
                    return f"`{show(word)}` is a macro, so the names of kernel classes are not known"
        return None

    def unknown_in_function(self, lookup: Lookup, table: Table) -> Obstacle | None:
        """Why names may mean something in a table's function that the text does not show."""
        assert table.function
        source = self.source
        for word in WORD.finditer(source.rest, table.function.body.start, table.start):
            expansion = self.macros.words([word[0]]) | ({word[0]} & _PRAGMAS)
            is_foreign = word[0] not in self.macros and _NAMES_FROM_OUTSIDE.fullmatch(word[0])
            if is_foreign or expansion & (_PRAGMAS | _INTRODUCERS):
                return Obstacle("local-name", word.start(), f"`{show(word[0])}` may bring names into the function")
        context, classes = lookup.context(table), lookup.classes_of(table)
        if classes and not table.function.in_class and self._homes_of_class(classes[0]) != {context}:
            cause = f"`{show(classes[0])}` is not plainly a class of {show_namespace(context)}"
            return Obstacle("local-name", table.function.item.start, cause)
        return None

    def _homes_of_class(self, name: bytes) -> set[Namespace]:
        homes = set()
        for file in (self.source, *self.models_naming(name).values()):
            code = file.text.code
            for offset in filterfalse(file.outline.body_at, file.mentions(name)):
                head = WORD.findall(code, file.outline.statement_start(offset), offset)
                if {b"class", b"struct"} & set(head) and _CLASS_GOES_ON.match(code, offset + len(name)):
                    homes.add(file.namespace_at(offset))
        return homes

    def _divided_head(self, offsets: Sequence[int]) -> Obstacle | None:
        """New code must not come between a function and a header's macro that starts its head."""
        text, outline = self.source.text, self.source.outline
        for end in map(text.previous_code, filterfalse(outline.body_at, offsets)):
            if end and text.code[end - 1] not in b";{}":
                name = last_call(text.code[outline.statement_start(end - 1) : end])
                if starts_a_head(self.macros, name):
                    return Obstacle(
                        "unclear-head", end - 1, f"the macro `{show(name)}` above the function is part of its head"
                    )
        return None


def hiding_std(includes: Includes, paths: Sequence[str], namespace: Namespace) -> str | None:
    """One of the files that has a `std` of its own in a namespace that is in sight of this one."""
    for path in [path for path in paths if any(matches_from(b"namespace", _STD, includes.text_of(path)))]:
        with suppress(Unreadable):  # as good as a header outside the tree
            for found in _STD.finditer(includes.parse(path).text.code):
                home = [*includes.outline(path).namespace_at(found.start()), *WORD.findall(found["outer"])]
                opened = re.compile(rb"(?:using|inline)\s+namespace\s[\w\s:]*?\b%b\b" % b"".join(home[-1:]))
                if home and ({b"", *namespace} >= set(home) or any(map(opened.search, map(includes.text_of, paths)))):
                    return path
    return None
