"""Type names as `DataTypeUtils::ToType` spells them; see FromString and ToString in ONNX's data_type_utils.cc."""

from __future__ import annotations

import re
from collections.abc import Collection

_INTEGERS = ("int2", "int4", "int8", "int16", "int32", "int64")
_UNSIGNED = ("uint2", "uint4", "uint8", "uint16", "uint32", "uint64")
_FLOATS = ("float", "double", "float16", "bfloat16", "complex64", "complex128")
_BYTE_FLOATS = ("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float8e8m0")
_TINY_FLOATS = ("float4e2m1", "float6e2m3", "float6e3m2")
ELEMENT_TYPES = frozenset({"bool", "string", *_INTEGERS, *_UNSIGNED, *_FLOATS, *_BYTE_FLOATS, *_TINY_FLOATS})
# `seq(tensor(float))`
_COMPOUND = re.compile(
    r"""
    (?P<kind> seq | optional | map | sparse_tensor | tensor ) \s*
    \( (?P<inside> .* ) \)
    """,
    re.VERBOSE,
)
_MAX_LENGTH = 200


def canonical_type(name: str, extra: Collection[str] = ()) -> str | None:
    """None for a name that ONNX rejects, or whose meaning depends on how ONNX was built (`opaque`)."""
    elements = ELEMENT_TYPES.union(extra)
    name = name.strip()
    compound = _COMPOUND.fullmatch(name)
    if compound is None or len(name) > _MAX_LENGTH:
        return f"tensor({name})" if name in elements else None
    kind = compound["kind"]
    inside = compound["inside"].strip()
    if kind.endswith("tensor"):
        return f"{kind}({inside})" if inside in elements else None
    prefix = ""
    if kind == "map":
        key, _, inside = inside.partition(",")
        if key.strip() not in elements:
            return None
        prefix = key.strip() + ","
    value = canonical_type(inside, extra)
    if value is None:
        return None
    return f"{kind}({prefix}{value})"
