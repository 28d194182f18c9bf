"""Carries a change from a migrated file over to a version that lacks the migration."""
