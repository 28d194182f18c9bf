"""The revisions of ONNX's operators, and which of them a kernel matches."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from kregmod.kernels.signature import Signature

ONNX = "ai.onnx"
NHWC_DOMAIN = "kMSInternalNHWCDomain"
NHWC_SCHEMAS = "/internal_nhwc_onnx_schemas.cc"
# ONNX Runtime's channels-last operators repeat the revisions of ONNX's.
_ONNX_DOMAINS = {"kOnnxDomain": ONNX, NHWC_DOMAIN: ONNX, "kMLDomain": "ai.onnx.ml"}
# It had schemas of its own for these, at opset 1, before ONNX took them in.
_EARLY_SCHEMAS = ("LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu")
_NHWC_SCHEMA = re.compile(
    rb"""^ [ \t]* REGISTER_\w*SCHEMA\w* \( \s* \w+ ,    # REGISTER_NHWC_SCHEMA(fn,
         \s* (\w+) , \s* (\d+) \s* \)                  # Conv, 11)
    """,
    re.VERBOSE | re.MULTILINE,
)
_ADDED_LATE = {("Attention", 25)}  # ONNX 1.20, which brought opset 25, does not have it
_OLDEST_OPSET = {ONNX: 7}  # of the models that it loads
_ELEMENT_TYPES = {
    "MLFloat16": "float16",
    "BFloat16": "bfloat16",
    "Int4x2": "int4",
    "UInt4x2": "uint4",
    "Int2x4": "int2",
    "UInt2x4": "uint2",
    "Float4E2M1x2": "float4e2m1",
}


class Revision(NamedTuple):
    version: int
    types: frozenset[str] = frozenset()  # the element types of all its inputs and outputs; empty if unknown
    is_deprecated: bool = False
    is_onnx: bool = True  # and not ONNX Runtime's own


class _Table(NamedTuple):
    operators: dict[tuple[str, str], list[Revision]]
    newest: dict[str, int]
    element_types: frozenset[str]


@cache
def _table() -> _Table:
    stored = json.loads(files("kregmod.kernels").joinpath("onnx_revisions.json").read_bytes())
    type_sets = [frozenset(types.split()) for types in stored["type_sets"]]
    table = _Table({}, {}, frozenset().union(*type_sets))
    for name, versions in stored["operators"].items():
        domain, operator = name.split(":")
        found = []
        if operator in _EARLY_SCHEMAS and "1" not in versions:
            found.append(Revision(1, is_onnx=False))
        for version, types in versions.items():
            if types is None:
                found.append(Revision(int(version), is_deprecated=True))
            else:
                found.append(Revision(int(version), type_sets[types]))
        table.operators[domain, operator] = found
        table.newest[domain] = max(table.newest.get(domain, 0), found[-1].version)
    return table


def onnx_domain(domain: str) -> str | None:
    """The ONNX domain whose opsets a constant such as `kOnnxDomain` follows."""
    return _ONNX_DOMAINS.get(domain)


def newest_known(domain: str) -> int:
    """The last opset of an ONNX domain that the table has."""
    return _table().newest[domain]


def oldest_opset(domain: str) -> int:
    return _OLDEST_OPSET.get(domain, 1)


def revisions(domain: str, operator: str) -> list[Revision]:
    """Oldest first; empty for an operator that is not ONNX's. `domain` is as kernels write it."""
    return _table().operators.get((onnx_domain(domain) or "", operator), [])


def nhwc_schemas(source: bytes) -> dict[str, list[int]]:
    """The revisions of each operator to which a tree's `NHWC_SCHEMAS` file gives a channels-last form."""
    found = defaultdict(list)
    for operator, version in _NHWC_SCHEMA.findall(source):
        found[operator.decode()].append(int(version))
    return {operator: sorted(versions) for operator, versions in found.items()}


def was_added_late(operator: str, version: int) -> bool:
    return (operator, version) in _ADDED_LATE


def revision_at(history: list[Revision], opset: int) -> Revision | None:
    """The version of a node in a model of that opset."""
    for revision in reversed(history):
        if revision.version <= opset:
            return revision
    return None


def matches_version(signature: Signature, version: int) -> bool:
    """As in ONNX Runtime's VerifyVersion, a range without an end matches one version only."""
    if signature.since is None:
        return False
    return version == signature.since or signature.since <= version <= (signature.until or 0)


@cache
def element_types(types: tuple[str, ...]) -> tuple[str, ...]:
    """ONNX's names for the types in a kernel's name, such as `int64_t_MLFloat16`. Other words are left out."""
    found = []
    for word in "_".join(types).split("_"):
        name = _ELEMENT_TYPES.get(word, word.lower())
        if name in _table().element_types:
            found.append(name)
    return tuple(found)


def allows(revision: Revision, signature: Signature) -> bool:
    return not revision.types or revision.types.issuperset(element_types(signature.types))


def forbidden_type(signature: Signature) -> str | None:
    """A type of the kernel that ONNX allows in none of the revisions that it matches."""
    allowed: set[str] = set()
    for revision in revisions(signature.domain, signature.operator):
        if not matches_version(signature, revision.version):
            continue
        if not revision.types:  # it may allow any
            return None
        allowed |= revision.types
    for name in element_types(signature.types):
        if allowed and name not in allowed:
            return name
    return None


def stands_in_for(listed: Signature, unlisted: Signature) -> bool:
    """Whether a kernel of the same operator has the types and opsets of one that is in no table."""
    if bool(listed.types) != bool(unlisted.types) or unlisted.since is None:
        return False
    if element_types(listed.types) != element_types(unlisted.types):
        return False
    return matches_version(listed, unlisted.since) and matches_version(listed, unlisted.until or unlisted.since)
