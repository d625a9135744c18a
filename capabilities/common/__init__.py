"""What both the engine and the tools need. It imports neither."""
