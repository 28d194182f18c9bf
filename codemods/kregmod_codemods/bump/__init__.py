"""`bump`: moves operators to a newer opset, in their definitions, their tables and the kernel page."""
