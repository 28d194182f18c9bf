"""What a kernel's KernelDef says: its type constraints, and the calls that register one without a table."""
