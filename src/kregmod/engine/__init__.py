"""From codemods to a checked plan, and from a plan to a patch or to files."""
