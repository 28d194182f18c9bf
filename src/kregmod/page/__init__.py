"""`docs`: keeps the page of operator kernels true to the source."""
