"""The settings of type-policy."""

from kregmod.plugin import Setting

TYPE_NAMES = Setting("type-names", "canonical", "canonical|literal", '"canonical" or "literal"')
TYPE_POLICY_NAMES = Setting(
    "type-policy-names",
    {"GetCpuPreferredNodes": "UnsupportedCpuFallbackType"},
    r"[A-Za-z_]\w*",
    "a table of C++ identifiers",
)
