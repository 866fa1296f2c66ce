"""The MCP client. The SDK takes a second to import, so only `connection` and what it imports may use it."""
