"""Makes wrong migrations, judges them by building and running, and counts how often `verify` is wrong about them."""
