"""What an agent can do: read, search, edit, run commands, fetch pages, call MCP servers."""
