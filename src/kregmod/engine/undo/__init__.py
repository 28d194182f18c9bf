"""The way back: the planner of `undo`, and the larger edits that inverses share."""
