#pragma once

#include "core/framework/kernel_registry.h"

namespace onnxruntime {
Status RegisterCPUKernels(KernelRegistry& registry);
}  // namespace onnxruntime
