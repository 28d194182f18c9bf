"""Has the compiler put the same questions to a chain of type comparisons and to the policy that replaced it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kregmod.cpp.tokens import code_tokens, texts
from kregmod.kernels.chains import Chain
from kregmod.kernels.onnx_types import ELEMENT_TYPES, canonical_type
from kregmod.kernels.operands import is_type_pointer
from kregmod.verify.skeleton.pieces import Pieces
from kregmod.verify.skeleton.tables import path_to, site_macro
from kregmod.verify.text.account import Account
from kregmod.verify.text.items import Item
from kregmod.workspace.settings import Config

_SHAPES = ("{}", "sparse_tensor({})", "seq({})", "optional({})", "optional(seq({}))", "map(int64,{})", "map(string,{})")
_COMPARISON = b"""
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


class TestPair(NamedTuple):
    before: Chain
    after: Chain


def changed_tests(before: Account, after: Account) -> list[TestPair]:
    """The tests that ask in another way, or whose policy changed. The other code tells whether they correspond."""
    if [test.operand for test in before.tests] != [test.operand for test in after.tests]:
        return []
    same_policies = _policy_text(before) == _policy_text(after)
    pairs = []
    for old, new in zip(before.tests, after.tests, strict=True):
        if _written(before, old) != _written(after, new) or (new.predicates and not same_policies):
            pairs.append(TestPair(old, new))
    return pairs


def _written(account: Account, test: Chain) -> list[bytes]:
    return texts(code_tokens(account.source.text, test.extent))


def _policy_text(account: Account) -> list[object]:
    """The policies, with the directives and namespaces around them."""
    found: list[object] = []
    for file, items in account.helpers_for(account.predicates | account.unread_predicates).items():
        for directive in file.text.directives:
            found.append((directive.name, directive.body.split()))
        for item in items:
            found.append(file.source.outline.namespace_at(item.span.start))
            for token in item.tokens:
                found.append((file.source.guards_at(token.offset), token.text))
    return found


def has_other_tests(before: Account, after: Account) -> bool:
    old, new = ([_written(account, test) for test in account.tests] for account in (before, after))
    if old != new:
        return True
    return _look_ups(before) != _look_ups(after) or _policy_text(before) != _policy_text(after)


def _look_ups(account: Account) -> list[bytes]:
    """Each `ToType("float")`, also in the chains that are not understood."""
    call = re.compile(rb'%b\s*\(\s*"([^"]*)"' % account.source.config.type_lookup_name)
    return call.findall(account.source.text.data)


def add_test(pieces: Pieces, account: Account, wrapper: bytes, number: int, test: Chain) -> None:
    """Defines a function that answers as the test does, just above the function that holds the test."""
    source = account.source
    if not test.is_pure:
        raise account.version.doubt(test.start, "the operand of this test may have side effects")
    if not is_type_pointer(account.version.surroundings, test.operand, test.start):
        raise account.version.doubt(test.start, "the operand of this test is not known to be a `DataType`")
    terms = [predicate + b"(type)" for predicate in test.predicates]
    for literal in test.literals:
        name = canonical_type(literal, source.config.extra_element_types)
        if name is None:
            raise account.version.doubt(test.start, f'ONNX has no type "{literal}"')
        terms.append(b'(type != nullptr && *type == "%b")' % name.encode())
    answer = b" || ".join(terms)
    function = b"kregmod_test_%d" % number
    pieces.add(test.start, b"constexpr bool %b(const std::string* type) { return %b; }" % (function, answer))
    site = path_to(wrapper, source.outline.namespace_at(test.start), function)
    pieces.add(test.start, b"#define %b %b" % (site_macro(wrapper, number), site))


def type_names(config: Config, pairs: Sequence[TestPair], helpers: Iterable[Item]) -> list[str]:
    """What both are asked about: ONNX's types, and each text that either of them mentions."""
    written = []
    for pair in pairs:
        written += pair.before.literals + pair.after.literals
    for element in sorted(ELEMENT_TYPES.union(config.extra_element_types)):
        for shape in _SHAPES:
            written.append(shape.format(element))
    names = []
    for name in written:
        names.append(canonical_type(name, config.extra_element_types) or name)
    for item in helpers:
        for token in item.tokens:
            if token.text.startswith(b'"') and not item.is_assertion:
                names.append(token.text.split(b'"')[1].decode(errors="replace"))
    return list(dict.fromkeys(names))


def type_list(names: Sequence[str]) -> bytes:
    return b"constexpr const char* kregmod_types[] = {%b};" % ", ".join(map(json.dumps, names)).encode()


def comparison(number: int, old_site: bytes, new_site: bytes) -> bytes:
    """Position 0 is the null type, and the others follow `type_list`."""
    return _COMPARISON % {b"number": number, b"old": old_site, b"new": new_site}
