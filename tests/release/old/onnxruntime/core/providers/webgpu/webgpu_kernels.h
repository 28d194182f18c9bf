#pragma once

#include "core/framework/kernel_registry.h"

namespace onnxruntime::webgpu {
template <typename T>
KernelCreateInfo BuildKernelCreateInfo();
}  // namespace onnxruntime::webgpu
