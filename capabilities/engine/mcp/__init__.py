"""MCP: upward to the host, downward to other servers, and the importer that writes their cards."""
