"""The call of a tool: filled, guarded and frozen, and then run."""
