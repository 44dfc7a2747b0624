"""What connects recalld to other programs: MCP, `setup` targets and `doctor`."""
