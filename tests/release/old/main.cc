// Prints every registered kernel, and the types that may fall back to the CPU.

#include <cstdio>

#include "core/framework/fallback_cpu_capability.h"
#include "core/providers/cpu/cpu_execution_provider.h"

using onnxruntime::KernelRegistry;
using onnxruntime::Status;

namespace onnxruntime {
Status RegisterPluginKernels(KernelRegistry& registry);
namespace contrib {
Status RegisterCudaContribKernels(KernelRegistry& registry);
}
namespace js {
Status RegisterKernels(KernelRegistry& registry);
}
namespace webgpu {
Status RegisterKernels(KernelRegistry& registry);
}
}  // namespace onnxruntime

namespace Dml {
Status RegisterCpuOperatorsAsDml(KernelRegistry& registry);
}

int main() {
  using namespace onnxruntime;
  KernelRegistry registry;
  for (auto* add : {RegisterCPUKernels, contrib::RegisterCudaContribKernels, js::RegisterKernels,
                    webgpu::RegisterKernels, Dml::RegisterCpuOperatorsAsDml, RegisterPluginKernels}) {
    if (!add(registry).IsOK()) return 1;
  }
  for (const std::string& name : registry.Names()) {
    std::puts(name.c_str());
  }

  std::vector<NodeArg> inputs{{nullptr}};
  for (const char* type : {"float", "float16", "tensor(bfloat16)", "float8e5m2", "seq(tensor(float16))"}) {
    inputs.push_back({DataTypeUtils::ToType(type)});
  }
  for (const NodeArg* input : GetCpuPreferredNodes(inputs)) {
    std::printf("falls back: %s\n", input->Type() ? input->Type()->c_str() : "unknown");
  }
}
