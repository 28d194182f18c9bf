"""Three-way merges across the migration: the driver, its installation, and resolving from the index."""
