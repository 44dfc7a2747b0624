"""The MCP server (docs/mcp.md). Only `server` and `http` import the SDK."""
