"""Small trees whose kernels have builders, and a kernel page."""

from kernel_trees import FRAMEWORK, OP_KERNEL, defined, listed, ops_path, source, table, table_path
from support import commit, write

PAGE = "docs/OperatorKernels.md"
PAGE_HEAD = """## Operators implemented by CPUExecutionProvider

| Op Name | Parameters | OpSet Version | Types Supported |
|---------|------------|---------------|-----------------|
|**Operator Domain:** *ai.onnx*||||
"""


def tensors(*types):
    return "{" + ", ".join(f"DataTypeImpl::GetTensorType<{name}>()" for name in types) + "}"


def builder(types=None, name="T"):
    return f'KernelDefBuilder().TypeConstraint("{name}", {types or tensors("float")})'


def typed(kernel, *arguments):
    return defined(kernel).replace("Builder()", builder(*arguments))


def page(*rows):
    return PAGE_HEAD + "".join(f"{row}\n" for row in rows) + "| |\n| |\n"


def tree_of(folder, definitions, kernels, others=None):
    files = {FRAMEWORK: OP_KERNEL, ops_path(): source(definitions), table_path(): table("".join(map(listed, kernels)))}
    files["cmake/deps.txt"] = "onnx;archive/v1.22.0.zip;0\n"
    return commit(write(folder, files | (others or {})))


FACTORIES = """
KernelCreateInfo CreateSizeVersionedKernelInfo(int first, int last, bool wide) {
  return {KernelDefBuilder().SetName("Size").SetDomain(kOnnxDomain).SinceVersion(first, last)
              .Provider(kCpuExecutionProvider).TypeConstraint("T", Types(wide)).Build(), Make};
}
KernelCreateInfo CreateSizeKernelInfo(int first, bool wide) {
  return {KernelDefBuilder().SetName("Size").SetDomain(kOnnxDomain).SinceVersion(first)
              .Provider(kCpuExecutionProvider).TypeConstraint("T", Types(wide)).Build(), Make};
}
void RegisterSize(KernelRegistry& registry, bool wide) {
  registry.Register(CreateSizeVersionedKernelInfo(1, 12, wide));
  registry.Register(CreateSizeKernelInfo(13, wide));
}
"""
PRIVATE_TABLE = """
void RegisterRows(KernelRegistry& registry, Rows rows) {
  for (auto& row : rows) {
    KernelDefBuilder builder;
    builder.SetName(row.name).Provider(kCpuExecutionProvider);
  }
}
"""
