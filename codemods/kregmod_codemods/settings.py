"""The settings of the built-in codemods."""

from kregmod.workspace.setting import Setting
from kregmod.workspace.settings import IDENTIFIER, QUALIFIED_NAME

TABLE_NAME = Setting(
    "table-name",
    "{stem}_table",
    r"(?!\d)(\w|\{(stem|Stem|function|table)\})+",
    "an identifier in which {stem}, {Stem}, {function} and {table} may stand",
)
REMOVE_UNREGISTERED = Setting("remove-unregistered", False)
VALIDATION_HEADER = Setting("validation-header", "", is_path=True)
VALIDATION_NAMESPACE = Setting(
    "validation-namespace", "onnxruntime", f"({QUALIFIED_NAME})?", "a namespace, or empty for the global one"
)
TYPE_NAMES = Setting("type-names", "canonical", "canonical|literal", '"canonical" or "literal"')
TYPE_POLICY_NAMES = Setting(
    "type-policy-names",
    {"GetCpuPreferredNodes": "UnsupportedCpuFallbackType"},
    IDENTIFIER,
    "a table of C++ identifiers",
)
CXX_STANDARD = Setting("cxx-standard", 0, "0|11|14|17|20|23|26", "11, 14, 17, 20, 23 or 26, or 0 to read it from CMake")
TEST_FOLDERS: Setting[tuple[str, ...]] = Setting(
    "test-folders", ("onnxruntime/test/framework", "onnxruntime/test", "tests", "test"), is_path=True
)
REGISTRY_TEST_FUNCTION = Setting("registry-test-function", "RegisterCPUKernels", QUALIFIED_NAME, "a C++ function name")
REGISTRY_TEST_INCLUDES: Setting[tuple[str, ...]] = Setting(
    "registry-test-includes", ("core/framework/kernel_registry.h", "core/providers/cpu/cpu_execution_provider.h")
)
