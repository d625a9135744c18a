"""One turn of a tiny agent or of the built-in host: its prompt, its schema, and the reading of its answer."""
