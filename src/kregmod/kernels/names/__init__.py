"""Which class a name means: class-name macros, declarations, look-up, and what other files do to it."""
