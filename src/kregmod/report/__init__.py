"""Plans and findings as text, JSON, SARIF, GitHub annotations and lintrunner messages."""
