"""Run teams of LLM agents on a repository."""

__version__ = "0.1.0"
