"""Makes the tables follow the definitions."""
