"""Writes model.onnx, which pads a vector and counts its elements."""

import onnx
import onnx.parser

MODEL = """
<ir_version: 10, opset_import: ["" : 21]>
padded_size (float[N] x, int64[2] pads) => (int64 count) {
    padded = Pad(x, pads)
    count = Size(padded)
}
"""

onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
