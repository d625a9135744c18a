"""The link to downstream MCP servers: their config, both transports, a session, and the process that holds them."""
