"""The settings of validate-tables."""

from kregmod.workspace.setting import Setting

_QUALIFIED_NAME = r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*"

VALIDATION_HEADER = Setting("validation-header", "", is_path=True)
VALIDATION_NAMESPACE = Setting(
    "validation-namespace", "onnxruntime", f"({_QUALIFIED_NAME})?", "a namespace, or empty for the global one"
)
REGISTRY_TEST_FUNCTION = Setting("registry-test-function", "RegisterCPUKernels", _QUALIFIED_NAME, "a C++ function name")
REGISTRY_TEST_INCLUDES: Setting[tuple[str, ...]] = Setting(
    "registry-test-includes", ("core/framework/kernel_registry.h", "core/providers/cpu/cpu_execution_provider.h")
)
