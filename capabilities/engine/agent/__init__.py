"""Tiny agents and the built-in host: the loop and its budget, prompts, field checks and backends."""
