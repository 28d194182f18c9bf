"""The messages of type-policy."""

from kregmod.messages import Message

_HALF = 'DataTypeUtils::ToType("float16")'
_BRAIN = 'DataTypeUtils::ToType("bfloat16")'

POLICY_SIDE_EFFECTS = Message(
    "policy-side-effects",
    "refusal",
    "One call in place of the chain would run code that may have side effects less often.",
    "Store the value in a variable first, or list the getter in `pure-calls`.",
    f"if (Next() == {_HALF} || Next() == {_BRAIN})",
    f"const auto type = Next();\nif (type == {_HALF} || type == {_BRAIN})",
)
POLICY_UNKNOWN_TYPE = Message(
    "policy-unknown-type",
    "refusal",
    "ONNX does not know a type name in the chain.",
    "Correct the name, or add a newer element type to `extra-element-types`.",
    'DataTypeUtils::ToType("half")',
    _HALF,
)
POLICY_NEEDS_CXX17 = Message(
    "policy-needs-cxx17",
    "refusal",
    "The table needs `std::string_view`, and the tree builds as C++14 or older.",
    "Skip type-policy, or set `cxx-standard` if the tree does build as C++17.",
    "set(CMAKE_CXX_STANDARD 14)",
    "set(CMAKE_CXX_STANDARD 17)",
)
POLICY_UNCLEAR = Message(
    "policy-unclear",
    "refusal",
    "The chain depends on an #if or a macro, is not understood, or would change a table that other code uses.",
    "Edit the chain or the table by hand, or mark the function `// kregmod: skip`.",
    f"if (type == {_HALF}\n#ifdef BRAIN\n    || type == {_BRAIN}\n#endif\n)",
    f"if (type == {_HALF} || type == {_BRAIN})",
)
POLICY_LITERAL_NAMES = Message(
    "policy-literal-names",
    "warning",
    '`type-names = "literal"` changes behaviour: a tensor\'s type is `tensor(float16)`, not `float16`.',
    "Remove the setting to keep today's behaviour.",
    '"float16",',
    '"tensor(float16)",',
)
