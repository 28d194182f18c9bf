"""Joins the skeletons of two versions into one program, which compiles only if they agree."""

import json
import re
from pathlib import Path

from kregmod.cpp.conditions import Values
from kregmod.cpp.includes import skim_macros
from kregmod.cpp.outline import Namespace
from kregmod.cpp.tokens import texts
from kregmod.kernels.chains import ELEMENT_TYPES, Chain, canonical_type
from kregmod.verify.helpers import LIBRARY, LIBRARY_NAME, Item, names_of
from kregmod.verify.parts import Helpers, Version
from kregmod.verify.skeleton.tables import Skeleton, prelude, setting_name
from kregmod.workspace.settings import Config

_SHAPES = ("{}", "sparse_tensor({})", "seq({})", "optional({})", "optional(seq({}))", "map(int64,{})", "map(string,{})")
# Position 0 is the null type, and the others follow `kregmod_types`.
_SAME_ANSWERS = b"""
#if defined(kregmod_old_site_%(number)d) && defined(kregmod_new_site_%(number)d)
constexpr int kregmod_first_other_answer_%(number)d() {
  if (kregmod_old_site_%(number)d(nullptr) != kregmod_new_site_%(number)d(nullptr)) return 0;
  int position = 0;
  for (const char* name : kregmod_types) {
    const kregmod::String type(name);
    ++position;
    if (kregmod_old_site_%(number)d(&type) != kregmod_new_site_%(number)d(&type)) return position;
  }
  return kregmod::kSame;
}
kregmod_differs<%(number)d, kregmod_first_other_answer_%(number)d()> kregmod_same_%(number)d;
#endif
"""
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
#ifndef kregmod_old_site_%(number)d
#define kregmod_old_site_%(number)d kregmod::Absent
#endif
#ifndef kregmod_new_site_%(number)d
#define kregmod_new_site_%(number)d kregmod::Absent
#endif
kregmod_differs<%(number)d, kregmod::Compare(%(number)d, kregmod_old_site_%(number)d, kregmod_new_site_%(number)d)>
    kregmod_same_%(number)d;
"""


class Program:
    def __init__(self, before: Version, after: Version) -> None:
        """Raises `CannotTell` unless the skeletons mean what the files do."""
        self.before = before
        self.after = after
        self.helpers = {version: _helpers(version) for version in (before, after)}
        self._homes: dict[Namespace, int] = {}
        self._unchanged = set(map(bytes.decode, before.macro_names | after.macro_names))

        items = [item for files in self.helpers.values() for items in files.values() for item in items]
        self.type_names = _type_names(before.changed_tests + after.changed_tests, items, after.source.config)
        code = [span.of(version.text.code) for version in (before, after) for span in version.assertions]
        self._words = set(LIBRARY_NAME.findall(b";".join(code + [item.text for item in items])))
        self._words.update(*(item.words & _UNQUALIFIED for item in items))
        if after.changed_tests or self._words & {b"string", b"DataType"}:  # their stand-in is made of one
            self._words.add(b"string_view")
        self._skeletons = {before: self._skeleton(before, b"kregmod_old"), after: self._skeleton(after, b"kregmod_new")}

    def comparison(self, values: Values) -> bytes:
        forms = [_COMPARISON] * len(self.after.paired_usages) + [_SAME_ANSWERS] * len(self.after.changed_tests)
        return b"\n".join(
            [
                self._start(b"constexpr"),
                *(self._configured(text, values) for text in self._skeletons.values()),
                b'#line 1 "comparison"\nconstexpr const char* kregmod_types[] = {%b};'
                % json.dumps(self.type_names)[1:-1].encode(),
                *(form % {b"number": number} for number, form in enumerate(forms)),
            ]
        )

    def alone(self, version: Version, values: Values) -> bytes:
        """One version as it is written, to see whether it compiles at all."""
        skeleton = self._skeletons[version].replace(b"constexpr bool kregmod_test_", b"bool kregmod_test_")
        return self._start(b"") + self._configured(skeleton, values)

    def lacks_declarations(self) -> bool:
        """Whether a current helper names a type or macro of other headers, which a skeleton leaves out."""
        known = {self.after.source.template, self.after.source.table_type}
        named: set[bytes] = set()
        for file, items in self.helpers[self.after].items():
            known |= file.macro_names
            for item in items:
                known.update([item.name], _TEMPLATE_PARAMETER.findall(item.text))
                named |= item.words
        return any(map(_CAPITALIZED.match, named - known))

    def _start(self, constexpr: bytes) -> bytes:
        lines = [SUPPORT, b"#define KREGMOD_CONSTEXPR " + constexpr]
        if self._words:
            lines += [b"#if __has_include(<cstddef>)", b"#include <cstddef>"]
            # Only what the helpers use: the headers take longer to compile than most tables.
            for header, names in LIBRARY.items():
                if header != "string" and self._words.intersection(names):
                    lines.append(b"#include <%b>" % header.encode())
            lines += [b"#else", _NO_LIBRARY, b"#endif", b"using std::size_t;"]
        if b"string_view" in self._words:
            lines.append(_STRING)
        if {b"gsl", b"span"} <= self._words:
            lines.append(b"namespace gsl { using std::span; }")
        return b"\n".join(lines) + b"\n"

    def _configured(self, skeleton: bytes, values: Values) -> bytes:
        """A skeleton between its settings and the end of its macros, so that none reaches the other version."""
        settings = [
            f"#define {setting_name(name, self._unchanged)} {value}\n"
            for name, value in values.items()
            if value is not None
        ]
        text = "".join(settings).encode() + skeleton
        return text + b"".join(
            b"#undef %b\n" % macro.name for macro in skim_macros(text) if not macro.name.startswith(b"kregmod_")
        )

    def _skeleton(self, version: Version, wrapper: bytes) -> bytes:
        skeleton = Skeleton(version, self._unchanged, wrapper)
        for number, (file, items) in enumerate(self.helpers[version].items()):
            if file is version:
                skeleton.add_helpers(items)
            else:
                skeleton.add_header(file, items, number)
        text = b"\n".join([*prelude(version, self._homes), skeleton.text()])
        string = b"using string = kregmod::String;" if b"string_view" in self._words else b""
        opening = b"namespace std {}\nnamespace %b { namespace std { using namespace ::std; %b }\n" % (wrapper, string)
        return opening + _GLOBAL_NAME.sub(b"::%b::" % wrapper, text) + b"}\n"


def _helpers(version: Version) -> Helpers:
    names = version.validators | names_of(version.own_helpers)
    found = version.helpers_for(names | version.predicates if version.changed_tests else names)
    for header in version.helper_headers.values():
        if header in found or header in version.changed_helpers:
            found[header] = header.items
    return found


def _type_names(tests: list[Chain], helpers: list[Item], config: Config) -> list[str]:
    """What both versions are asked about: ONNX's types, and each text that either of them mentions."""
    extra = config.extra_element_types
    written = [literal for test in tests for literal in test.literals]
    written += [shape.format(element) for element in sorted(ELEMENT_TYPES.union(extra)) for shape in _SHAPES]
    names = [canonical_type(name, extra) or name for name in written]
    tokens = [text for item in helpers if not item.is_assertion for text in texts(item.tokens)]
    names += [text.split(b'"')[1].decode(errors="replace") for text in tokens if text.startswith(b'"')]
    return list(dict.fromkeys(names))
