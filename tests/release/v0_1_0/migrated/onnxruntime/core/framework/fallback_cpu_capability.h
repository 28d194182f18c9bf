#pragma once

#include <vector>
#include <array>
#include <string>
#include <string_view>

#include "core/graph/data_type_utils.h"

namespace onnxruntime {

// The inputs whose nodes may fall back to the CPU.
std::vector<const NodeArg*> GetCpuPreferredNodes(const std::vector<NodeArg>& inputs);

// Sorted type names, in the spelling of DataTypeUtils::ToType.
static constexpr std::array<std::string_view, 3> kUnsupportedCpuFallbackTypes{
    "tensor(bfloat16)",
    "tensor(float16)",
    "tensor(float8e5m2)",
};

static constexpr bool AreUnsupportedCpuFallbackTypesValid() {
  std::string_view previous;
  for (const std::string_view name : kUnsupportedCpuFallbackTypes) {
    if (name <= previous) {
      return false;
    }
    previous = name;
  }
  return true;
}
static_assert(AreUnsupportedCpuFallbackTypesValid(), "kUnsupportedCpuFallbackTypes must be sorted, with no empty or repeated name");

static constexpr bool IsUnsupportedCpuFallbackType(std::string_view type) {
  for (const std::string_view name : kUnsupportedCpuFallbackTypes) {
    if (name == type) {
      return true;
    }
  }
  return false;
}

[[maybe_unused]] static inline bool IsUnsupportedCpuFallbackType(const std::string* type) {
  return type != nullptr && IsUnsupportedCpuFallbackType(std::string_view{*type});
}

}  // namespace onnxruntime
