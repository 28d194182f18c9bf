#include "core/framework/fallback_cpu_capability.h"

namespace onnxruntime {

std::vector<const NodeArg*> GetCpuPreferredNodes(const std::vector<NodeArg>& inputs) {
  std::vector<const NodeArg*> preferred;
  for (const NodeArg& input : inputs) {
    // The CPU is slow at narrow floating-point types.
    if (fallback_cpu_capability_internal::IsUnsupportedCpuFallbackType(input.Type())) {
      continue;
    }
    preferred.push_back(&input);
  }
  return preferred;
}

}  // namespace onnxruntime
