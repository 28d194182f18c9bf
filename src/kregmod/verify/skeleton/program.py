"""Joins the skeletons of two versions into one program, which compiles only if they agree."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kregmod.cpp.expressions import IDENTIFIER, Values
from kregmod.cpp.includes import skim_macros
from kregmod.cpp.outline import Namespace
from kregmod.cpp.tokens import texts
from kregmod.verify.skeleton import policies
from kregmod.verify.skeleton.pieces import Pieces, describes_compiler, setting_name
from kregmod.verify.skeleton.policies import TestPair
from kregmod.verify.skeleton.stand_ins import prelude
from kregmod.verify.skeleton.tables import Skeleton, site_macro
from kregmod.verify.text.account import Account
from kregmod.verify.text.items import Item
from kregmod.verify.text.probes import Probe, ProbePair
from kregmod.verify.text.versions import Version

OLD = b"kregmod_old"
NEW = b"kregmod_new"
SUPPORT = Path(__file__).with_name("support.h").read_bytes()
_LIBRARY = Path(__file__).with_name("library.h").read_bytes()

# Only what the helpers use is included: the headers take longer to compile than most tables.
_HEADERS_BY_WORD = {
    b"array": (b"array", b"to_array"),
    b"string_view": (b"string_view", b"string", b"DataType"),
    b"algorithm": (b"find", b"find_if", b"any_of", b"all_of", b"none_of", b"count", b"binary_search", b"is_sorted"),
    b"iterator": (b"begin", b"end", b"size"),
    b"span": (b"span",),
    b"type_traits": (b"is_same", b"is_same_v", b"type_identity_t", b"remove_cv_t", b"remove_reference_t", b"decay_t"),
    b"cstdint": (b"int32_t", b"int64_t", b"uint32_t", b"uint64_t"),
}
_LIBRARY_NAME = re.compile(rb"\b(?:std|gsl)\s*::\s*(?:ranges\s*::\s*)?(\w+)")  # std::ranges::find gives find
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


class Program:
    """The probes are numbered from 0, and the tests follow them."""

    def __init__(self, before: Account, after: Account, probes: Sequence[ProbePair], tests: Sequence[TestPair]) -> None:
        self.before = before
        self.after = after
        self.probes = probes
        self.tests = tests
        self.helpers = {before: self._helpers(before), after: self._helpers(after)}
        self._homes: dict[Namespace, int] = {}
        self._unchanged = set(map(bytes.decode, before.version.macro_names | after.version.macro_names))
        items = [*self._items(before), *self._items(after)]
        self.type_names = policies.type_names(after.source.config, tests, items) if tests else []
        self._words = {b"string"} if tests else set()
        for item in items:
            self._words.update(_LIBRARY_NAME.findall(b" ".join(texts(item.tokens))), item.words & _UNQUALIFIED)
        for account in (before, after):
            for span in account.assertions:
                self._words.update(_LIBRARY_NAME.findall(account.source.text.code, *span))
        self._old = self._skeleton(before, OLD, with_assertions=False)
        self._new = self._skeleton(after, NEW, with_assertions=True)

    def comparison(self, values: Values) -> bytes:
        parts = [self._start(b"constexpr"), self._configured(self._old, values), self._configured(self._new, values)]
        parts.append(b'#line 1 "comparison"')
        for number in range(len(self.probes)):
            sites = {b"number": number, b"old": site_macro(OLD, number), b"new": site_macro(NEW, number)}
            parts.append(_COMPARISON % sites)
        if self.tests:
            parts.append(policies.type_list(self.type_names))
        for number, _ in enumerate(self.tests, start=len(self.probes)):
            parts.append(policies.comparison(number, site_macro(OLD, number), site_macro(NEW, number)))
        return b"\n".join(parts)

    def alone(self, account: Account, values: Values) -> bytes:
        """One version as it is written, to see whether it compiles at all."""
        skeleton = self._skeleton(account, OLD if account is self.before else NEW, with_assertions=True)
        skeleton = skeleton.replace(b"constexpr bool kregmod_test_", b"bool kregmod_test_")
        return b"\n".join([self._start(b""), self._configured(skeleton, values)])

    def test_at(self, number: int) -> TestPair | None:
        """None for the number of a probe."""
        index = number - len(self.probes)
        return self.tests[index] if index >= 0 else None

    def lacks_declarations(self) -> bool:
        """Whether a current helper names a type or macro of the tree's other headers, which a skeleton leaves out."""
        source = self.after.source
        known = {source.template, source.table_type}
        named: set[bytes] = set()
        for file, items in self.helpers[self.after].items():
            known |= file.macro_names
            for item in items:
                known.add(item.name)
                known.update(_TEMPLATE_PARAMETER.findall(b" ".join(item.outside)))
                named.update(filter(_CAPITALIZED.match, item.words))
        if self.after.version.is_header:  # it may count on what its includers have
            return bool(named - known)
        headers = set()
        for word in named - known:
            headers.update(self.after.version.headers_naming(word))
        for file in self.helpers[self.after]:
            headers.discard(file.path)
        return bool(headers)

    def _helpers(self, account: Account) -> dict[Version, list[Item]]:
        names = account.validators | account.own_names
        if self.tests:
            names |= account.predicates
        found = account.helpers_for(names)
        for header in account.check_headers.values():
            if header in found or header.text.data not in account.counterpart.check_header_texts:
                found[header] = header.items
        return found

    def _items(self, account: Account) -> Iterator[Item]:
        for items in self.helpers[account].values():
            yield from items

    def _start(self, constexpr: bytes) -> bytes:
        lines = [SUPPORT, b"#define KREGMOD_CONSTEXPR " + constexpr]
        if self._words:
            lines += [b"#if __has_include(<cstddef>)", b"#include <cstddef>"]
            for header, names in _HEADERS_BY_WORD.items():
                if not self._words.isdisjoint(names):
                    lines.append(b"#include <%b>" % header)
            lines += [b"#else", _LIBRARY, b"#endif", b"using std::size_t;"]
        if self._has_strings:
            lines.append(_STRING)
        if {b"gsl", b"span"} <= self._words:
            lines.append(b"namespace gsl { using std::span; }")
        return b"\n".join(lines)

    @property
    def _has_strings(self) -> bool:
        return not self._words.isdisjoint(_HEADERS_BY_WORD[b"string_view"])

    def _configured(self, skeleton: bytes, values: Values) -> bytes:
        """A skeleton between its settings and the end of its macros, so that none reaches the other version."""
        settings = []
        for name, value in values.items():
            if value is not None:
                settings.append(b"#define %b %d\n" % (setting_name(name, self._unchanged).encode(), value))
        text = b"".join(settings) + skeleton
        endings = []
        for defined in sorted({macro.name for macro in skim_macros(text)}):
            if not defined.startswith(b"kregmod_"):
                endings.append(b"#undef %b\n" % defined)
        return text + b"".join(endings)

    def _skeleton(self, account: Account, wrapper: bytes, *, with_assertions: bool) -> bytes:
        skeleton = Skeleton(account, wrapper, self._unchanged)
        if account.source.tables:
            skeleton.add_tables(self._probes_of(account), with_assertions=with_assertions)
        for number, pair in enumerate(self.tests, start=len(self.probes)):
            test = pair.before if account is self.before else pair.after
            policies.add_test(skeleton.pieces, account, wrapper, number, test)
        for number, (file, items) in enumerate(self.helpers[account].items()):
            if file is account.version:
                skeleton.pieces.add_helpers(items)
            else:
                self._add_header(skeleton.pieces, account.version, file, items, number)
        text = b"\n".join([*prelude(account.version, self._homes), skeleton.pieces.text()])
        string = b"using string = kregmod::String;" if self._has_strings else b""
        opening = b"namespace std {}\nnamespace %b { namespace std { using namespace ::std; %b }\n" % (wrapper, string)
        return opening + _GLOBAL_NAME.sub(b"::%b::" % wrapper, text) + b"}\n"

    def _probes_of(self, account: Account) -> dict[int, Probe]:
        """By their numbers."""
        found = {}
        for number, pair in enumerate(self.probes):
            probe = pair.before if account is self.before else pair.after
            if probe:
                found[number] = probe
        return found

    def _add_header(self, pieces: Pieces, includer: Version, header: Version, items: list[Item], number: int) -> None:
        """Puts the header's helpers at the first #include that leads to it in the configuration."""
        unchanged = self._unchanged | set(map(bytes.decode, header.macro_names))
        for directive in header.text.directives:
            unchanged.update(filter(describes_compiler, IDENTIFIER.findall(directive.body.decode(errors="replace"))))
        inner = Pieces(header, unchanged)
        inner.add_directives()
        inner.add_namespaces()
        inner.add_helpers(items)
        text = b"#ifndef KREGMOD_HEADER_%d\n#define KREGMOD_HEADER_%d\n%b#endif" % (number, number, inner.text())
        includes = includer.side.includes
        for include in includer.includes:
            if header.path in includes.closure(include.headers):
                pieces.add(include.directive.start, text)
