"""The MCP server (docs/mcp.md). Only `server`, `stdio` and `http` import the SDK."""
