"""Joins the skeletons of two versions into one program, which compiles only if they agree."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kregmod.cpp.conditions import IDENTIFIER, Values
from kregmod.cpp.includes import skim_macros
from kregmod.cpp.outline import Namespace
from kregmod.cpp.tokens import texts
from kregmod.kernels.chains import ELEMENT_TYPES, Chain, canonical_type, is_type_pointer
from kregmod.verify.helpers import LIBRARY, LIBRARY_NAME, Item, names_of
from kregmod.verify.parts import MigratedParts, UsagePair, Version
from kregmod.verify.skeleton.tables import (
    Pieces,
    Skeleton,
    describes_compiler,
    path_to,
    prelude,
    setting_name,
    site_macro,
)
from kregmod.workspace.settings import Config

_SHAPES = ("{}", "sparse_tensor({})", "seq({})", "optional({})", "optional(seq({}))", "map(int64,{})", "map(string,{})")
# Position 0 is the null type, and the others follow `kregmod_types`.
_SAME_ANSWERS = b"""
#if defined(%(old)b) && defined(%(new)b)
constexpr int kregmod_first_other_answer_%(number)d() {
  if (%(old)b(nullptr) != %(new)b(nullptr)) return 0;
  int position = 0;
  for (const char* name : kregmod_types) {
    const kregmod::String type(name);
    ++position;
    if (%(old)b(&type) != %(new)b(&type)) return position;
  }
  return kregmod::kSame;
}
kregmod_differs<%(number)d, kregmod_first_other_answer_%(number)d()> kregmod_same_%(number)d;
#endif
"""
OLD = b"kregmod_old"
NEW = b"kregmod_new"
SUPPORT = Path(__file__).with_name("support.h").read_bytes()
_NO_LIBRARY = Path(__file__).with_name("library.h").read_bytes()
_UNQUALIFIED = frozenset({b"size_t", b"DataType", b"gsl"})
_CAPITALIZED = re.compile(rb"[A-Z].")
_TEMPLATE_PARAMETER = re.compile(rb"\b(?:typename|class) (\w+)")
_STRING = b"""
namespace kregmod {
struct String : std::string_view { constexpr explicit String(const char* text) : std::string_view(text) {} };
}
namespace ONNX_NAMESPACE { using DataType = const kregmod::String*; }
using ONNX_NAMESPACE::DataType;
"""
_GLOBAL_NAME = re.compile(rb"(?<![\w>:])::(?=\w)")  # the first :: of `::onnxruntime::table`
_COMPARISON = b"""
#ifndef %(old)b
#define %(old)b kregmod::Absent
#endif
#ifndef %(new)b
#define %(new)b kregmod::Absent
#endif
kregmod_differs<%(number)d, kregmod::Compare(%(number)d, %(old)b, %(new)b)> kregmod_same_%(number)d;
"""


class TestPair(NamedTuple):
    before: Chain
    after: Chain


def changed_tests(before: MigratedParts, after: MigratedParts) -> list[TestPair]:
    """The tests that ask in another way, or whose policy changed. The other code tells whether they correspond."""
    if [test.operand for test in before.tests] != [test.operand for test in after.tests]:
        return []
    same_policies = before.policy_code == after.policy_code
    return [
        TestPair(old, new)
        for old, new in zip(before.tests, after.tests, strict=True)
        if before.written(old) != after.written(new) or (new.predicates and not same_policies)
    ]


def add_test(pieces: Pieces, parts: MigratedParts, wrapper: bytes, number: int, test: Chain) -> None:
    """Defines a function that answers as the test does, just above the function that holds the test."""
    source = parts.source
    if not test.is_pure:
        raise parts.version.doubt(test.start, "the operand of this test may have side effects")
    if not is_type_pointer(parts.version.surroundings, test.operand, test.start):
        raise parts.version.doubt(test.start, "the operand of this test is not known to be a `DataType`")
    terms = [predicate + b"(type)" for predicate in test.predicates]
    for literal in test.literals:
        name = canonical_type(literal, source.config.extra_element_types)
        if name is None:
            raise parts.version.doubt(test.start, f'ONNX has no type "{literal}"')
        terms.append(b'(type != nullptr && *type == "%b")' % name.encode())
    answer = b" || ".join(terms)
    function = b"kregmod_test_%d" % number
    pieces.add(test.start, b"constexpr bool %b(const std::string* type) { return %b; }" % (function, answer))
    site = path_to(wrapper, source.outline.namespace_at(test.start), function)
    pieces.add(test.start, b"#define %b %b" % (site_macro(wrapper, number), site))


def type_names(config: Config, pairs: Sequence[TestPair], helpers: Iterable[Item]) -> list[str]:
    """What both are asked about: ONNX's types, and each text that either of them mentions."""
    elements = sorted(ELEMENT_TYPES.union(config.extra_element_types))
    written = [literal for pair in pairs for test in pair for literal in test.literals]
    written += [shape.format(element) for element in elements for shape in _SHAPES]
    names = [canonical_type(name, config.extra_element_types) or name for name in written]
    tokens = [text for item in helpers if not item.is_assertion for text in texts(item.tokens)]
    names += [text.split(b'"')[1].decode(errors="replace") for text in tokens if text.startswith(b'"')]
    return list(dict.fromkeys(names))


class Program:
    """The usages are numbered from 0, and the tests follow them."""

    def __init__(
        self, before: MigratedParts, after: MigratedParts, usages: Sequence[UsagePair], tests: Sequence[TestPair]
    ) -> None:
        self.before = before
        self.after = after
        self.usages = usages
        self.tests = tests
        self.helpers = {before: self._helpers(before), after: self._helpers(after)}
        self._homes: dict[Namespace, int] = {}
        self._unchanged = set(map(bytes.decode, before.version.macro_names | after.version.macro_names))
        items = [item for files in self.helpers.values() for items in files.values() for item in items]
        self.type_names = type_names(after.source.config, tests, items) if tests else []
        self._words = {b"string"} if tests else set()
        for item in items:
            self._words.update(LIBRARY_NAME.findall(item.text), item.words & _UNQUALIFIED)
        for parts in (before, after):
            for span in parts.assertions:
                self._words.update(LIBRARY_NAME.findall(parts.source.text.code, *span))
        if self._words & {b"string", b"DataType"}:  # their stand-in is made of one
            self._words.add(b"string_view")
        self._skeletons = {before: self._skeleton(before, 0), after: self._skeleton(after, 1)}

    def comparison(self, values: Values) -> bytes:
        parts = [self._start(b"constexpr"), *(self._configured(text, values) for text in self._skeletons.values())]
        parts.append(b'#line 1 "comparison"')
        if self.tests:
            parts.append(b"constexpr const char* kregmod_types[] = {%b};" % json.dumps(self.type_names)[1:-1].encode())
        for number, form in enumerate([_COMPARISON] * len(self.usages) + [_SAME_ANSWERS] * len(self.tests)):
            parts.append(form % {b"number": number, b"old": site_macro(OLD, number), b"new": site_macro(NEW, number)})
        return b"\n".join(parts)

    def alone(self, parts: MigratedParts, values: Values) -> bytes:
        """One version as it is written, to see whether it compiles at all."""
        skeleton = self._skeletons[parts].replace(b"constexpr bool kregmod_test_", b"bool kregmod_test_")
        return b"\n".join([self._start(b""), self._configured(skeleton, values)])

    def lacks_declarations(self) -> bool:
        """Whether a current helper names a type or macro of other headers, which a skeleton leaves out."""
        source = self.after.source
        known = {source.template, source.table_type}
        named: set[bytes] = set()
        for file, items in self.helpers[self.after].items():
            known |= file.macro_names
            for item in items:
                known.add(item.name)
                known.update(_TEMPLATE_PARAMETER.findall(b" ".join(item.outside)))
                named.update(filter(_CAPITALIZED.match, item.words))
        return bool(named - known)

    def _helpers(self, parts: MigratedParts) -> dict[Version, list[Item]]:
        names = parts.validators | names_of(parts.own_helpers)
        if self.tests:
            names |= parts.predicates
        found = parts.helpers_for(names)
        for header in parts.helper_headers.values():
            if header in found or header in parts.changed_helpers():
                found[header] = header.items
        return found

    def _start(self, constexpr: bytes) -> bytes:
        lines = [SUPPORT, b"#define KREGMOD_CONSTEXPR " + constexpr]
        if self._words:
            lines += [b"#if __has_include(<cstddef>)", b"#include <cstddef>"]
            # Only what the helpers use: the headers take longer to compile than most tables.
            for header, names in LIBRARY.items():
                if header != "string" and not self._words.isdisjoint(names):
                    lines.append(b"#include <%b>" % header.encode())
            lines += [b"#else", _NO_LIBRARY, b"#endif", b"using std::size_t;"]
        if b"string_view" in self._words:
            lines.append(_STRING)
        if {b"gsl", b"span"} <= self._words:
            lines.append(b"namespace gsl { using std::span; }")
        return b"\n".join(lines)

    def _configured(self, skeleton: bytes, values: Values) -> bytes:
        """A skeleton between its settings and the end of its macros, so that none reaches the other version."""
        text = b"".join(
            b"#define %b %d\n" % (setting_name(name, self._unchanged).encode(), value)
            for name, value in values.items()
            if value is not None
        )
        text += skeleton
        defined = sorted({macro.name for macro in skim_macros(text)})
        return text + b"".join(b"#undef %b\n" % name for name in defined if not name.startswith(b"kregmod_"))

    def _skeleton(self, parts: MigratedParts, side: int) -> bytes:
        """`side` is the version's place in each pair."""
        wrapper = (OLD, NEW)[side]
        skeleton = Skeleton(parts, wrapper, self._unchanged)
        if parts.source.tables:
            skeleton.add_tables([pair[side] for pair in self.usages])
        for number, pair in enumerate(self.tests, start=len(self.usages)):
            add_test(skeleton.pieces, parts, wrapper, number, pair[side])
        for number, (file, items) in enumerate(self.helpers[parts].items()):
            if file is parts.version:
                skeleton.pieces.add_helpers(items)
            else:
                self._add_header(skeleton.pieces, parts.version, file, items, number)
        text = b"\n".join([*prelude(parts.version, self._homes), skeleton.pieces.text()])
        string = b"using string = kregmod::String;" if b"string_view" in self._words else b""
        opening = b"namespace std {}\nnamespace %b { namespace std { using namespace ::std; %b }\n" % (wrapper, string)
        return opening + _GLOBAL_NAME.sub(b"::%b::" % wrapper, text) + b"}\n"

    def _add_header(self, pieces: Pieces, includer: Version, header: Version, items: list[Item], number: int) -> None:
        """Puts the header's helpers at the first #include that leads to it in the configuration."""
        unchanged = self._unchanged | set(map(bytes.decode, header.macro_names))
        for directive in header.text.directives:
            unchanged.update(filter(describes_compiler, IDENTIFIER.findall(directive.body.decode(errors="replace"))))
        inner = Pieces(header, unchanged)
        inner.add_helpers(items)
        text = b"#ifndef KREGMOD_HEADER_%d\n#define KREGMOD_HEADER_%d\n%b#endif" % (number, number, inner.text())
        includes = includer.side.includes
        for include in includer.includes:
            if header.path in includes.closure(include.headers):
                pieces.add(include.directive.start, text)
