"""What an agent can do: read, search, edit, run commands, call MCP servers."""
