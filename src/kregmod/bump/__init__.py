"""`kregmod bump`: moves kernels to newer opsets."""
