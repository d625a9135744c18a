"""What server.py imports. docs/architecture.md has its rows, each of which imports only those below it."""
