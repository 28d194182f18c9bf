"""The one exception that reaches users."""


class KregmodError(Exception):
    """A problem that stops a command. Its text is a complete message; commands exit with 2."""
