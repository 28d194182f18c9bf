// A stand-in for an optimizer. It passes over any node whose revision is not in its list.

namespace onnxruntime {

bool CanFoldSize(const Node& node) {
  return graph_utils::IsSupportedOptypeVersionAndDomain(node, "Size", {1, 13});
}

}  // namespace onnxruntime
