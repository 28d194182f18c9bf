#pragma once

#include <vector>

#include "core/graph/data_type_utils.h"

namespace onnxruntime {

// The inputs whose nodes may fall back to the CPU.
std::vector<const NodeArg*> GetCpuPreferredNodes(const std::vector<NodeArg>& inputs);

}  // namespace onnxruntime
