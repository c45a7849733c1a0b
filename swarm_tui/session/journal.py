"""The journal on disk: a header line, then one stored event a line."""

import os
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Union

import msgspec
from filelock import FileLock, Timeout

from swarm_tui import events as ev
from swarm_tui import wire_json
from swarm_tui.errors import SwarmError, UsageError, did_you_mean
from swarm_tui.files import PROJECT_FOLDER, make_private_folder, replace_file
from swarm_tui.text import one_line
from swarm_tui.workspace.store import all_stores, is_settled, store_of

FORMAT_VERSION = 3
FILE_NAME = "journal.jsonl"
_WORKSPACE = "workspace"
EVENT: msgspec.json.Decoder[ev.Event] = msgspec.json.Decoder(Union[*ev.all_event_types()])


class Damaged(SwarmError):
    """A line of a journal cannot be read, or makes no sense."""


class Header(msgspec.Struct, tag="journal", tag_field="type"):
    version: int
    session: str = ""


def sessions_folder(workspace: Path) -> Path:
    return workspace / PROJECT_FOLDER / "sessions"


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self._lock = FileLock(folder / "lock", mode=0o600, timeout=0, thread_local=False)
        self._descriptor: int | None = None
        self._unwritten = bytearray()

    @classmethod
    def new(cls, workspace: Path) -> "Journal":
        """Nothing is on disk until `open`, so a session in which nothing was run leaves no trace."""
        session = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        journal = cls(sessions_folder(workspace) / session)
        journal.append(msgspec.json.encode(Header(FORMAT_VERSION, session)))
        return journal

    @classmethod
    def find(cls, workspace: Path, session: str | None) -> "Journal":
        """By its id or a part of it. With none, the last one here."""
        journals = all_journals(workspace)
        if not journals:
            raise UsageError(f"There is no session in {workspace} yet.")
        matches = [journal for journal in journals if (session or "") in journal.session]
        if session and len(matches) != 1:
            hint = did_you_mean(session, (journal.session for journal in journals))
            problem = "names several sessions" if matches else "is no session here"
            raise UsageError(f"{session!r} {problem}.{hint} `swarm-tui sessions` lists them.")
        return matches[0]

    @property
    def session(self) -> str:
        return self.folder.name

    @property
    def is_open(self) -> bool:
        return self._descriptor is not None

    def open(self) -> None:
        if self.is_open:
            return
        try:
            if self.path.resolve() != self.path:
                raise SwarmError(f"{self.path} leads through a link, so it is not used.")
            self._make_folder()
            self._lock.acquire()
            self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        except Timeout:
            raise UsageError(f"The session {self.session} is open in another swarm-tui.") from None
        except OSError as error:
            raise SwarmError(
                f"Cannot store the session in {self.folder}: {error.strerror}."
            ) from None

    def _make_folder(self) -> None:
        make_private_folder(self.folder)
        if not (self.folder.parent / ".gitignore").is_file():
            replace_file(self.folder.parent / ".gitignore", b"*\n")

    def restore_from(self, source: BinaryIO) -> None:
        """`git clean -x` deletes the journal, and without it nobody could find the members' work."""
        self._make_folder()
        source.seek(0)
        replace_file(self.path, source.read())

    def _restore_if_deleted(self) -> None:
        assert self._descriptor is not None
        if os.fstat(self._descriptor).st_nlink == 0:
            with os.fdopen(self._descriptor, "rb", closefd=False) as deleted:
                self.restore_from(deleted)
            self.close()
            self.open()

    def keep_spare(self, workspace: Path) -> None:
        """Beside the session's repository, for as long as that holds unapplied work."""
        store = store_of(self.session)
        if is_settled(store):
            (store / FILE_NAME).unlink(missing_ok=True)
        else:
            self._restore_if_deleted()
            replace_file(store / FILE_NAME, self.path.read_bytes())
            replace_file(store / _WORKSPACE, bytes(workspace))

    def events(self, on_damage: Callable[[int], None] | None = None) -> Iterator[ev.Event]:
        """A last line with no end was torn by a crash. It is dropped, on disk too if we own the file."""
        # With many small reads, a thread keeps retaking the GIL and the screen stands still.
        with self.path.open("rb", buffering=1 << 19) as file:
            self._check_header(file.readline())
            for number, line in enumerate(file, 2):
                if not line.endswith(b"\n"):
                    if self._descriptor is not None:
                        os.ftruncate(self._descriptor, file.tell() - len(line))
                    return
                try:
                    yield EVENT.decode(line)
                except ValueError as error:
                    if on_damage is None:
                        raise Damaged(
                            f"{self.path} is damaged at line {number}: {error}."
                        ) from None
                    on_damage(number)

    def version(self) -> int:
        with self.path.open("rb") as file:
            return self._check_header(file.readline())

    def rewrite(self, events: Iterable[ev.Event], version: int = FORMAT_VERSION) -> None:
        """Replace an open journal with these events, at one stroke."""
        lines = map(wire_json.encode, (Header(version, self.session), *events))
        rewritten = self.path.with_suffix(".new")
        descriptor = os.open(
            rewritten, os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND | os.O_NOFOLLOW, 0o600
        )
        with os.fdopen(descriptor, "ab", closefd=False) as file:
            file.writelines(line + b"\n" for line in lines)
        os.fsync(descriptor)
        rewritten.replace(self.path)
        assert self._descriptor is not None
        os.close(self._descriptor)
        self._descriptor = descriptor

    def _check_header(self, line: bytes) -> int:
        try:
            version = msgspec.json.decode(line, type=Header).version
        except ValueError:
            raise SwarmError(f"{self.path} does not start like a journal.") from None
        if version > FORMAT_VERSION:
            raise UsageError(
                f"The session {self.session} has format version {version}, and this swarm-tui reads "
                f"up to {FORMAT_VERSION}. Upgrade to a newer swarm-tui to open it."
            )
        return version

    def append(self, line: bytes) -> None:
        self._unwritten += line + b"\n"

    def write(self) -> bool:
        """Whether anything was written. After an `OSError`, call it again for the rest."""
        if self._descriptor is None or not self._unwritten:
            return False
        self._restore_if_deleted()
        while self._unwritten:
            del self._unwritten[: os.write(self._descriptor, self._unwritten)]
        return True

    def sync(self) -> None:
        if self._descriptor is not None:
            os.fsync(self._descriptor)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            self._lock.release()


def all_journals(workspace: Path) -> list[Journal]:
    """The most recently written first."""
    for spare in all_stores().glob(f"[!.]*/{FILE_NAME}"):
        journal = Journal(sessions_folder(workspace) / spare.parent.name)
        with suppress(OSError):
            is_ours = (spare.parent / _WORKSPACE).read_bytes() == bytes(workspace.resolve())
            if is_ours and not journal.path.exists():
                with spare.open("rb") as file:
                    journal.restore_from(file)
    paths = sessions_folder(workspace).glob(f"*/{FILE_NAME}")
    stats = {
        path: path.stat()
        for path in paths
        if re.fullmatch(r"[\w-]+", path.parent.name) and path.is_file()
    }
    written = [path for path, stat in stats.items() if stat.st_size]
    return [Journal(p.parent) for p in sorted(written, key=lambda p: -stats[p].st_mtime_ns)]


@dataclass(frozen=True)
class Summary:
    session: str
    when: str
    title: str


def summarise(journal: Journal) -> Summary:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(journal.path.stat().st_mtime))
    try:
        for event in journal.events(on_damage=lambda line: None):
            if isinstance(event, ev.AgentCreated) and event.label:
                return Summary(journal.session, when, one_line(f"{event.team}: {event.label}", 80))
            if isinstance(event, ev.Told):
                return Summary(journal.session, when, one_line(event.text, 80))
    except (SwarmError, OSError):
        return Summary(journal.session, when, "(cannot be read by this version)")
    return Summary(journal.session, when, "(empty)")
