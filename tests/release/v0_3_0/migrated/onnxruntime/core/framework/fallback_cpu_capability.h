#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/data_type_utils.h"

namespace onnxruntime {

// The inputs whose nodes may fall back to the CPU.
std::vector<const NodeArg*> GetCpuPreferredNodes(const std::vector<NodeArg>& inputs);

namespace fallback_cpu_capability_internal {

// Sorted type names, in the spelling of DataTypeUtils::ToType.
inline constexpr std::array<std::string_view, 3> kUnsupportedCpuFallbackTypes{
    "tensor(bfloat16)",
    "tensor(float16)",
    "tensor(float8e5m2)",
};

constexpr bool AreUnsupportedCpuFallbackTypesValid() {
  std::string_view previous;
  for (const std::string_view name : kUnsupportedCpuFallbackTypes) {
    if (name <= previous) {
      return false;
    }
    previous = name;
  }
  return true;
}
static_assert(AreUnsupportedCpuFallbackTypesValid(),
              "kUnsupportedCpuFallbackTypes must be sorted, with no empty or repeated name");

constexpr bool IsUnsupportedCpuFallbackType(std::string_view type) {
  for (const std::string_view name : kUnsupportedCpuFallbackTypes) {
    if (name == type) {
      return true;
    }
  }
  return false;
}

inline bool IsUnsupportedCpuFallbackType(const std::string* type) {
  return type != nullptr && IsUnsupportedCpuFallbackType(std::string_view{*type});
}

}  // namespace fallback_cpu_capability_internal

}  // namespace onnxruntime
