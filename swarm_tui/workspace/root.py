"""The folder that an agent's file tools cannot leave."""

import os
import re
from dataclasses import dataclass
from fnmatch import translate
from pathlib import Path

from swarm_tui.errors import Refusal
from swarm_tui.files import PROJECT_FOLDER

OFF_LIMITS = (".git", PROJECT_FOLDER)
SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".git-credentials", "credentials", "credentials.json", "credentials.toml"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", "*.tfstate", "*.tfvars"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
)
SECRET_FOLDERS = (".ssh", ".aws", ".gnupg", ".kube", ".azure")
_SECRET_NAME = re.compile("|".join(map(translate, SECRET_NAMES)), re.IGNORECASE)
_TEMPLATE_SUFFIXES = (".example", ".sample", ".template")


def is_secret(relative: str) -> bool:
    *folders, name = relative.split("/")
    if any(part in SECRET_FOLDERS for part in (*folders, name)):
        return True
    return bool(_SECRET_NAME.match(name)) and not name.endswith(_TEMPLATE_SUFFIXES)


def is_off_limits(relative: str) -> bool:
    # Lower-cased, because the usual macOS file system takes .GIT for .git.
    return any(part in OFF_LIMITS for part in relative.lower().split("/"))


@dataclass(frozen=True)
class Copy:
    """A private copy of the user's project, in which a member works or a check runs."""

    tree: Path
    project: Path
    """The top of the user's repository, or the workspace. Commands see the copy at this path."""
    dependencies: tuple[str, ...] = ()
    """Ignored folders that it borrows from the project, such as `node_modules`."""
    objects: tuple[tuple[Path, Path], ...] = ()
    """Folders that git must be able to read there: where each is, and where git looks for it."""


@dataclass(frozen=True)
class Root:
    path: Path
    workspace: Path
    """The user's own folder. In a copy, `path` is the folder that stands for it."""
    copy: Copy | None = None

    def resolve(self, given: str) -> Path:
        try:
            wanted = self.path / given
            is_elsewhere = given.startswith("/") and not wanted.is_relative_to(self.path)
            if is_elsewhere and wanted.is_relative_to(self.workspace):
                # Commands see the copy at the workspace's path, and print it that way.
                wanted = self.path / wanted.relative_to(self.workspace)
            resolved = Path(os.path.realpath(wanted))
        except ValueError:
            raise Refusal(f"{given!r} is not a usable path.") from None
        try:
            relative = self.relative(resolved)
        except ValueError:
            raise Refusal(f"{given} is outside the workspace. Use a path inside it.") from None
        if is_off_limits(relative):
            raise Refusal(f"{given} is off limits: no tool goes into {' or '.join(OFF_LIMITS)}.")
        return resolved

    def relative(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()
