"""Turning text into rows of styled cells. Nothing here knows about widgets."""
