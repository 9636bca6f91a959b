"""pulse as an MCP server. Only `pulse mcp` imports this: the SDK takes a second to load."""
