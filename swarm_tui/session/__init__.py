"""The engine's front door: commands in, events out."""
