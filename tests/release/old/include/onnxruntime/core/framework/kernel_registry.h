#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/framework/op_kernel.h"

namespace onnxruntime {

struct Status {
  bool ok;
  static Status OK() { return {true}; }
  bool IsOK() const { return ok; }
};

class KernelRegistry {
 public:
  // Fails for a kernel that is registered already.
  Status Register(KernelCreateInfo info) {
    if (info.name == nullptr) return Status::OK();
    if (std::count(names_.begin(), names_.end(), info.name)) return {false};
    names_.push_back(info.name);
    return Status::OK();
  }

  bool IsEmpty() const { return names_.empty(); }
  const std::vector<std::string>& Names() const { return names_; }

 private:
  std::vector<std::string> names_;
};

}  // namespace onnxruntime

#define ORT_RETURN_IF_ERROR(call) \
  if (const auto status = (call); !status.IsOK()) return status
