"""Output that comes from the host's own tools: a command that `run` wraps, and what a hook is handed."""
