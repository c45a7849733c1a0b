"""A long-lived program in a sandbox of its own, which we talk to over its standard streams."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class HomeFile:
    """A file or folder of the user's that appears in the sandbox's private home."""

    source: Path
    place: str
    is_writable: bool


@dataclass(frozen=True)
class Guest:
    argv: tuple[str, ...]
    """The first word is an absolute path."""
    env: Mapping[str, str]
    scratch: Path
    """The folder that holds its home. It outlasts a crash, so that the program can resume."""
    home_files: tuple[HomeFile, ...] = ()
    covers: tuple[str, ...] = ()
    """Paths from the workspace that it must find empty."""


@dataclass(frozen=True)
class RunningGuest:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    folder: Path
    """Where it finds the workspace."""
    ended: asyncio.Task[str]
    """It gives how the program ended, with the last of what it wrote to standard error."""
