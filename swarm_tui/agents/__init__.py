"""Agent types and the one agent loop."""
