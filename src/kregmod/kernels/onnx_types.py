"""Type names as `DataTypeUtils::ToType` spells them; see FromString and ToString in ONNX's data_type_utils.cc."""

from __future__ import annotations

import re
from collections.abc import Collection

ELEMENT_TYPES = frozenset(
    {
        *("bool", "string", "float", "double", "float16", "bfloat16", "complex64", "complex128"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16, 32, 64)),
        *("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float8e8m0"),
        *("float4e2m1", "float6e2m3", "float6e3m2"),
    }
)
_COMPOUND = re.compile(r"(seq|optional|map|sparse_tensor|tensor)\s*\((.*)\)")
_MAX_LENGTH = 200


def canonical(name: str, extra: Collection[str] = ()) -> str | None:
    """None for a name that ONNX rejects, or whose meaning depends on how ONNX was built (`opaque`)."""
    elements = ELEMENT_TYPES.union(extra)
    name = name.strip()
    if not (compound := _COMPOUND.fullmatch(name)) or len(name) > _MAX_LENGTH:
        return f"tensor({name})" if name in elements else None
    kind, inside = compound[1], compound[2].strip()
    if kind.endswith("tensor"):
        return f"{kind}({inside})" if inside in elements else None
    prefix = ""
    if kind == "map":
        key, _, inside = inside.partition(",")
        if key.strip() not in elements:
            return None
        prefix = key.strip() + ","
    value = canonical(inside, extra)
    return value and f"{kind}({prefix}{value})"
