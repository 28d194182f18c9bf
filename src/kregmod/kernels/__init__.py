"""ONNX Runtime's ideas: tables, entries, declarations, definitions and opsets."""
