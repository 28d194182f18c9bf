#pragma once

#include <set>
#include <string>

namespace onnxruntime {

// A stand-in for ONNX's registry of type names: equal types have equal pointers.
struct DataTypeUtils {
  static const std::string* ToType(const std::string& name) {
    static std::set<std::string> known;
    return &*known.insert(name.back() == ')' ? name : "tensor(" + name + ")").first;
  }
};

struct NodeArg {
  const std::string* type;
  const std::string* Type() const { return type; }
};

}  // namespace onnxruntime
