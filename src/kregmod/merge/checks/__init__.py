"""The check of a clean merge: it holds both changes, and it builds."""
