"""The codemods that ship with kregmod. The engine finds them by entry point."""
