"""Reading the files that users write, and writing the ones that must stay private."""

import os
from pathlib import Path
from tempfile import mkstemp

import webencodings

PROJECT_FOLDER = ".swarm-tui"
APPLYING_FOLDER = f"{PROJECT_FOLDER}/sessions/.applying"
"""It exists only during an apply, or after a crash in the middle of one."""
MAX_USER_FILE_BYTES = 1_000_000


def read_user_file(path: Path, *, may_have_nul: bool = False) -> str:
    """A config, agent or key file. Raises `ValueError` with the cause."""
    try:
        if not path.is_file():
            raise ValueError("it is not a regular file" if path.exists() else "it does not exist")
        if path.stat().st_size > MAX_USER_FILE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_USER_FILE_BYTES:,} bytes")
        text = decode_user_text(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text and not may_have_nul:
            raise UnicodeError
    except UnicodeError:
        raise ValueError("it is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise ValueError(error.strerror) from None
    return text


def decode_user_text(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, or the UTF-16 that PowerShell and Notepad write."""
    text: str = webencodings.decode(data, "utf-8", errors)[0]
    return text


def make_private_folder(path: Path) -> Path:
    for folder in reversed([path, *path.parents]):
        if not folder.is_dir():
            folder.mkdir(0o700, exist_ok=True)
    return path


def replace_file(path: Path, content: bytes, mode: int = 0o600) -> None:
    """A reader, or a crash, finds the old content or the new and never a part."""
    descriptor, temporary = mkstemp(dir=path.parent, prefix=".swarm-tui-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            os.fchmod(descriptor, mode)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
