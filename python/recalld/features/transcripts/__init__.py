"""Reading agents' transcripts as a stream: Claude Code, NanoClaw and OpenClaw."""
