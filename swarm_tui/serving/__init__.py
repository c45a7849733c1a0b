"""`swarm-tui mcp`: the front end through which another agent starts and follows swarms."""
