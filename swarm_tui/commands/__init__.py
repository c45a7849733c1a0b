"""Slash commands: one table feeds parsing, completion, help and the palette."""
