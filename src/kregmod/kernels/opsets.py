"""The revisions of ONNX's operators, and which of them a kernel matches."""

import json
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from kregmod.kernels.model import Signature, last_opset
from kregmod.workspace.grouping import by_key
from kregmod.workspace.tree import Tree

ONNX = "ai.onnx"
NHWC_DOMAIN = "kMSInternalNHWCDomain"
NHWC_SCHEMAS = "/internal_nhwc_onnx_schemas.cc"
DOMAIN_NAMES = {  # of ONNX Runtime's constants
    "kOnnxDomain": ONNX,
    "kMLDomain": "ai.onnx.ml",
    "kMSDomain": "com.microsoft",
    "kMSExperimentalDomain": "com.microsoft.experimental",
    "kMSNchwcDomain": "com.microsoft.nchwc",
    NHWC_DOMAIN: "com.ms.internal.nhwc",
    "kMSDmlDomain": "com.microsoft.dml",
    "kPytorchAtenDomain": "org.pytorch.aten",
}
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
_KEPT_ALIVE = {("GroupNormalization", 18)}  # ONNX deprecates it, and ONNX Runtime patches that out
_ELEMENT = re.compile(r"\b\w+\b(?!\()")  # the float of seq(tensor(float))
_ONNX_RELEASE = re.compile(rb"(?m)^onnx;\S*?v(\d+\.\d+)\.\d+")  # in cmake/deps.txt
_OLDEST_OPSET = {ONNX: 7}  # of the models that it loads
_ELEMENT_TYPES = {
    "int": "int32",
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
    is_deprecated: bool = False
    is_onnx: bool = True  # and not ONNX Runtime's own, of which nothing more is known
    inputs: tuple[tuple[str, str], ...] = ()  # each name, with its type variable or its one type
    outputs: tuple[tuple[str, str], ...] = ()
    variables: tuple[tuple[str, frozenset[str]], ...] = ()  # each with the types that it allows
    changes: tuple[tuple[str, tuple[str, ...]], ...] = ()  # all but added types, each with a diff of ONNX's text
    shipped_at: int = 0  # the opset of the first release that has it, if that is later than its own

    @property
    def types(self) -> frozenset[str]:
        """The element types of all its inputs and outputs; empty if unknown."""
        return _elements_of(self)

    def allowed(self, name: str) -> frozenset[str] | None:
        """A kernel constrains a type variable, or an input or output by its name. None if there is no such name."""
        variables = dict(self.variables)
        parameters = dict((*self.inputs, *self.outputs))
        if name in variables or name not in parameters:
            return variables.get(name)
        return variables.get(parameters[name], frozenset({parameters[name]}))


@cache
def _elements_of(revision: Revision) -> frozenset[str]:
    parameters = () if revision.is_deprecated else (*revision.inputs, *revision.outputs)
    allowed = {name for parameter, _ in parameters for name in revision.allowed(parameter) or ()}
    return frozenset(_ELEMENT.findall(" ".join(allowed)))


class _Table(NamedTuple):
    operators: dict[tuple[str, str], list[Revision]]
    newest: dict[str, int]
    element_types: frozenset[str]
    releases: dict[str, int]  # the newest opset of each release of ONNX


@cache
def _table() -> _Table:
    stored = json.loads(files("kregmod.kernels").joinpath("onnx_revisions.json").read_bytes())
    type_sets = [frozenset(types.split()) for types in stored["type_sets"]]
    releases = {".".join(name.split(".")[:2]): opset for name, opset in stored["releases"].items()}
    table = _Table({}, {}, frozenset(_ELEMENT.findall(" ".join(stored["type_sets"]))), releases)
    for name, version, is_deprecated, inputs, outputs, variables, changes in stored["revisions"]:
        domain, operator = name.split(":")
        found = table.operators.setdefault((domain, operator), [])
        if operator in _EARLY_SCHEMAS and not found and version > 1:
            found.append(Revision(1, is_onnx=False))
        revision = Revision(
            version,
            is_deprecated and (operator, version) not in _KEPT_ALIVE,
            inputs=tuple(map(tuple, inputs)),
            outputs=tuple(map(tuple, outputs)),
            variables=tuple((variable, type_sets[number]) for variable, number in variables.items()),
            changes=tuple((change, tuple(lines)) for change, lines in changes.items()),
            shipped_at=stored["late"].get(f"{operator} {version}", 0),
        )
        found.append(revision)
        table.newest[domain] = max(table.newest.get(domain, 0), version)
    return table


def onnx_domain(domain: str) -> str | None:
    """The ONNX domain whose opsets a constant such as `kOnnxDomain` follows."""
    return _ONNX_DOMAINS.get(domain)


def domain_constant(name: str) -> str:
    """`kMSDomain` for `com.microsoft`. A domain without a constant keeps its name."""
    return next((constant for constant, known in DOMAIN_NAMES.items() if known == (name or ONNX)), name)


def newest_known(domain: str) -> int:
    """The last opset of an ONNX domain that the table has."""
    return _table().newest[domain]


def onnx_of(tree: Tree) -> tuple[str, int | None]:
    """The tree's release of ONNX, or an empty text; and its newest opset, unless the table lacks that release."""
    found = _ONNX_RELEASE.search(tree.read("cmake/deps.txt") or b"")
    release = tree.config.onnx_release or (found[1].decode() if found else "")
    return release, _table().releases.get(release)


def element_type(name: str) -> str | None:
    """ONNX's name for a C++ type such as `int64_t` or `MLFloat16`."""
    name = _ELEMENT_TYPES.get(name, name.removesuffix("_t").lower())
    return name if name in _table().element_types else None


def tree_nhwc_schemas(tree: Tree) -> dict[str, list[int]]:
    return nhwc_schemas(b"\n".join(tree.read(path) or b"" for path in tree.ending_in(NHWC_SCHEMAS)))


def oldest_opset(domain: str) -> int:
    return _OLDEST_OPSET.get(domain, 1)


def revisions(domain: str, operator: str) -> list[Revision]:
    """Oldest first; empty for an operator that is not ONNX's. `domain` is as kernels write it."""
    return _table().operators.get((onnx_domain(domain) or "", operator), [])


def nhwc_schemas(source: bytes) -> dict[str, list[int]]:
    """The revisions of each operator to which a tree's `NHWC_SCHEMAS` file gives a channels-last form."""
    return dict(by_key(sorted((operator.decode(), int(version)) for operator, version in _NHWC_SCHEMA.findall(source))))


def revision_at(history: list[Revision], opset: int) -> Revision | None:
    """The version of a node in a model of that opset."""
    return next((revision for revision in reversed(history) if revision.version <= opset), None)


def matches_version(signature: Signature, version: int) -> bool:
    """As in ONNX Runtime's VerifyVersion, a range without an end matches one version only."""
    since = signature.since
    return since is not None and (version == since or since <= version <= (signature.until or 0))


@cache
def element_types(types: tuple[str, ...]) -> tuple[str, ...]:
    """ONNX's names for the types in a kernel's name, such as `int64_t_MLFloat16`. Other words are left out."""
    return tuple(filter(None, map(element_type, "_".join(types).split("_"))))


def allows(revision: Revision, signature: Signature) -> bool:
    return not revision.types or revision.types.issuperset(element_types(signature.types))


@cache
def forbidden_type(signature: Signature) -> str | None:
    """A type of the kernel that ONNX allows in none of the revisions that it matches."""
    matched = [item.types for item in revisions(*signature[1:3]) if matches_version(signature, item.version)]
    names = element_types(signature.types) if matched and all(matched) else ()  # unknown types may be any
    return next((name for name in names if all(name not in allowed for allowed in matched)), None)


def stands_in_for(listed: Signature, unlisted: Signature) -> bool:
    """Whether a kernel of the same operator has the types and opsets of one that is in no table."""
    is_alike = bool(listed.types) == bool(unlisted.types) and element_types(listed.types) == element_types(
        unlisted.types
    )
    return is_alike and matches_version(listed, unlisted.since or 0) and matches_version(listed, last_opset(unlisted))
