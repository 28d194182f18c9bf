"""Reduces a file to what decides which classes its tables name, so that it compiles without any SDK.

Entries, declarations, macros, assertions and helpers keep their own text, and the compiler resolves them. Each probe
becomes a function that hands its table on; see support.h.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Mapping

from kregmod.cpp.outline import Namespace, Using
from kregmod.cpp.spans import Span
from kregmod.cpp.text import WORD, squeeze
from kregmod.kernels.model import Reference, Table
from kregmod.verify.skeleton.pieces import Pieces, within
from kregmod.verify.text.account import Account
from kregmod.verify.text.probes import Probe, class_name, is_specialization

_SITE = b"constexpr int %b(int kregmod_probe, kregmod::Step kregmod_step) {"
_HAND_ON = b"if (kregmod_probe == %d) return kregmod_step(kregmod_probe, kregmod::ViewOf(%b));"
_SITE_END = b"return kregmod::Absent(kregmod_probe, kregmod_step); }"
_SPECIALIZATION = (
    b"template <> constexpr kregmod::Identity %b<%b>() { return {kregmod_home, kregmod::Spelling<%b>()}; }"
)


def site_macro(wrapper: bytes, number: int) -> bytes:
    """Defined as the function that holds a probe, in the configurations that have the probe."""
    return b"%b_site_%d" % (wrapper, number)


def path_to(wrapper: bytes, namespace: Namespace, name: bytes) -> bytes:
    return b"::".join([wrapper, *filter(None, namespace), name])


class Skeleton:
    """The kernels and tables of a file, for the namespace `wrapper`."""

    def __init__(self, account: Account, wrapper: bytes, unchanged: Collection[str]) -> None:
        self._account = account
        self._source = account.source
        self._wrapper = wrapper
        self.pieces = Pieces(account.version, unchanged)
        self._bodies: dict[Span, list[int]] = {}
        self.pieces.add_directives()
        self.pieces.add_namespaces()
        for using in self._source.outline.usings:
            if not self._source.outline.body_at(using.start):
                self._add_using(using)

    def add_tables(self, probes: Mapping[int, Probe], *, with_assertions: bool) -> None:
        source = self._source
        for declaration in source.declarations:
            self.pieces.add(declaration.start, source.text.code[declaration.start : declaration.end])
        for name in source.support_names:
            if name.specialization:
                self.pieces.add(name.start, self._specialization(b"void"))
        for reference in source.references:
            self._add_reference(reference)
        for table in source.tables:
            self._add_table(table)
        for span in self._account.assertions if with_assertions else ():
            self._add_assertion(span)
        for number, probe in probes.items():
            self._add_probe(number, probe)
        for body, offsets in self._bodies.items():
            self._add_function(body, offsets)

    def _add_statement(self, offset: int, text: bytes) -> None:
        """A statement that may stand in a function, which the skeleton then needs too."""
        self.pieces.add(offset, text)
        if body := self._source.outline.body_at(offset):
            self._bodies.setdefault(body, []).append(offset)

    def _add_using(self, using: Using) -> None:
        """A namespace that neither the file nor a kernel header opens holds nothing that matters here."""
        namespace = self._source.outline.namespace_at(using.start)
        if self._account.version.lookup.knows_namespace(using.target, namespace):
            self.pieces.add(using.start, self._source.text.code[using.start : using.end])

    def _specialization(self, argument: bytes) -> bytes:
        return _SPECIALIZATION % (self._source.template, argument, argument)

    def _add_reference(self, reference: Reference) -> None:
        if reference.kernel is None:
            return
        source, start = self._source, reference.start
        name = class_name(reference.kernel)
        if reference.role == "alias":
            head = start if reference.local else source.outline.statement_start(start)
            statement = squeeze(source.text.code[head : source.text.code.find(b";", start)])
            digest = hashlib.sha256(statement).hexdigest()[:16].encode()
            self._add_statement(start, b"using %b = struct kregmod_%b;" % (name, digest))
        elif reference.role != "use":
            self._add_statement(start, b"%b %b;" % (reference.keyword, name))
            if reference.role == "definition" and not reference.local:
                self.pieces.add(start, self._specialization(name))
        elif is_specialization(source, reference):
            self.pieces.add(start, self._specialization(name))

    def _add_table(self, table: Table) -> None:
        self._add_statement(table.start, b"constexpr %b %b[%b] =" % (table.type, table.name, table.bound))
        self.pieces.add_span(table.initializer, self._source.text.code)
        self.pieces.add(table.initializer.end, b";")
        if b"constexpr" not in table.specifiers:
            size = b"sizeof(%b) / sizeof(kregmod::Entry)" % table.name
            self.pieces.add(
                table.initializer.end, b"const kregmod::Entry %b_at_run_time[%b] = {};" % (table.name, size)
            )

    def _add_assertion(self, span: Span) -> None:
        """The skeleton's tables are all constexpr, so an assertion about one that is not gets a stand-in."""

        def renamed(word: re.Match[bytes]) -> bytes:
            is_plain = False
            for table in self._account.tables_by_name.get(word[0], []):
                if table.start < span.start:  # the last of those counts
                    is_plain = b"constexpr" not in table.specifiers
            return word[0] + b"_at_run_time" if is_plain else word[0]

        self._add_statement(span.start, WORD.sub(renamed, self._source.text.code[span.start : span.end]))

    def _add_probe(self, number: int, probe: Probe) -> None:
        source, offset = self._source, probe.span.start
        statement = _HAND_ON % (number, probe.expression)
        if not probe.tables:
            single = b"constexpr kregmod::Entry kregmod_single_%d[] = {%b<%b>};"
            self._add_statement(offset, single % (number, source.template, probe.expression))
            statement = _HAND_ON % (number, b"kregmod_single_%d" % number)
        if body := source.outline.body_at(offset):
            name, namespace = _function_name(body), self._context(offset)
            self._add_statement(offset, statement)
        else:
            name, namespace = b"kregmod_site_%d" % number, source.outline.namespace_at(offset)
            self.pieces.add(offset, b" ".join([_SITE % name, statement, _SITE_END]))
        site = path_to(self._wrapper, namespace, name)
        self.pieces.add(offset, b"#define %b %b" % (site_macro(self._wrapper, number), site))

    def _context(self, offset: int) -> Namespace:
        """The namespace in which a function looks names up; for `ns::Register()` that is `ns`."""
        written_in = self._source.outline.namespace_at(offset)
        return self._account.version.lookup.function_context(self._source.function_at(offset), written_in)

    def _add_function(self, body: Span, offsets: list[int]) -> None:
        outline = self._source.outline
        branches_at = self._source.preprocessor.branches_at
        if branches_at(body.start) != branches_at(body.end):
            raise self._account.version.doubt(body.start, "an #if divides the head of the function")
        entered = self._context(offsets[0])[len(outline.namespace_at(body.start)) :]
        head, _, tail = within(entered, _SITE % _function_name(body) + b"@" + _SITE_END).partition(b"@")
        self.pieces.add(body.start, head)
        self.pieces.add(body.end - 1, tail)
        places = list(offsets)
        for using in outline.usings:
            if body.holds(using.start):
                self._add_using(using)
                places.append(using.start)
        for brace in re.compile(rb"\{").finditer(outline.structure, body.start + 1, body.end):
            block = Span(brace.start(), outline.closing[brace.start()])
            if any(map(block.holds, places)) and branches_at(block.start) == branches_at(block.end):
                self.pieces.add(block.start, b"{")
                self.pieces.add(block.end, b"}")


def _function_name(body: Span) -> bytes:
    return b"kregmod_function_%d" % body.start
